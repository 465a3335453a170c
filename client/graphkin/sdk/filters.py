"""Filters in the query of a URL."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

from graphkin.sdk.errors import InvalidRequest
from graphkin.sdk.session import encode, refuse_non_finite

Filter = Mapping[str, Any] | None

_LONGEST_IN_URL = 60_000  # httpx and the server stop at 64 KiB for the whole URL


def filter_query(filter: Filter) -> dict[str, str]:
    """The query parameter for a filter, if there is one."""
    if filter is None:
        return {}
    refuse_non_finite(filter, "filter")
    text = encode(filter).decode()
    if (size := len(quote_plus(text))) > _LONGEST_IN_URL:
        problem = f"filter: it takes {size} characters in a URL, and {_LONGEST_IN_URL} fit"
        cure = "use a range, or several calls with fewer values"
        raise InvalidRequest(f"{problem}; {cure}", "invalid_parameter", "filter")
    return {"filter": text}
