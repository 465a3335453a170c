"""The comparator of sparse maps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, Nodes
from graphkin_kernels.compare.base import Comparator, check_overflow, mirror_rows
from graphkin_kernels.compare.metrics import (
    CONTAINMENT,
    RAW,
    Metric,
    scaled,
    scaling_of,
    self_overlaps,
)
from graphkin_kernels.compare.postings import (
    Postings,
    build_postings,
    find_columns,
    narrowest_type,
    score_rows,
    without_most_loners,
)
from graphkin_kernels.compiled import compiled
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered_if_long, spend
from graphkin_kernels.runtime.threads import map_ranges, map_threads

_FEW_ROWS = 3  # with no more on one side, merging pair by pair beats building postings
_MOST_PASSES = 12  # unless one large map would be passed again for each of many small ones
_CELLS_PER_PAGE, _PAGES_PER_TASK = 512, 2048


@dataclass(frozen=True)
class Overlap(Comparator[SparseMaps]):
    """A sum of products (`dot`) or of minima (the other metrics) over shared features."""

    metric: Metric

    searcher = "graphkin_kernels.search.sparse.searcher:SparseSearcher"

    @property
    def name(self) -> str:
        return self.metric

    @property
    def symmetric(self) -> bool:
        return self.metric != "containment"

    @property
    def by_minimum(self) -> bool:
        return self.metric != "dot"

    def selves(self, maps: SparseMaps) -> Floats:
        selves = self_overlaps(maps.offsets, maps.values, self.by_minimum)
        check_overflow(selves)
        return selves

    def check_queries(self, queries: SparseMaps) -> None:
        self.selves(queries)  # refuses counts that overflow

    def steps(self, left: SparseMaps, right: SparseMaps | None) -> float:
        others = len(left) / 2 if right is None else len(right)
        entries = len(left.ids) + (0 if right is None else len(right.ids))
        return 40 * entries + others * (3 * len(left) + 0.05 * len(left.ids))

    def matrix(self, left: SparseMaps, right: SparseMaps | None, *, normalize: bool) -> Floats:
        others = left if right is None else right
        rows, columns, ours, theirs = len(left), len(others), len(left.ids), len(others.ids)
        merged = rows * theirs + columns * ours
        if min(rows, columns) <= _FEW_ROWS and merged <= _MOST_PASSES * (ours + theirs):
            return self.merged(left, others, normalize=normalize)
        scorer = _Scorer(self, others, normalize=normalize)
        return scorer.own_matrix() if right is None and self.symmetric else scorer(left)

    def score_pair(self, left: SparseMaps, right: SparseMaps, *, normalize: bool) -> dict[str, Any]:
        """In one compiled call: for two molecules, calls cost more than the sums."""
        score = metered_if_long(
            len(left.ids) + len(right.ids),
            _merge_pair,
            *(left.offsets, left.ids, left.values, right.offsets, right.ids, right.values),
            self.by_minimum,
            scaling_of(self.metric, normalize=normalize),
        )
        if not math.isfinite(score):
            check_overflow(np.array([score]))
        return {"similarity": score}

    def derived_distances(
        self, left: SparseMaps, right: SparseMaps | None, *, normalize: bool
    ) -> Floats:
        """1 minus the overlap's share of the union, or under containment of the larger map.

        Both are metrics: Soergel's and Braun-Blanquet's. The other two metrics are kernels.
        """
        if self.metric in ("dot", "intersection"):
            return super().derived_distances(left, right, normalize=normalize)
        if self.metric == "tanimoto":
            matrix = self.matrix(left, right, normalize=normalize)
        else:
            matrix = Overlap("intersection").matrix(left, right, normalize=False)
            _over_larger(matrix, self.selves(left), self.selves(left if right is None else right))
        return np.subtract(1, matrix, out=matrix)

    def merged(self, left: SparseMaps, right: SparseMaps, *, normalize: bool) -> Floats:
        """`matrix` pair by pair: slower for many, but a pair's rounding depends on it alone."""
        return metered_if_long(
            len(left) * len(right.ids) + len(right) * len(left.ids),
            _merge_pairs,
            *(left.offsets, left.ids, left.values, self.selves(left)),
            *(right.offsets, right.ids, right.values, self.selves(right)),
            self.by_minimum,
            scaling_of(self.metric, normalize=normalize),
        )

    def against(self, right: SparseMaps, *, normalize: bool) -> Callable[[SparseMaps], Floats]:
        return _Scorer(self, right, normalize=normalize)


