"""Explaining multiscale: the features that two maps share, and the nodes that add to them."""

import numpy as np

from graphkin_kernels.algorithms.alignment import Alignment, align
from graphkin_kernels.arrays import Floats, Ints, sizes_of, sum_runs
from graphkin_kernels.explain.findings import Findings, Part
from graphkin_kernels.explain.wording import Wording
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.multiscale.features import Features, Kind, count, kinds_of
from graphkin_kernels.methods.multiscale.method import Multiscale
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import require

_MOST_SOLVED_PAIRS = 1_000_000  # the solver is cubic
_DESCRIPTIONS = {
    Kind.NODE: (0, "the number of nodes"),
    Kind.WHOLE: (0, "the graph as a whole"),
    Kind.LABEL: (0, "the label of {}"),
    Kind.DETAILS: (1, "the whole label and the edges of {}"),
    Kind.DEGREE: (1, "the degree of {}"),
    Kind.RADIUS_1: (1, "{}"),
    Kind.RADIUS_2: (2, "{}"),
    Kind.RADIUS_3: (3, "{}"),
    Kind.CYCLE: (1, "the length of the cycle nearest to {}"),
    Kind.PATH: (1, "a path through {}"),
    Kind.MIXED_PATH: (1, "a path of unlike labels through {}"),
    Kind.ROLE: (1, "roughly the degrees at and around {}"),
    Kind.FINE_ROLE: (1, "the degrees and clustering around {}"),
    Kind.EDGE: (1, "an edge of {}"),
    Kind.EDGE_DEGREES: (2, "the degrees around an edge of {}"),
    Kind.EDGE_TRIANGLES: (2, "the triangles around an edge of {}"),
    Kind.VALUE: (0, "a similar number at {}"),
    Kind.DIFFERENCE: (1, "a similar difference from the neighbours' numbers at {}"),
    Kind.SHORT_CHAIN: (0, "several similar numbers at {}"),
    Kind.LONG_CHAIN: (0, "many similar numbers at {}"),
}


def by_features(
    method: Multiscale, batch: GraphBatch, rows: SparseMaps, wording: Wording
) -> Findings:
    """The parts are the shared features. Nodes are as alike as the features that they add."""
    read, split = batch.restricted(method.use), int(batch.node_counts[0])
    cost, cure = method.cost(read), "send smaller graphs, or ask for the similarity alone"
    require(8 * cost.total_steps, 3 * cost.total_bytes, work="explaining this score", cure=cure)
    listed, nodes = method.node_features(read), np.arange(len(batch.node_labels))
    owners = np.concatenate([np.repeat(nodes, sizes_of(each.starts)) for each in listed])
    ids = np.concatenate([each.ids for each in listed])
    adds = np.concatenate([each.weights > 0 for each in listed])
    left, right = rows.take([0]), rows.take([1])
    shared, ours, theirs = np.intersect1d(left.ids, right.ids, True, return_indices=True)
    overlap = np.multiply if method.metric == "dot" else np.minimum
    overlaps = overlap(left.values[ours], right.values[theirs])

    def part(number: int) -> Part:
        entries = np.flatnonzero((ids == shared[number]) & adds)
        kind = Kind(kinds_of(shared)[number])
        depth, text = _DESCRIPTIONS[kind]
        centres = nodes if kind in (Kind.NODE, Kind.WHOLE) else np.unique(owners[entries])
        text = text.format(wording.neighbourhood(int(centres[0]), depth))
        return Part(depth, centres[centres < split], centres[centres >= split] - split, text)

    maps = count(list(map(_of_nodes_alone, listed)), np.arange(len(nodes) + 1))
    maps = SparseMaps(maps.offsets, maps.ids, maps.values * method.feature_weights(maps.ids))
    classes = np.add.reduceat(maps.ids * (maps.values * 2**30).astype(np.int64), maps.offsets[:-1])
    aligned = align(batch, method.use, classes)
    solves = not aligned.is_isomorphism and batch.node_counts.prod() <= _MOST_SOLVED_PAIRS
    first, second = _solve(maps, split, aligned) if solves else aligned[:2]
    alike = _agreement(maps.take(first), maps.take(second))
    return Findings(
        "assignment",
        bool(solves or aligned.is_isomorphism),
        first[alike > 0],
        second[alike > 0] - split,
        {"similarity": alike[alike > 0]},
        overlaps / overlaps.sum(),
        part,
    )


def _of_nodes_alone(features: Features) -> Features:
    of_graph = np.isin(kinds_of(features.ids), (Kind.NODE, Kind.WHOLE))
    return features._replace(weights=np.where(of_graph, 0.0, features.weights))


def _solve(maps: SparseMaps, split: int, aligned: Alignment) -> tuple[Ints, Ints]:
    from scipy.optimize import linear_sum_assignment

    table = Multiscale().compare(maps.take(slice(split)), maps.take(slice(split, None)))
    table[aligned.first, aligned.second - split] += 1e-10  # among equals, keep edges
    first, second = linear_sum_assignment(table, maximize=True)
    return first, second + split


def _agreement(left: SparseMaps, right: SparseMaps) -> Floats:
    """Row by row, Tanimoto's score: minima and maxima are half the sum -/+ the difference."""
    apart = SparseMaps.add([left, right.scaled(np.full(len(right), -1.0))])
    differences = sum_runs(np.abs(apart.values), apart.offsets)
    totals = sum_runs(left.values, left.offsets) + sum_runs(right.values, right.offsets)
    return np.asarray((totals - differences) / (totals + differences))
