"""The backend with `--scheduler`: an index that is past the budget goes to Dask's workers."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import msgspec
import xxhash

from graphkin_kernels import TooExpensive, limits
from graphkin_kernels.runtime import require
from graphkin_kernels.search import NO_FEATURES, SEGMENT_BYTES, SEGMENT_ROWS, Index
from graphkin_service.errors import ClusterUnavailable, Outdated
from graphkin_service.indexing.backend import LocalBackend
from graphkin_service.indexing.entries import IndexEntry
from graphkin_service.indexing.indexed import Indexed, rewound
from graphkin_service.indexing.parts import UNREADABLE, Part, Source, View, settle
from graphkin_service.indexing.pieces import CHEAPER
from graphkin_service.indexing.remote import AnyIndexed, RemoteIndexed
from graphkin_service.indexing.updater import BuildTooLong, IndexUpdater
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.tasks import VERSION
from graphkin_service.jobs.workers import Workers, any_lost
from graphkin_service.settings import Settings
from graphkin_service.storage.base import Store, no_collection
from graphkin_service.storage.records import Change, Collection, LogPage

_log = logging.getLogger(__name__)

_PARTS_IN_A_BUDGET = 4  # so that several workers share what a dead one held
_MOST_SMALL_PARTS = 256
_SMALLEST_PART = 1 / 64  # of a full one; fewer changes stay in the service
_SMALL_SAMPLE, _LARGE_SAMPLE, _SAMPLED_PLACES = 64, 4096, 8
_RETRY_SECONDS = 60.0
_NOT_FOR_WORKERS = {"api_key": None, "read_key": None, "cache_url": None}


class _PerGraph(NamedTuple):
    bytes: float
    steps: float


class ClusterBackend:
    """Smaller indexes are left to the `local` backend, as is the one that serves filters alone."""

    def __init__(self, store: Store, settings: Settings, local: LocalBackend, workers: Workers):
        self._store, self._local, self._workers = store, local, workers
        absolute = {"data_dir": settings.data_dir.absolute()}
        self._settings = settings.model_copy(update=_NOT_FOR_WORKERS | absolute)
        self._local_until = -math.inf

    def usable(self, entry: IndexEntry) -> AnyIndexed | None:
        if remote := entry.remote:
            return None if any_lost(remote.parts.values()) else remote
        return self._local.usable(entry)

    def caught_up(
        self, entry: IndexEntry, collection: Collection, progress: Progress, *, save: bool
    ) -> AnyIndexed:
        known, source = entry.remote, self._source(entry, collection)
        size = known.part_size if known else self._part_size(entry, source, collection)
        if size is None:
            return self._local.caught_up(entry, collection, progress, save=save)
        if not (
            known
            and self.usable(entry)
            and known.view.revision >= max(cuts(collection.revision, size))
            and known.collection.horizon >= collection.horizon
        ):
            known = self._placed(source, collection, size, known, progress)
        return self._with_tail(known, source)

    def save(self, entry: IndexEntry) -> None:
        self._local.save(entry)

    def refresh(self, entry: IndexEntry) -> None:
        if remote := entry.remote:  # another replica may have deleted the collection
            now = self._store.collection(entry.name)
            if now is None or now.uid != remote.collection.uid:
                entry.remote = None
        self._local.refresh(entry)

    def _source(self, entry: IndexEntry, collection: Collection) -> Source:
        return Source(self._settings, entry.name, collection.uid, entry.method)

    def _part_size(self, entry: IndexEntry, source: Source, collection: Collection) -> int | None:
        """None if the index is to stay in this process."""
        budget, count, local = self._settings.index_bytes, collection.count, entry.indexed
        if entry.method == NO_FEATURES or not count:
            return None
        if local and local.index.nbytes * count <= budget * len(local.index):
            return None
        if time.monotonic() < self._local_until and (local or not self._settings.store_url):
            return None
        # A small sample overstates the bytes, so a large one has the last word.
        for sample in (_SMALL_SAMPLE, _LARGE_SAMPLE):
            graph_bytes = self._sampled(source, collection, sample).bytes
            if graph_bytes * count <= budget:
                return None
        try:
            if not all(self._workers.everywhere(source.is_readable)):
                raise ClusterUnavailable(*UNREADABLE)
        except ClusterUnavailable as error:
            if self._settings.store_url and not local:
                raise
            self._local_until = time.monotonic() + _RETRY_SECONDS
            _log.warning("an index of %s stays in the data folder: %s", entry.name, error)
            return None
        wanted = max(budget / _PARTS_IN_A_BUDGET / graph_bytes, count / _MOST_SMALL_PARTS)
        return 1 << int(math.log2(max(min(wanted, SEGMENT_ROWS, SEGMENT_BYTES / graph_bytes), 1)))

    def _sampled(self, source: Source, collection: Collection, count: int) -> _PerGraph:
        """From about `count` graphs, read at several places in the log."""
        entries: dict[str, Change] = {}
        for after in range(0, collection.revision, collection.revision // _SAMPLED_PLACES + 1):
            page = self._store.changes(source.name, after, count // _SAMPLED_PLACES)
            if page is None:
                raise no_collection(source.name)
            entries |= {entry[1]: entry for entry in page.changes if entry[2]}
        updater = IndexUpdater(self._store, source.name, source.method)
        index, steps = updater.of_page(LogPage(collection, sorted(entries.values()), False))
        return _PerGraph(index.nbytes / max(len(index), 1), steps / max(len(index), 1))

    def _placed(
        self,
        source: Source,
        collection: Collection,
        size: int,
        known: RemoteIndexed | None,
        progress: Progress,
    ) -> RemoteIndexed:
        """With parts for nearly all the log of `collection`, and an empty tail from there on."""
        ends = cuts(collection.revision, size)
        slices = dict(self._slices(source, collection, ends))
        held = known.parts if known and not any_lost(known.parts.values()) else {}
        new = {key: numbers for key, numbers in slices.items() if key not in held}
        self._require_time(source, collection, sum(stop - start for start, stop in new.values()))
        parts = {key: held[key] for key in slices if key in held}
        with limits(seconds=self._settings.max_job_seconds):  # the same for all who share a part
            for key, numbers in new.items():
                parts[key] = self._workers.hold(partial(Part, source, *numbers), key=key)
        self._workers.wait(list(parts.values()), progress)
        about = self._workers.each(partial(settle, ends[-1]), list(parts.values()))
        warnings = tuple(sorted({warning for _, its in about for warning in its}))
        start = rewound(collection, ends[-1], collection.horizon)
        tail = Indexed(start, Index(source.method.comparator), warnings)
        nbytes = sum(nbytes for nbytes, _ in about)
        return RemoteIndexed(self._workers, size, parts, nbytes, View(ends[-1], ()), tail)

    def _slices(
        self, source: Source, collection: Collection, ends: list[int]
    ) -> Iterator[tuple[str, tuple[int, int]]]:
        """Each with its key in Dask, which is the same on every replica, so that they share it."""
        method = source.method
        identity = VERSION, source.uid, collection.horizon, method.feature_version
        name = xxhash.xxh3_128_hexdigest(msgspec.json.encode((identity, method.parameters)))
        for after, through in pairwise(ends):
            yield f"index-{name}-{after}-{through}", (after, through)

    def _require_time(self, source: Source, collection: Collection, entries: int) -> None:
        graphs = min(entries, collection.count)
        steps = graphs * self._sampled(source, collection, min(_SMALL_SAMPLE, graphs)).steps
        work = f"indexing {graphs} of the collection's graphs under {source.method.name}"
        try:
            require(steps, 0, work=work, cure=CHEAPER)
        except TooExpensive as error:
            raise BuildTooLong(*error.args) from None

    def _with_tail(self, known: RemoteIndexed, source: Source) -> RemoteIndexed:
        changed = dict.fromkeys(known.view.changed)

        def note(page: LogPage) -> None:
            if page.restart:
                raise Outdated("collection", "its log has begun again", "try again")
            changed.update((key, None) for _, key, _ in page.changes)

        updater = IndexUpdater(self._store, source.name, source.method, on_page=note)
        tail = updater.caught_up(known.tail)
        tail = replace(tail, index=tail.index.compacted(_SMALLEST_PART))
        return replace(known, view=known.view._replace(changed=list(changed)), tail=tail)


def cuts(revision: int, size: int) -> list[int]:
    """Where a log is cut into parts: at each multiple of `size`, a power of two, then at halves.

    So the cuts follow from the revision alone, and a graph is built again at most six times as the
    log grows, when two parts of one size become one.
    """
    ends, half = list(range(0, revision + 1, size)), size // 2
    while half >= max(size * _SMALLEST_PART, 1):
        if ends[-1] + half <= revision:
            ends.append(ends[-1] + half)
        half //= 2
    return ends
