"""An explanation as its reader gets it: in their node ids, largest first, and of bounded size."""

from collections.abc import Mapping, Sequence
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, NotRequired, cast

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from graphkin_kernels.arrays import Ints
from graphkin_kernels.errors import InvalidParameter, NoExplanation
from graphkin_kernels.explain.findings import Findings
from graphkin_kernels.explain.wording import Wording
from graphkin_kernels.graphs.batch import GraphBatch, GraphReader
from graphkin_kernels.graphs.io.compact import CompactGraph
from graphkin_kernels.graphs.io.node_link import Fields
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.registry import (
    DEFAULT_METHOD,
    parse_method,
    usable_methods,
)
from graphkin_kernels.representations import (
    empty_map_warnings,
)
from graphkin_kernels.runtime.budget import checkpoint, require
from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import warn

MAX_SUBSTRUCTURES, MAX_NODES = 50, 1000


class NodePair(TypedDict):
    """A node of `a` and one of `b`; null stands for wegl's virtual node."""

    a: Any
    b: Any
    similarity: Annotated[float, Field(description="How alike the two nodes are, from 0 to 1")]
    mass: NotRequired[Annotated[float, Field(description="In a transport plan; they add up to 1")]]
    distance: NotRequired[float]


class Matching(TypedDict):
    kind: Literal["assignment", "transport"]
    optimal: bool
    count: Annotated[int, Field(description="Of all pairs, listed or not")]
    pairs: list[NodePair]


class Centres(TypedDict):
    count: Annotated[int, Field(description="Of all these nodes, listed or not")]
    nodes: list[Any]


class Substructure(TypedDict):
    description: str
    depth: Annotated[int | None, Field(description="Null for the remainder and the baseline")]
    contribution: Annotated[float, Field(description="These add up to `similarity`")]
    share: Annotated[float, Field(description="The contribution as a fraction of `similarity`")]
    a: Centres
    b: Centres


class Edit(TypedDict):
    operation: Literal[
        "delete_edge", "delete_node", "relabel_node", "relabel_edge", "insert_node", "insert_edge"
    ]
    a: Annotated[Any, Field(description="A node's id in `a`, or an edge's two; null if inserted")]
    b: Annotated[Any, Field(description="The same in `b`; null if deleted")]
    a_label: Any
    b_label: Any
    cost: float
    description: Annotated[str, Field(description="Nodes go by their ids in `a`; new ones as b:ID")]


class SharedEdge(TypedDict):
    a: Annotated[list[Any], Field(description="Its ends in `a`")]
    b: Annotated[list[Any], Field(description="Their partners in `b`")]
    label: Any


class Score(TypedDict):
    similarity: float
    distance: NotRequired[float]
    lower_bound: NotRequired[
        Annotated[float, Field(description="edit_distance: no script costs less than this")]
    ]
    common_edges: NotRequired[Annotated[int, Field(description="common_subgraph: the most found")]]
    upper_bound: NotRequired[
        Annotated[int, Field(description="common_subgraph: no more edges than this are in common")]
    ]


class Explanation(Score):
    """The score, the matched nodes, and the parts that add up to the score."""

    matching: Matching
    substructures: list[Substructure]
    edits: NotRequired[list[Edit]]
    edit_count: NotRequired[Annotated[int, Field(description="Of all edits, listed or not")]]
    shared_edges: NotRequired[list[SharedEdge]]


def explain(
    a: Any,
    b: Any,
    method: Method | str | Mapping[str, Any] = DEFAULT_METHOD,
    *,
    fields: Mapping[str, Any] | None = None,
    normalize: bool = True,
    max_substructures: int = MAX_SUBSTRUCTURES,
    max_nodes: int = MAX_NODES,
) -> Explanation:
    """The score of two graphs, the matching of their nodes, and the parts that add up to it.

    `a`, `b` and `fields` are as for `GraphBatch.from_graphs`. `method` is a name, a dict of
    parameters or a `Method`; one that needs fitting and has had none is fitted on the two.
    `normalize` scales the score so that a graph scores 1 against itself. At most
    `max_substructures` parts are listed, and `max_nodes` nodes in each list.
    """
    reader = GraphReader(validated(Fields, fields or {}, "fields"), converts=True)
    reader.add(a, "a")
    reader.add(b, "b")
    batch, chosen = reader.batch(), parse_method(method)
    require_explainable(chosen)
    if chosen.needs_fit(batch):
        chosen = chosen.fit(batch)
    warn(*reader.warnings(), *chosen.warnings(batch))
    return explain_batch(chosen, batch, reader.graphs, normalize, max_substructures, max_nodes)


