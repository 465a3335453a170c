"""An index together with the state of the collection that it shows."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

from graphkin_kernels.search import Index
from graphkin_service.storage.records import Collection

_NO_COUNT = -1  # of a place in the log that was never a state of the collection


@dataclass(frozen=True)
class Indexed:
    collection: Collection
    """The state that it shows, from which it follows the log."""
    index: Index
    warnings: tuple[str, ...] = ()
    """The method's warnings about the graphs indexed so far, deleted ones included."""
    cleaned: Collection | None = None
    """A later state, if the graphs deleted or replaced up to that one are out already."""
    generation: str = ""
    """Names the saved index that this one is, or has been updated from."""

    @property
    def latest(self) -> Collection:
        """The last state that it knows of. The store must still have that in its history."""
        return self.cleaned or self.collection

    def shows(self, collection: Collection | None) -> bool:
        return self.collection == collection and self.is_whole

    @cached_property
    def is_whole(self) -> bool:
        """Whether it has the graphs of `collection`, with none lost to cleaning or damage."""
        return len(self.index) == self.collection.count


def rewound(latest: Collection, revision: int, horizon: int) -> Collection:
    """A place to go on from in the log of `latest`, which was `horizon` when it was read there."""
    stamp = latest.version.stamp
    return msgspec.structs.replace(
        latest, count=_NO_COUNT, revision=revision, horizon=horizon, stamp=stamp
    )


def only_added(earlier: Collection, later: Collection) -> bool:
    """Whether every change between two states of a collection added a graph."""
    added = later.count - earlier.count
    return earlier.count != _NO_COUNT and later.revision - earlier.revision == added


def changes_between(earlier: Collection | None, later: Collection) -> int:
    if earlier is None or earlier.uid != later.uid:
        return later.count
    return abs(later.revision - earlier.revision)
