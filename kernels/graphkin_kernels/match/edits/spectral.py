"""A matching from the graphs' spectra, for where colours tell too little.

In a dense graph a few edits change every colour, and in a regular one all colours are equal.
Eigenvectors with near eigenvalues still correspond (Fan et al. 2020), and so does the number
of closed walks at a node.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.match.edits.assignment import best_assignment
from graphkin_kernels.match.edits.bundles import Graph, tails_of
from graphkin_kernels.match.edits.gains import Pair, node_gains
from graphkin_kernels.runtime.budget import Account

_WALK_LENGTHS = np.array([2, 3, 4, 6, 8, 12, 16])
_BANDWIDTH, _MOST_ROUNDS = 0.05, 12


class _Spectrum(NamedTuple):
    adjacency: Floats
    values: Floats
    vectors: Floats


def spectral_steps(pair: Pair) -> int:
    """About the steps to a first matching."""
    return len(pair.second.nodes) ** 3 // 2 + 200 * len(pair.second.nodes) ** 2


def spectral_matching(pair: Pair, account: Account, limit: float) -> Ints:
    """Refines the matching until `account` reaches `limit`. Edges count without their kinds."""
    account.charge(spectral_steps(pair))
    ours, theirs = _spectrum(pair.first), _spectrum(pair.second)
    rows = len(ours.values)
    own = np.maximum(node_gains(pair) / pair.gains.same_edge, -1)
    prior = np.exp(own - own.max()) * _likeness(ours, theirs)
    gaps = (ours.values[:, None] - theirs.values) / max(theirs.values.std(), 1)
    weights = ours.vectors.T @ prior @ theirs.vectors / (gaps**2 + _BANDWIDTH**2)
    scores = ours.vectors @ weights @ theirs.vectors.T
    scores -= scores.min()
    image = best_assignment(scores / max(scores.max(), 1e-300))[1].column_of[:rows]
    # Each round matches the nodes whose neighbours were matched in the last.
    for _ in range(_MOST_ROUNDS):
        if account.steps > limit:
            break
        account.charge(rows * own.size // 16)
        previous, votes = image, ours.adjacency @ theirs.adjacency[image] + own + 1
        image = best_assignment(votes)[1].column_of[:rows]
        if np.array_equal(image, previous):
            break
    return np.where(own[np.arange(rows), image] > -1, image, -1)


def _spectrum(graph: Graph) -> _Spectrum:
    heads, size = graph.bundles["head"], len(graph.nodes)
    adjacency = np.zeros((size, size))
    adjacency[tails_of(graph)[heads >= 0], heads[heads >= 0]] = 1
    return _Spectrum(adjacency, *np.linalg.eigh(adjacency))


def _likeness(ours: _Spectrum, theirs: _Spectrum) -> Floats:
    """Near 1 for nodes with about as many closed walks of each length."""
    largest = max(ours.values[-1], theirs.values[-1], 1)
    walks = np.vstack(
        [
            vectors**2 @ (values[:, None] / largest) ** _WALK_LENGTHS
            for _, values, vectors in (ours, theirs)
        ]
    )
    walks /= (walks.std(axis=0) + 1e-9) * np.sqrt(len(_WALK_LENGTHS))
    from scipy.spatial.distance import cdist  # here, as it is slow to import

    return np.asarray(np.exp(-cdist(*np.split(walks, [len(ours.values)]), "sqeuclidean")))
