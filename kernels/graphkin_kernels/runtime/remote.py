"""Other machines, to which a process may hand the pieces that its own threads would work on."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol


class Remote(Protocol):
    @property
    def least_steps(self) -> float:
        """Less work than this is done sooner than it is sent."""

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        """Like the built-in `map`. The function, the items and the results can all be pickled."""


_remote: Remote | None = None


def use_remote(remote: Remote | None) -> None:
    """For the whole process, like the thread pool."""
    global _remote
    _remote = remote


def remote_for(steps: float = float("inf")) -> Remote | None:
    """The other machines, if there are any and this much work is worth sending."""
    return _remote if _remote and steps >= _remote.least_steps else None
