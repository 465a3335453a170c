"""The parameters of cursor listings."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

Cursor = Annotated[str, Query(max_length=256, description="The previous page's `next_cursor`")]
Position = Annotated[str, Query(pattern="^[0-9]{0,15}$", description="The last `next_cursor`")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items in a page")]


def next_cursor(names: Sequence[str], limit: int) -> str | None:
    """For a listing that fetched one more item than `limit`, to learn whether more follow."""
    return names[limit - 1] if len(names) > limit else None
