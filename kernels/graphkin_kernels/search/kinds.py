"""Which searcher suits which comparator."""

from collections.abc import Callable
from math import inf, log
from typing import Any, NamedTuple

from graphkin_kernels.arrays import Floats
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.dense import DenseDot, Euclidean
from graphkin_kernels.compare.pairwise import Pairwise
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compare.transport import HistogramTransport, Transport
from graphkin_kernels.search.dense import DenseSearcher
from graphkin_kernels.search.pairwise import BoundedScanner, Scanner
from graphkin_kernels.search.searcher import Searcher
from graphkin_kernels.search.shortlist import Shortlister
from graphkin_kernels.search.sparse import SparseSearcher


class Kind(NamedTuple):
    searcher: type[Searcher[Any]]
    ranking: Comparator[Any]
    """What the searcher scores by. Similarities are a rising function of its scores."""
    similarities: Callable[[Floats], Floats] = lambda scores: scores
    floor: Callable[[float], float] = lambda similarity: similarity
    """A score that everything with at least this similarity reaches."""


def kind_for(comparator: Comparator[Any]) -> Kind:
    match comparator:
        case Overlap():
            return Kind(SparseSearcher, comparator)
        case DenseDot() | Euclidean():
            return Kind(DenseSearcher, comparator)
        case HistogramTransport(gamma):
            return Kind(
                SparseSearcher,
                Overlap("intersection"),
                lambda shared: comparator.similarities(1 - shared),
                lambda least: 1 + (log(least) - 1e-12) / gamma if least > 0 else -inf,
            )
        case Transport():
            return Kind(BoundedScanner, comparator)
        case Pairwise():
            return Kind(Shortlister, comparator)
    return Kind(Scanner, comparator)