def explain_batch(
    method: Method,
    batch: GraphBatch,
    graphs: Sequence[CompactGraph],
    normalize: bool,
    max_substructures: int,
    max_nodes: int,
) -> Explanation:
    """`explain` for a fitted method and a batch of two graphs that was made from `graphs`."""
    if min(max_substructures, max_nodes) < 0:
        field = "max_nodes" if max_nodes < 0 else "max_substructures"
        raise InvalidParameter(field, "it is negative", "use 0 or more")
    rows = method.represent(batch)
    warn(*empty_map_warnings(rows) if normalize else ())
    scores = method.score_pair(rows.take([0]), rows.take([1]), normalize=normalize)
    wording = Wording(graphs, batch.restricted(method.use))
    findings: Findings = resolve_name(require_explainable(method))(method, batch, rows, wording)
    names = _Names(graphs, batch, max_nodes)
    parts = _substructures(findings, scores["similarity"], names, max_substructures)
    answer = {**scores, "matching": _matching(findings, names), "substructures": parts}
    return cast(Explanation, answer | findings.extra_keys(names))


@cache
def explainable_methods() -> tuple[str, ...]:
    """The names of the methods that `explain` takes."""
    return tuple(name for name in usable_methods() if parse_method(name).explainer)


def require_explainable(method: Method) -> str:
    """The method's `explainer`. Raises `NoExplanation` if it has none."""
    if method.explainer is None:
        cure = f"use one of {', '.join(explainable_methods())}"
        raise NoExplanation("method", f"{method.name} does not match nodes to nodes", cure)
    return method.explainer


class _Names:
    """Turns node numbers into the caller's ids, up to `limit` at a time."""

    def __init__(self, graphs: Sequence[CompactGraph], batch: GraphBatch, limit: int) -> None:
        self.limit = limit
        self._ids = [
            graph.node_ids or range(size)
            for graph, size in zip(graphs, batch.node_counts.tolist(), strict=True)
        ]
        self._bytes = 0

    def __call__(self, graph: int, nodes: Ints) -> list[Any]:
        known = self._ids[graph]
        ids = [known[node] if node < len(known) else None for node in nodes[: self.limit].tolist()]
        self._bytes += sum(200 + len(str(each)) for each in ids)  # a long id may come many times
        cure = "lower max_nodes or max_substructures"
        require(2 * self._bytes, self._bytes, work="listing these nodes", cure=cure)
        return ids


def _matching(findings: Findings, names: _Names) -> Matching:
    measures = findings.measures
    order = np.lexsort((findings.first, -measures["similarity"]))[: names.limit]
    columns = {"a": names(0, findings.first[order]), "b": names(1, findings.second[order])}
    columns |= {key: values[order].tolist() for key, values in measures.items()}
    pairs = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {
        "kind": findings.kind,
        "optimal": findings.optimal,
        "count": len(findings.first),
        "pairs": cast(list[NodePair], pairs),
    }


def _substructures(
    findings: Findings, score: float, names: _Names, limit: int
) -> list[Substructure]:
    nowhere = np.zeros(0, np.int64)

    def entry(
        share: float, text: str, depth: int | None = None, a: Ints = nowhere, b: Ints = nowhere
    ) -> Substructure:
        return {
            "description": text,
            "depth": depth,
            "contribution": float(share * score),
            "share": float(share),
            "a": {"count": len(a), "nodes": names(0, a)},
            "b": {"count": len(b), "nodes": names(1, b)},
        }

    shown, rest = np.split(np.argsort(-findings.shares, kind="stable"), [limit])
    entries = []
    for number in shown.tolist():
        checkpoint()
        depth, first, second, text = findings.part(number)
        entries.append(entry(findings.shares[number], text, depth, first, second))
    if len(rest):
        entries.append(entry(findings.shares[rest].sum(), f"{len(rest)} more"))
    if findings.baseline:
        entries.append(entry(findings.baseline, "what any two graphs score"))
    return entries
