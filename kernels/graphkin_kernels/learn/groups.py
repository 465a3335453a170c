"""The groups of `group_by`, and the twins that a split may leave on both its sides."""

from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np

from graphkin_kernels.algorithms.node_measures import peel_cores
from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.arrays import Flags, Ints, offsets_of
from graphkin_kernels.errors import InvalidGraph, InvalidParameter, TooExpensive, brief
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.labels import canonical, hash_labels
from graphkin_kernels.graphs.vocabulary import with_first_entries
from graphkin_kernels.learn.settings import SCAFFOLD, Evaluation, Fit
from graphkin_kernels.learn.target_reading import Metadata, has_key, values_under
from graphkin_kernels.learn.targets import TargetTable
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.identity import identity_classes


def by_scaffold(fit: Fit, metadata: Metadata | None) -> bool:
    """Scaffolds that the caller has put in the metadata go before ours."""
    return fit.group_by == SCAFFOLD and not has_key(SCAFFOLD, metadata)


def named_groups(key: str, metadata: Metadata | None, rows: Ints) -> tuple[Ints, list[str]]:
    """A number for the group of each of these rows, by its value under a key; and warnings."""
    values, groups = values_under(key, metadata, "group_by"), []
    numbers: dict[Any, int] = {}
    for row in rows.tolist():
        if values[row] is None:
            cure = "give every graph a group, or leave this one out with a `filter`"
            raise InvalidGraph(f"graphs[{row}].metadata.{key}", "`group_by` needs a value", cure)
        if isinstance(values[row], list | tuple | dict):
            problem = f"`group_by` needs one name or number, not {brief(values[row])}"
            raise InvalidGraph(f"graphs[{row}].metadata.{key}", problem, "name a single group")
        groups.append(numbers.setdefault(canonical(values[row]), len(numbers)))
    firsts = rows[np.unique(groups, return_index=True)[1]].tolist()
    return np.array(groups, np.int64), _spelt_alike([values[row] for row in firsts])


def _spelt_alike(names: list[Any]) -> list[str]:
    """One group under two spellings would leak. They may as well be two, so they are not joined."""
    seen: dict[str, Any] = {}
    for name in names:
        first = seen.setdefault(normalize("NFKC", str(name)).casefold().strip(" ."), name)
        if first is not name:
            return [f"`group_by` takes {brief(first)} and {brief(name)} for different groups"]
    return []


def check_groups(table: TargetTable, fit: Fit) -> list[str]:
    """Refuse groups too few to be split as `fit` asks, and return warnings."""
    assert table.groups is not None
    count, outer = len(np.unique(table.groups)), fit if isinstance(fit, Evaluation) else None
    needs = {
        "holding one out": 2,
        "holding one out at both levels of an evaluation": 3 if outer and not outer.splits else 0,
        "`folds`": outer and outer.folds,
        "`inner_folds`": fit.inner_folds,
    }
    for what, least in needs.items():
        if count < (least or 0):
            found = "one group" if count == 1 else f"{count} groups"
            problem = f"{brief(fit.group_by)} gives {found}, and {what} needs {least}"
            cure = "ask for fewer folds" if "`" in what else "use a key with more values"
            raise InvalidParameter("group_by", problem, cure)
    confined = []
    for column in table.columns:
        task, strata = column.task, column.strata
        for label in np.unique(strata[column.known]):
            if np.ptp(groups := table.groups[strata == label]) == 0 and len(groups) > 1:
                what = f"the class {brief(task.classes[label])}" if task.classes else "every value"
                confined.append(what + ("" if task.key is None else f" of {brief(task.key)}"))
    if not confined:
        return []
    if not table.folds(2, 0):
        problem = "each group has all the graphs of some class, so none can be held out"
        raise InvalidParameter("group_by", problem, "use a key that does not follow the classes")
    names = ", ".join(confined[:5]) + (", ..." if len(confined) > 5 else "")
    return [f"what lies in a single group is trained on, and that group never scored: {names}"]


def scaffold_groups(batch: GraphBatch) -> Ints:
    """A number for each graph's Bemis-Murcko scaffold. Graphs without a cycle share one.

    A scaffold is the rings and the chains between them, which is the 2-core, with any nodes that
    a double bond joins to those. Of a node's label it keeps the first entry, the element.
    """
    batch = with_first_entries(batch).restricted({"node_labels", "edge_labels"})
    simple = simple_graph(batch)
    cores = np.zeros(len(simple.labels))
    peel_cores(simple.starts, simple.neighbours, cores)
    ends = batch.edges + np.repeat(batch.node_offsets[:-1], batch.edge_counts)[:, None]
    nodes, is_double = cores >= 2, batch.edge_labels == hash_labels(["double"], {})[0]
    edges = nodes[ends].all(axis=1) | (is_double & nodes[ends].any(axis=1))
    nodes[ends[edges]] = True
    firsts = batch.node_offsets[:-1]
    acyclic = firsts[~np.logical_or.reduceat(nodes, firsts)]
    labels = batch.node_labels.copy()
    nodes[acyclic], labels[acyclic] = True, 0  # a graph needs a node
    scaffolds = _subgraphs(replace(batch, node_labels=labels), nodes, edges, ends)
    return identity_classes(CodedGraphs.of(scaffolds)).firsts


def _subgraphs(batch: GraphBatch, nodes: Flags, edges: Flags, ends: Ints) -> GraphBatch:
    """The chosen nodes and edges. `ends` are the edges' nodes, numbered within the batch."""
    places = offsets_of(nodes)
    node_offsets, edge_offsets = places[batch.node_offsets], offsets_of(edges)[batch.edge_offsets]
    starts = np.repeat(node_offsets[:-1], np.diff(edge_offsets))
    return replace(
        batch,
        node_offsets=node_offsets,
        node_labels=batch.node_labels[nodes],
        node_attributes=batch.node_attributes[nodes],
        edge_offsets=edge_offsets,
        edges=(places[ends[edges]] - starts[:, None]).astype(np.int32),
        edge_labels=batch.edge_labels[edges],
        edge_weights=batch.edge_weights[edges],
        edge_attributes=batch.edge_attributes[edges],
        node_ids=(),
        stereo=(),
    )


def twin_classes(batch: GraphBatch) -> Ints | None:
    """A number that only identical graphs share; None if finding out would pass the limits."""
    try:
        return identity_classes(CodedGraphs.of(batch)).firsts
    except TooExpensive:
        return None