class _Scorer:
    def __init__(self, comparator: Overlap, maps: SparseMaps, *, normalize: bool) -> None:
        self.comparator, self.maps = comparator, maps
        self.scaling = scaling_of(comparator.metric, normalize=normalize)
        self.selves = comparator.selves(maps)
        self.dtype = narrowest_type(maps, self.selves)
        self.built: dict[np.dtype[Any], Postings] = {}

    def __call__(self, left: SparseMaps) -> Floats:
        selves = self.comparator.selves(left)
        dtype = np.promote_types(self.dtype, narrowest_type(left, selves))
        if dtype not in self.built:
            self.built[dtype] = build_postings(self.maps, dtype)[0]
        postings, matrix = self.built[dtype], np.empty((len(left), len(self.maps)))
        columns = metered_if_long(
            5 * len(left.ids), find_columns, postings.table_ids, postings.table_columns, left.ids
        )
        self._score(left, columns, selves, postings, matrix, upper_only=False)
        return matrix

    def own_matrix(self) -> Floats:
        matrix = np.empty((len(self.maps),) * 2)

        def prepare() -> Any:
            shared = without_most_loners(self.maps)
            return shared, *build_postings(shared, self.dtype)

        # Having the system map a large matrix's pages takes as long, and so is done meanwhile.
        pages = matrix.ravel()[::_CELLS_PER_PAGE]
        starts = range(_PAGES_PER_TASK, len(pages), _PAGES_PER_TASK)
        tasks: list[Callable[[], Any]] = [
            prepare,
            *(partial(pages[at:][:_PAGES_PER_TASK].fill, 0) for at in starts),
        ]
        shared, postings, columns = map_threads(lambda task: task(), tasks)[0]
        self._score(shared, columns, self.selves, postings, matrix, upper_only=True)
        np.fill_diagonal(matrix, self.selves if self.scaling == RAW else 1.0)
        return matrix

    def _score(
        self,
        left: SparseMaps,
        columns: Nodes,
        selves: Floats,
        postings: Postings,
        matrix: Floats,
        upper_only: bool,
    ) -> None:
        values = left.values.astype(postings.dense.dtype, copy=False)

        def fill(start: int, stop: int) -> None:
            score_rows(
                *(left.offsets, columns, values, selves, start, stop),
                *postings[2:],
                *(self.selves, self.comparator.by_minimum, self.scaling, upper_only, matrix),
            )
            if upper_only:
                mirror_rows(matrix, start, stop)

        if len(selves) == 1:  # there is nothing to share out
            fill(0, 1)
        else:
            widths = np.arange(len(left), 0, -1) if upper_only else len(self.maps)
            map_ranges(fill, (2 + 0.05 * left.sizes) * widths)


@compiled
def _merge_pair(
    meter: Meter,
    left_offsets: Ints,
    left_ids: Ints,
    left_values: Floats,
    right_offsets: Ints,
    right_ids: Ints,
    right_values: Floats,
    by_minimum: bool,
    scaling: int,
) -> float:
    """The score of two maps, or infinity if the counts overflow."""
    ours = self_overlaps(left_offsets, left_values, by_minimum)
    theirs = self_overlaps(right_offsets, right_values, by_minimum)
    if not (np.isfinite(ours[0]) and np.isfinite(theirs[0])):
        return np.inf
    scores = _merge_pairs(
        meter,
        left_offsets,
        left_ids,
        left_values,
        ours,
        right_offsets,
        right_ids,
        right_values,
        theirs,
        by_minimum,
        scaling,
    )
    return float(scores[0, 0])


@compiled
def _over_larger(overlaps: Floats, left_selves: Floats, right_selves: Floats) -> None:
    for row in range(len(left_selves)):
        for column in range(len(right_selves)):
            larger = max(left_selves[row], right_selves[column])
            overlaps[row, column] = scaled(overlaps[row, column], larger, 0.0, CONTAINMENT)


@compiled
def _merge_pairs(
    meter: Meter,
    left_offsets: Ints,
    left_ids: Ints,
    left_values: Floats,
    left_selves: Floats,
    right_offsets: Ints,
    right_ids: Ints,
    right_values: Floats,
    right_selves: Floats,
    by_minimum: bool,
    scaling: int,
) -> Floats:
    """Each pair's sum of products, or of minima, by merging its two runs of sorted features."""
    matrix = np.empty((len(left_selves), len(right_selves)))
    for row in range(len(left_selves)):
        for column in range(len(right_selves)):
            left, left_end = left_offsets[row], left_offsets[row + 1]
            right, right_end = right_offsets[column], right_offsets[column + 1]
            shared = 0.0
            while left < left_end and right < right_end:
                left_id, right_id = left_ids[left], right_ids[right]
                first, second = left_values[left], right_values[right]
                term = min(first, second) if by_minimum else first * second
                shared += term if left_id == right_id else 0.0
                left += left_id <= right_id
                right += right_id <= left_id
            matrix[row, column] = scaled(shared, left_selves[row], right_selves[column], scaling)
            if spend(meter, left_offsets[row + 1] - left_offsets[row] + 1):
                return matrix
    return matrix
