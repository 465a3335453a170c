"""What a process knows about one index: its latest state, and who is working on it."""

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from graphkin_kernels import Method, limits
from graphkin_kernels.runtime import checkpoint
from graphkin_service.errors import Overloaded
from graphkin_service.indexing.indexed import Indexed, changes_between
from graphkin_service.indexing.remote import AnyIndexed, RemoteIndexed
from graphkin_service.indexing.saved import SavedIndex
from graphkin_service.storage.records import Collection

POLL_SECONDS = 0.1
FEWEST_SAVED = 1000
"""So many new graphs are worth a file."""
_PATIENCE_SECONDS = 60.0  # after which a build is too long for searches to hold threads waiting
_RETRY_SECONDS = 60.0
_BYTES_PER_ENTRY = 2**16
_MOST_REMOTE = 8


class IndexStatus(TypedDict):
    method: dict[str, Any]
    status: Annotated[
        Literal["building", "ready", "saved"], Field(description="saved: on disk, and not open")
    ]
    revision: int
    progress: float
    bytes: Annotated[
        int, Field(description="In memory, mapped from disk or on Dask; 0 if it is not open")
    ]


@dataclass(eq=False)
class IndexEntry:
    name: str
    method: Method
    indexed: Indexed | None = None
    remote: RemoteIndexed | None = None
    """In place of `indexed`, if Dask's workers hold the index."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    locked_at: float = math.inf
    used_at: float = 0.0
    progress: float = 0.0
    saved: SavedIndex | None = None
    checked_at: float = 0.0
    """When its files were last seen to be untouched."""
    failed_to_save_at: float = -math.inf
    builder: Future[None] | None = None

    @property
    def current(self) -> AnyIndexed | None:
        return self.remote or self.indexed

    def take(self, current: AnyIndexed) -> None:
        if isinstance(current, Indexed):
            self.indexed, self.remote = current, None
        else:
            self.remote, self.indexed = current, None
        self.used_at = time.monotonic()

    def charge(self, budget: int) -> int:
        """What it counts for against the `budget` for all indexes.

        The system takes mapped pages back when it needs them, so a large index need not drive all
        the others out. One on Dask counts too, or the workers would never be rid of an unused one.
        """
        segments = self.indexed.index.segments if self.indexed else ()
        mapped = sum(segment.mapped_bytes for segment in segments)
        held = max(sum(segment.nbytes for segment in segments) - mapped, 0)
        state = sum(array.nbytes for array in self.method.state.values())
        held += budget // _MOST_REMOTE if self.remote else 0
        return _BYTES_PER_ENTRY + state + held + min(mapped, budget // 4)

    @property
    def is_building(self) -> bool:
        return self.locked_at < math.inf

    def worth_saving(self) -> bool:
        """Whether it has enough new graphs, or segments that take long to merge."""
        indexed = self.indexed
        if not indexed or time.monotonic() - self.failed_to_save_at < _RETRY_SECONDS:
            return False
        unsaved = sum(segment.count for segment in indexed.index.segments if not segment.file)
        return unsaved >= FEWEST_SAVED or bool(indexed.index.to_compact())

    def backlog(self, collection: Collection) -> int:
        """About how many changes the index lacks to show this state of its collection."""
        return changes_between(known.collection if (known := self.current) else None, collection)

    @contextmanager
    def held(self, *, patient: bool) -> Iterator[None]:
        """Hold the lock for replacing `indexed`. Unless `patient`, give up on a long build."""
        while not self.lock.acquire(timeout=POLL_SECONDS):
            checkpoint()
            if not patient:
                self.check_patience()
        self.locked_at, self.progress = time.monotonic(), 0.0
        try:
            # Work must not pause for a permit here: those who hold them may be awaiting this lock.
            with limits(admit=lambda seconds, memory: None):
                yield
        finally:
            self.locked_at = math.inf
            self.lock.release()

    def check_patience(self) -> None:
        """Raise `Overloaded` if a build has held the lock for too long to wait for."""
        if time.monotonic() - self.locked_at > _PATIENCE_SECONDS:
            problem = f"its index is being built, and is {self.progress:.0%} done"
            raise Overloaded("collection", problem, "try again when it is ready")
