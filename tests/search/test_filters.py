"""The filter language in the library, against a plain Python reading of it."""

import random
from collections import Counter

import numpy as np
import pytest

from graphkin_kernels import DenseVectors, InvalidParameter
from graphkin_kernels.compare.dense import DenseDot
from graphkin_kernels.search import (
    Deletes,
    FilterLimits,
    Index,
    Range,
    Upserts,
    filter_records,
    parse_filter,
)
from tests.search.plain_filters import EVERY_KEY, holds, random_filter, random_record


def matching(where, *records):
    return np.flatnonzero(filter_records(where, records)).tolist()


def upserts(records):
    return Upserts.of(list(records), DenseVectors(np.ones((len(records), 1))), [*records.values()])


def test_filters_equal_their_plain_reading_through_writes_and_merges():
    rng, stored = random.Random(0), {"every": EVERY_KEY}
    index, sizes = Index(DenseDot()).updated([upserts(stored)]), Counter()
    for step in range(12):
        written = {str(rng.randrange(150)): random_record(rng) for _ in range(rng.choice([2, 60]))}
        gone = [str(rng.randrange(150)) for _ in range(10)]
        index = index.updated([upserts(written), Deletes(gone)])
        index = index.compacted() if step % 3 == 2 else index
        stored = {name: each for name, each in (stored | written).items() if name not in gone}
        for _ in range(40):
            where = random_filter(rng)
            (hits,) = index.search(DenseVectors(np.ones((1, 1))), None, where=where).neighbours
            expected = sorted(name for name, record in stored.items() if holds(where, record))
            assert [hit.id for hit in hits] == expected, where
            sizes[1 < len(expected) < len(stored) - 1] += 1
    assert sizes[True] > 150  # filters that keep all rows or none would show little


def test_a_key_with_a_dot_is_that_key_before_it_is_a_path():
    records = [{"a.b": 1}, {"a": {"b": 1}}, {"a.b": 2, "a": {"b": 1}}, {"a": [{"b": 2}, {"b": 1}]}]
    assert matching({"a.b": 1}, *records) == [0, 1, 3]


def test_a_key_named_as_an_operator_is_still_a_key():
    records = [{"$or": 1, "$not": "x", "gt": 1}, {"$or": 5}]
    for where in ({"$or": [1, 2]}, {"$or": {"lte": 2}}, {"$not": "x"}, {"gt": 1}):
        assert matching(where, *records) == [0]
    assert matching({"$or": Range(gte=2)}, *records) == [1]


def test_a_date_without_a_time_is_its_whole_day():
    days = ["2024-02-29T23:59:59Z", "2024-03-01T18:00:00", "2024-03-01T23:00:00-02:00", 20240301]
    records = [{"day": day} for day in days]
    assert matching({"day": {"gte": "2024-03-01", "lte": "2024-03-01"}}, *records) == [1]
    assert matching({"day": {"gt": "2024-03-01"}}, *records) == [2]
    assert matching({"day": {"lt": "2024-03-01"}}, *records) == [0]


def test_ne_keeps_graphs_without_the_key_unless_null_is_unwanted_too():
    records = [{"build": "O0"}, {"build": "O2"}, {}, {"build": ["O0", "O2"]}]
    assert matching({"build": {"ne": "O0"}}, *records) == [1, 2]
    assert matching({"build": {"ne": ["O0", None]}}, *records) == [1]


def nested(depth):
    return {"$not": nested(depth - 1)} if depth else {"a": 1}


@pytest.mark.parametrize(
    ("where", "complaint"),
    [
        (nested(9), "nested more than 8 deep"),
        ({"$or": [{"a": n} for n in range(4)]}, r"where.\$or\[3\].a: the filter has more than 3"),
        ({"a": {"ne": [1, 2, 3]}}, "more than 2 values"),
        ({"$or": [{"a": 1}, {}]}, r"where.\$or\[1\]: an empty filter"),
        ({"a": [1, 2], "b": [1, 2]}, "where.b: the filter has more than 3 values"),
        ({"$not": {}}, "an empty filter"),
        ({"$or": [{"a": 1}, 2]}, "not an object"),
        ({"$or": {"a": 1}}, "not a list of filters"),
        ({"$not": [{"a": 1}]}, "one filter"),
        ({"a": {"gt": 1, "lt": "2024-01-01"}}, "one end is a number and another a date"),
        ({"a": {"gt": 1, "lt": 1}}, "no number is above 1 and below 1"),
        ({"a": {"gt": "2024-02-30"}}, "not a finite number or an ISO date"),
        ({"a": {"$gt": 1}}, "did you mean 'gt'"),
    ],
)
def test_a_bad_or_oversized_filter_is_refused(where, complaint):
    parse_filter(nested(8))
    with pytest.raises(InvalidParameter, match=complaint):
        parse_filter(where, limits=FilterLimits(conditions=3, values_per_key=2, values=3))
