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
from graphkin_service.indexing.updater import Indexed
from graphkin_service.storage.records import Collection

POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 60.0  # after which a build is too long for searches to hold threads waiting
_FEWEST_CHANGES_SAVED, _UNSAVED_SHARE = 1000, 0.05
_BYTES_PER_ENTRY = 2**16


class IndexStatus(TypedDict):
    method: dict[str, Any]
    status: Annotated[
        Literal["building", "ready", "saved"], Field(description="saved: on disk, not in memory")
    ]
    revision: int
    progress: float
    bytes: Annotated[int, Field(description="In memory")]


@dataclass(eq=False)
class IndexEntry:
    name: str
    method: Method
    indexed: Indexed | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    locked_at: float = math.inf
    used_at: float = 0.0
    progress: float = 0.0
    saved: Collection | None = None
    builder: Future[None] | None = None
    awaits_maintenance: bool = False

    @property
    def nbytes(self) -> int:
        state = sum(array.nbytes for array in self.method.state.values())
        return _BYTES_PER_ENTRY + state + (self.indexed.index.nbytes if self.indexed else 0)

    def backlog(self, collection: Collection) -> int:
        """About how many changes the index lacks to show this state of its collection."""
        return _changes_between(self.indexed.collection if self.indexed else None, collection)

    def worth_saving(self, collection: Collection) -> bool:
        """Whether enough has changed since the last snapshot to write another."""
        enough = max(_FEWEST_CHANGES_SAVED, _UNSAVED_SHARE * collection.count)
        return _changes_between(self.saved, collection) >= enough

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


def _changes_between(earlier: Collection | None, later: Collection) -> int:
    if earlier is None or earlier.uid != later.uid:
        return later.count
    return abs(later.revision - earlier.revision)
