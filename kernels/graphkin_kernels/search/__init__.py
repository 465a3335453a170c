"""Indexes over representations: nearest neighbours and near-duplicates, while the rows change."""

from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.identity import identity_classes
from graphkin_kernels.match.outcomes import ABSENT, FOUND, UNDECIDED
from graphkin_kernels.match.patterns import Pattern
from graphkin_kernels.search.analyses.clusters import CLUSTER_SIMILARITY, Clusters, find_clusters
from graphkin_kernels.search.analyses.diverse import Picks, pick_diverse
from graphkin_kernels.search.analyses.outliers import Outliers, find_outliers
from graphkin_kernels.search.changes import (
    SEGMENT_BYTES,
    SEGMENT_ROWS,
    Change,
    Clear,
    Deletes,
    Upserts,
)
from graphkin_kernels.search.copies import find_identical
from graphkin_kernels.search.duplicates import Duplicates, find_duplicates
from graphkin_kernels.search.filter_language import Filter, FilterLimits, Range, parse_filter
from graphkin_kernels.search.filters import filter_records
from graphkin_kernels.search.folders import MANIFEST, IndexFolder, Manifest
from graphkin_kernels.search.fusion import Fusion
from graphkin_kernels.search.index import BoundedNeighbour, Found, Index, Keep, Neighbour
from graphkin_kernels.search.match_searcher import MATCH
from graphkin_kernels.search.matches import (
    MOST_EFFORT,
    Match,
    Matches,
    Relation,
    find_matches,
    match_index,
)
from graphkin_kernels.search.no_features import NO_FEATURES
from graphkin_kernels.search.payload_index import PayloadIndex
from graphkin_kernels.search.payload_paths import values_at
from graphkin_kernels.search.searcher import Arrays, prefixed, under
from graphkin_kernels.search.segments import Segment
from graphkin_kernels.search.split import SplitIndex, Work
from graphkin_kernels.search.string_array import StringArray

__all__ = [
    "ABSENT",
    "CLUSTER_SIMILARITY",
    "FOUND",
    "MANIFEST",
    "MATCH",
    "MOST_EFFORT",
    "NO_FEATURES",
    "SEGMENT_BYTES",
    "SEGMENT_ROWS",
    "UNDECIDED",
    "Arrays",
    "BoundedNeighbour",
    "Change",
    "Clear",
    "Clusters",
    "CodedGraphs",
    "Deletes",
    "Duplicates",
    "Filter",
    "FilterLimits",
    "Found",
    "Fusion",
    "Index",
    "IndexFolder",
    "Keep",
    "Manifest",
    "Match",
    "Matches",
    "Neighbour",
    "Outliers",
    "Pattern",
    "PayloadIndex",
    "Picks",
    "Range",
    "Relation",
    "Segment",
    "SplitIndex",
    "StringArray",
    "Upserts",
    "Work",
    "filter_records",
    "find_clusters",
    "find_duplicates",
    "find_identical",
    "find_matches",
    "find_outliers",
    "identity_classes",
    "match_index",
    "parse_filter",
    "pick_diverse",
    "prefixed",
    "under",
    "values_at",
]
