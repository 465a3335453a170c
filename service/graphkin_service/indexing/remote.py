"""An index that Dask's workers hold, but for the latest few changes, which this process does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, wraps
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ParamSpec, TypeVar

from graphkin_kernels.search import Index, IndexFolder, Segment, SplitIndex, Work
from graphkin_service.errors import Outdated, TooLarge
from graphkin_service.indexing.indexed import Indexed
from graphkin_service.indexing.parts import View, counted, joined, settle
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.workers import Held, Workers
from graphkin_service.storage.records import Collection

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_ATTEMPTS = 4
_OUTDATED = "collection", "it kept changing while the workers built its index", "try again"


@dataclass(frozen=True, eq=False)
class RemoteIndexed:
    """Stands in for `Indexed`, and is the `Parts` of its own index.

    No part has a row that is wrong for this state. But a part that was built or updated later
    lacks the graphs that changed meanwhile, so rows are counted with every answer.
    """

    workers: Workers
    part_size: int
    """In entries of the log."""
    parts: dict[str, Held]
    part_bytes: int
    view: View
    tail: Indexed
    """The graphs that are in the log after the parts."""

    @property
    def collection(self) -> Collection:
        return self.tail.collection

    latest = collection

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.tail.warnings

    @property
    def index(self) -> SplitIndex:
        tail = self.tail.index
        nbytes = self.part_bytes + tail.nbytes
        return SplitIndex(tail.comparator, self, self.collection.count, nbytes)

    def shows(self, collection: Collection | None) -> bool:
        return self.collection == collection

    def each(self, work: Work[Result]) -> list[Result]:
        answers = self.workers.each(partial(self.view.run, work), list(self.parts.values()))
        answers.append(counted(work, self.tail.index))
        self._require_whole(sum(count for count, _ in answers))
        return [result for _, result in answers]

    def pairs(self, work: Work[Result], progress: Progress) -> Iterator[Result]:
        return self._on_groups(2, work, progress)

    def copied(self, folder: Path) -> Indexed:
        """An ordinary index, mapped from files in `folder` that go when it does."""
        copies = self._on_groups(1, joined, lambda done: None)
        segments = tuple(_mapped(segment, folder) for copy in copies for segment in copy.segments)
        return Indexed(self.collection, Index(self.tail.index.comparator, segments), self.warnings)

    def _on_groups(self, size: int, work: Work[Result], progress: Progress) -> Iterator[Result]:
        """Long work is done on snapshots, which share the parts' arrays but not their updates."""
        workers = self.workers
        snapshots = [workers.hold(self.view.of, part) for part in self.parts.values()]
        snapshots.append(workers.hold(partial(joined, self.tail.index)))
        counts = list(workers.map(len, ([snapshot] for snapshot in snapshots)))
        self._require_whole(sum(counts))
        filled = [number for number, count in enumerate(counts) if count]
        groups = list(combinations(filled, min(size, len(filled)) or 1))
        arguments = ([snapshots[number] for number in group] for group in groups)
        for done, (count, result) in enumerate(workers.map(partial(counted, work), arguments)):
            if count != sum(counts[number] for number in groups[done]):
                raise Outdated(*_OUTDATED)
            progress((done + 1) / len(groups))
            yield result

    def _require_whole(self, count: int) -> None:
        if count != self.collection.count:
            # The cause may also be that a part has seen writes which the store then lost.
            self.workers.each(partial(settle, self.view.revision), list(self.parts.values()))
            raise Outdated(*_OUTDATED)


AnyIndexed = Indexed | RemoteIndexed


def again_if_outdated(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that asks for the current index and uses it."""

    @wraps(work)
    def attempts(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        for _ in range(_ATTEMPTS - 1):
            try:
                return work(*arguments, **keywords)
            except Outdated:
                continue
        return work(*arguments, **keywords)

    return attempts


def _mapped(segment: Segment, folder: Path) -> Segment:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as its:
            return IndexFolder(its).write(segment)  # a mapping outlives its file's name
    except OSError as error:
        problem = f"this job needs a copy of its index in the data folder ({error.strerror})"
        raise TooLarge("collection", problem, "make room on that disk") from None
