"""Warnings: what a caller should know about a result that was given all the same."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class GraphkinWarning(UserWarning):
    """A result may not mean what it seems to, as when part of a graph was left unread."""


UNPROVEN = (
    "a pair ran out of effort, so its result is the best found and may not be the best there is; "
    "raise the method's `effort` to prove more"
)
"""Known only once the work is done. An answer with this warning is not `exact`."""

_NOT_THE_CALLER = ("graphkin_kernels", "sklearn.")
_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def warn(*messages: str) -> None:
    """Give each message as a Python warning or, within `collect_warnings`, add it to that list."""
    collected = _collected.get()
    for message in messages:
        if collected is None:
            warnings.warn(message, GraphkinWarning, stacklevel=_levels_to_caller())
        elif message not in collected:
            collected.append(message)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather the block's warnings in a list, each once. Other threads' are not affected."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def collected_warnings() -> list[str]:
    """The warnings that the enclosing `collect_warnings` has gathered so far."""
    return _collected.get() or []


def _levels_to_caller() -> int:
    """Python shows a warning once for each place, which should be a line of the user's."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_NOT_THE_CALLER):
        level, frame = level + 1, frame.f_back
    return level
