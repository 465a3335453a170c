"""Applying a filter to the rows of an index, or to records in hand."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Flags
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.search.filter_checks import check_condition
from graphkin_kernels.search.filter_language import Filter, parse_filter
from graphkin_kernels.search.payload_index import PayloadIndex


def rows_matching(where: Filter | None, parts: Sequence[tuple[PayloadIndex, Flags]]) -> list[Flags]:
    """For each payload index with its live rows, those of them that match the filter."""
    if not where:
        return [alive for _, alive in parts]
    predicate = parse_filter(where)
    for condition in predicate.conditions():
        check_condition(condition, parts)
    matches = []
    for index, alive in parts:
        checkpoint()
        matches.append(alive & predicate.matching(index, len(alive)))
    return matches


def filter_records(where: Filter | None, records: Sequence[Mapping[str, Any]]) -> Flags:
    """Which of the `records` match. As in a search, a key that none of them has is refused."""
    everything = np.ones(len(records), np.bool_)
    if not (where and records):
        return everything
    return rows_matching(where, [(PayloadIndex.of(records), everything)])[0]
