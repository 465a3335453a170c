"""Results as the rows of a table, for pandas and for the command line."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from graphkin.errors import GraphkinError

if TYPE_CHECKING:
    from pandas import DataFrame

_PREFIXES = {"probabilities": "probability_", "metadata": "", "query_metadata": "query_"}


def flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    """The record with a column for each class's probability and for each key of its metadata.

    A key that is already the name of a column is written in full, as in `metadata.rank`.
    An interval becomes two columns, and those of a target start with its key, as in `logp.value`.
    """
    row = {}
    for key, value in record.items():
        if key == "interval":
            row["interval_low"], row["interval_high"] = value or (None, None)
        elif key == "targets":
            for target, own in value.items():
                row |= {f"{target}.{column}": cell for column, cell in flattened(own).items()}
        elif key not in _PREFIXES:
            row[key] = value
    for group, prefix in _PREFIXES.items():
        for key, value in (record.get(group) or {}).items():
            is_taken = prefix + key in row or prefix + key in record
            row[f"{group}.{key}" if is_taken else prefix + key] = value
    return row


def data_frame(*arguments: Any, **options: Any) -> "DataFrame":
    try:
        from pandas import DataFrame
    except ImportError:
        raise GraphkinError("to_pandas needs pandas: pip install pandas") from None
    return DataFrame(*arguments, **options)
