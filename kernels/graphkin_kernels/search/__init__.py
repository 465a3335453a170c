"""Indexes over representations: nearest neighbours and near-duplicates, while the rows change."""

from graphkin_kernels.search.duplicates import Duplicates, find_duplicates
from graphkin_kernels.search.fusion import Fusion
from graphkin_kernels.search.index import BoundedNeighbour, Found, Index, Neighbour
from graphkin_kernels.search.payload_index import Filter, Range
from graphkin_kernels.search.searcher import Arrays, prefixed, under
from graphkin_kernels.search.segments import Change, Clear, Deletes, Upserts
from graphkin_kernels.search.string_array import StringArray

__all__ = [
    "Arrays",
    "BoundedNeighbour",
    "Change",
    "Clear",
    "Deletes",
    "Duplicates",
    "Filter",
    "Found",
    "Fusion",
    "Index",
    "Neighbour",
    "Range",
    "StringArray",
    "Upserts",
    "find_duplicates",
    "prefixed",
    "under",
]
