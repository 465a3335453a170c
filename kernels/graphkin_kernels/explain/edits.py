"""The edit script of two graphs, or the edges that they share, in the caller's ids and labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.explain.edit_listing import Listing
from graphkin_kernels.explain.findings import Findings, NodeNames, Part
from graphkin_kernels.explain.wording import Wording
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits import edit_script
from graphkin_kernels.match.edits.common_subgraph import subgraph_of
from graphkin_kernels.match.edits.script import pair_equal_keys
from graphkin_kernels.methods.edits.common_subgraph import CommonSubgraph
from graphkin_kernels.methods.edits.edit_distance import EditDistance


def by_edits(
    method: EditDistance, batch: GraphBatch, rows: GraphBatch, wording: Wording
) -> Findings:
    first, second = rows.take([0]), rows.take([1])
    found = method.comparator.solve(first, second)
    matchings = _by_ids(batch), found.matching(0)
    scripts = (edit_script(first, second, each, method.costs) for each in matchings)
    script = next(script for script in scripts if script.cost == found.distances[0])
    kept, relabelled = script.nodes.kept, script.nodes.relabelled
    matching = np.vstack((kept, relabelled))

    def extra_keys(names: NodeNames) -> dict[str, Any]:
        listing = Listing(first, second, matching, names, wording)
        changes = script.nodes, script.edges
        count = sum(len(c.deleted) + len(c.inserted) + len(c.relabelled) for c in changes)
        return {"edits": list(listing.edits(script, method.costs)), "edit_count": count}

    alike = np.repeat([1.0, 0.0], [len(kept), len(relabelled)])
    text = f"unchanged: {_counted(kept, 'node')} and {_counted(script.edges.kept, 'edge')}"
    findings = _findings(
        matching, alike, Part(0, kept[:, 0], kept[:, 1], text), bool(found.exact[0])
    )
    return findings._replace(extra_keys=extra_keys)


def by_common_edges(
    method: CommonSubgraph, batch: GraphBatch, rows: GraphBatch, wording: Wording
) -> Findings:
    first, second = rows.take([0]), rows.take([1])
    found = method.comparator.solve(first, second)
    same = _by_ids(batch)
    same = same[first.node_labels[same[:, 0]] == second.node_labels[same[:, 1]]]
    shared = subgraph_of(first, second, same)
    if method.connected or len(shared.edges) != found.edge_counts[0]:
        shared = found.subgraph(0)
    if not method.connected:
        shared = replace(shared, nodes=np.vstack((shared.nodes, _isolated_pairs(first, second))))

    def extra_keys(names: NodeNames) -> dict[str, Any]:
        listing = Listing(first, second, shared.nodes, names, wording)
        return {"shared_edges": listing.shared(shared.edges)}

    text = f"in common: {_counted(shared.nodes, 'node')} and {_counted(shared.edges, 'edge')}"
    part = Part(0, shared.nodes[:, 0], shared.nodes[:, 1], text)
    findings = _findings(shared.nodes, np.ones(len(shared.nodes)), part, bool(found.exact[0]))
    return findings._replace(extra_keys=extra_keys)


def _by_ids(batch: GraphBatch) -> Ints:
    """The matching of equal ids, which a reader expects wherever it is as good as any."""
    ids = np.split(batch.node_id_hashes(), batch.node_counts[:1])
    return np.column_stack(np.intersect1d(ids[0], ids[1], return_indices=True)[1:])


def _isolated_pairs(first: GraphBatch, second: GraphBatch) -> Ints:
    """Equally labelled nodes without edges, which are shared although they add nothing."""
    ours, theirs = (np.setdiff1d(np.arange(g.node_counts[0]), g.edges) for g in (first, second))
    here, there = pair_equal_keys(first.node_labels[ours], second.node_labels[theirs])
    return np.column_stack((ours[here], theirs[there]))


def _findings(matching: Ints, alike: Floats, part: Part, optimal: bool) -> Findings:
    """The score has no terms, so one part stands for all of it."""
    first, second = matching.T
    measures = {"similarity": alike}
    return Findings("assignment", optimal, first, second, measures, np.ones(1), lambda _: part)


def _counted(items: Ints, noun: str) -> str:
    return f"{len(items)} {noun}{'s' * (len(items) != 1)}"
