"""The filter language as the manual words it, in plain Python; and random records and filters."""

import operator
import re
import unicodedata
from datetime import UTC, datetime, timedelta

ENDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
NUMBERS = [-2.5, -1, -0.0, 0, 1, 1.0, 1.5, 2, 7, 10**15]
DATES = ["2024-02-29", "2024-03-01", "2024-03-01T00:00:00Z", "2024-03-01 23:59:59.5"]
DATES += ["2024-03-01T23:30:00-02:00", "2024-03-02", "1969-12-31T12:00"]
TEXTS = ["a", "A", "", "1", "01", "1.5", "true", "\u00e9", "e\u0301", "2024-02-30", "\0True"]
PLAIN = [*NUMBERS, *DATES, *TEXTS, True, False, None, 2**70, 2**70 + 1, str(2**70)]
KEYS = ["a", "b", "a.b", "target", "$or", "$not"]
PATHS = [*KEYS, "a.a", "b.a", "b.a.b"]
EVERY_KEY = {path: [1, DATES[0]] for path in PATHS}
"""A record with which no filter on `PATHS` is refused."""


def entries(value):
    return value if isinstance(value, list) else [value]


def values_at(record, path):
    if path in record:
        return entries(record[path])
    return [
        value
        for key, held in record.items()
        if path.startswith(f"{key}.")
        for inner in entries(held)
        if isinstance(inner, dict)
        for value in nested_values_at(inner, path[len(key) + 1 :])
    ]


def nested_values_at(record, path):
    """Below the top, a key with a dot hides nothing."""
    others = {key: held for key, held in record.items() if key != path}
    return (entries(record[path]) if path in record else []) + values_at(others, path)


def spelling(value):
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    return str(int(value)) if value == int(value) else str(value)


def instant(value):
    if not (isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def within(value, name, end):
    if not isinstance(end, str):
        return type(value) in (int, float) and ENDS[name](value, end)
    limit = instant(end)
    if len(end) == 10 and name in ("gt", "lte"):
        limit += timedelta(days=1, microseconds=-1)
    return instant(value) is not None and ENDS[name](instant(value), limit)


def one_of(values, wanted):
    plain = [spelling(value) for value in values if isinstance(value, str | int | float)]
    return any(not plain if w is None else spelling(w) in plain for w in entries(wanted))


def entry_holds(record, key, wanted):
    if key == "$not" and isinstance(wanted, dict):
        return not holds(wanted, record)
    if key in ("$or", "$and") and any(isinstance(part, dict) for part in entries(wanted)):
        return (any if key == "$or" else all)(holds(part, record) for part in wanted)
    values = values_at(record, key)
    if not isinstance(wanted, dict):
        return one_of(values, wanted)
    ends = [(name, end) for name, end in wanted.items() if name != "ne"]
    in_range = not ends or any(all(within(value, *end) for end in ends) for value in values)
    return in_range and not ("ne" in wanted and one_of(values, wanted["ne"]))


def holds(where, record):
    return all(entry_holds(record, *entry) for entry in where.items())


def random_value(rng, depth):
    draw = rng.random()
    if depth and draw < 0.25:
        return random_record(rng, depth - 1, ["a", "b", "a.b"])
    if depth and draw < 0.45:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(PLAIN)


def random_record(rng, depth=3, keys=KEYS):
    return {key: random_value(rng, depth) for key in keys if rng.random() < 0.55}


def random_condition(rng, key):
    draw = rng.random()
    if draw < 0.4 or key.startswith("$"):
        return rng.choice([rng.choice(PLAIN), rng.sample(PLAIN, rng.randrange(9))])
    low, high = sorted(rng.sample([-1, 0, 1, 1.5, 7], 2))
    if rng.random() < 0.5:
        low, high = rng.choice(DATES[:3]), rng.choice(DATES[4:6])
    ends = [(rng.choice(["gt", "gte"]), low), (rng.choice(["lt", "lte"]), high)]
    if rng.random() < 0.2:
        return {rng.choice(list(ENDS)): rng.choice([low, high])}
    if (low, high) == (DATES[1], DATES[5]):  # no moment lies between two days in a row
        ends.pop()
    unwanted = ("ne", rng.choice([rng.choice(PLAIN), rng.sample(PLAIN, 5)]))
    operators = [*ends, unwanted]
    return dict(rng.sample(operators, rng.randint(1, len(operators))))


def random_filter(rng, depth=2):
    where = {}
    for _ in range(rng.choice([1, 1, 2])):
        draw = rng.random()
        if depth and draw < 0.15:
            where["$not"] = random_filter(rng, depth - 1)
        elif depth and draw < 0.4:
            parts = [random_filter(rng, depth - 1) for _ in range(rng.randint(1, 3))]
            where[rng.choice(["$or", "$or", "$and"])] = parts
        else:
            key = rng.choice(PATHS)
            where[key] = random_condition(rng, key)
    return where
