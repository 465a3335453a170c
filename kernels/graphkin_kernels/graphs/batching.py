"""Long lists for loops in C, which would otherwise hold the GIL from start to end."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from graphkin_kernels.runtime.budget import checkpoint

Item = TypeVar("Item")

_ITEMS = 4096


def gradually(items: Sequence[Item]) -> Iterable[Item]:
    """The same items, by way of Python code in which threads can switch and work can stop."""
    return items if len(items) <= _ITEMS else chain.from_iterable(_slices(items))


def _slices(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), _ITEMS):
        checkpoint()
        yield items[start : start + _ITEMS]
