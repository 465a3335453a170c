"""Splitting a score among nodes exactly, where it is a sum of terms for their colours."""

from collections.abc import Callable

import numpy as np

from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.arrays import Floats, sizes_of, sum_runs
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.learn.predictors.base import (
    KernelMachine,
    Linear,
    Predictor,
    RepresentSupport,
)
from graphkin_kernels.learn.predictors.features import linearised
from graphkin_kernels.methods.base import CountMethod, Method
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import SparseMaps

Terms = Callable[[SparseMaps], Floats]
"""For one graph's map, gives a row per feature and a column per output of a predictor."""


def is_additive(predictor: Predictor) -> bool:
    """Whether its score is a constant plus a term for each colour of each node."""
    is_sum = isinstance(predictor, KernelMachine) and not predictor.gammas.any()
    return (is_sum or isinstance(predictor, Linear)) and all(
        isinstance(method, CountMethod) and type(method).node_colours is not Method.node_colours
        for method in predictor.methods
    )


def terms_of(predictor: Predictor, kept: RepresentSupport) -> list[Terms]:
    """For each method of a predictor that `is_additive`."""
    if isinstance(predictor, Linear):
        return [_linear_terms(predictor)]
    assert isinstance(predictor, KernelMachine)
    return [_kernel_terms(predictor, at, kept) for at in range(len(predictor.methods))]


def among_nodes(method: Method, graph: GraphBatch, terms: Terms, readout: Floats) -> Floats:
    """The terms of one graph's features, times `readout`, shared out: a row for each node.

    The nodes that have a colour get equal shares. Each passes its own on over the neighbourhood
    that the colour describes, by a random walk with as many steps as that is deep.
    """
    row = method.represent(graph)
    assert isinstance(row, SparseMaps)
    counted = method.node_colours(graph.restricted(method.use))
    depths = np.array(counted.depths)
    keys = counted.colours[:, :, depths] * np.array(counted.key_factors or 1, np.uint64)
    features = (keys >> np.uint64(64 - ID_BITS)).view(np.int64)
    places = row.ids.searchsorted(features)
    # Rarity can weigh a feature at 0, which takes it out of the map.
    places[np.append(row.ids, -1)[places] != features] = len(row.ids)
    shares = terms(row) @ readout / np.bincount(places.ravel())[: len(row.ids), None]
    shares = np.vstack([shares, np.zeros(shares.shape[1])])

    simple = simple_graph(graph)
    choices = sizes_of(simple.starts)[:, None] + 1  # a step may also stay
    held = np.zeros((len(places), shares.shape[1]))
    for depth in range(depths.max(), -1, -1):
        held /= choices
        held += sum_runs(held[simple.neighbours], simple.starts)
        held += shares[places[:, :, depths == depth]].sum(axis=(1, 2))
    return held


def _linear_terms(predictor: Linear) -> Terms:
    def terms(row: SparseMaps) -> Floats:
        scaled = linearised(predictor.methods[0], row)
        assert isinstance(scaled, SparseMaps)
        columns = predictor.features.searchsorted(row.ids).clip(max=len(predictor.features) - 1)
        values = scaled.values * (predictor.features[columns] == row.ids)
        return np.asarray(values[:, None] * predictor.coefficients[columns])

    return terms


def _kernel_terms(predictor: KernelMachine, at: int, kept: RepresentSupport) -> Terms:
    """What a support graph adds goes to the features it shares, by their part in the overlap."""
    method = predictor.methods[at]
    support = kept(method, predictor.support_indices)
    assert isinstance(method, CountMethod)
    assert isinstance(support, SparseMaps)
    compare = method.comparator.against(support, normalize=True)
    overlap = np.multiply if method.metric == "dot" else np.minimum
    features = np.unique(support.filled().ids)
    postings = support.to_scipy(features).tocsc()
    coefficients = predictor.coefficients * predictor.kernel_weights[at]

    def terms(row: SparseMaps) -> Floats:
        columns = features.searchsorted(row.ids).clip(max=len(features) - 1)
        values = row.values * (features[columns] == row.ids)
        overlaps = postings[:, columns]
        overlaps.data = overlap(overlaps.data, values.repeat(np.diff(overlaps.indptr)))
        totals = overlaps.sum(axis=1)
        rates = np.divide(compare(row)[0], totals, out=np.zeros(len(totals)), where=totals > 0)
        return np.asarray(overlaps.T @ (rates[:, None] * coefficients))

    return terms
