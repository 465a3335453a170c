"""The store: graphs, models and jobs. A call that returns has made its write durable."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal, TypeVar

from msgspec import json

from graphkin_kernels.errors import brief
from graphkin_service.errors import AlreadyExists, CannotStart, NotFound, StoreUnavailable
from graphkin_service.storage.records import (
    Change,
    Collection,
    Contents,
    Edit,
    Edited,
    Job,
    LogPage,
    Saved,
    StoredModel,
    Upserted,
    Version,
)

Item = TypeVar("Item")
Table = Literal["collections", "models", "jobs"]

FORMAT_VERSION = 1
PAGE_BYTES = 8 * 2**20
REMEMBERED_WRITES = 2**15
"""A collection keeps the stamps of this many earlier versions, each at `writes` modulo this."""

_PAGE = 8192
_LISTING_PAGE = 256


class KeyTaken(Exception):
    """`key` holds a different graph, and the upsert was told not to replace any."""

    def __init__(self, key: str) -> None:
        self.key = key


class Store(ABC):
    """Safe to call from any thread, and to share between processes.

    A collection is a numbered log with one entry per key (a graph's canonical id): a change
    replaces the key's earlier entry and goes to the end. Graphs are their compact JSON.

    `name` is a collection's or a model's. Reading something absent gives None, and a `delete_`
    method returns whether there was anything to delete. A listing gives up to `limit` records in
    the order of their names, starting past the name `after`; the empty name starts at the first.
    """

    kind: str

    @abstractmethod
    def ping(self) -> None:
        """Raise StoreUnavailable unless the store answers."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def collection(self, name: str) -> Collection | None: ...

    def existing(self, name: str) -> Collection:
        """As `collection`, but raising NotFound."""
        collection = self.collection(name)
        if collection is None:
            raise no_collection(name)
        return collection

    def collections(self, after: str, limit: int) -> list[Collection]:
        return [json.decode(r, type=Collection) for r in self._records("collections", after, limit)]

    @abstractmethod
    def upsert(
        self,
        name: str,
        graphs: Mapping[str, bytes],
        widths: Mapping[str, int],
        *,
        replace: bool = True,
    ) -> Upserted:
        """Write all of `graphs`, by key, or none, creating the collection if need be.

        `widths` are those of the graphs' attributes, which must match the collection's.
        Unless `replace`, raises KeyTaken for the first key that holds a different graph. An equal
        one is no clash, and keeps its place in the log, so a write can be sent again at no cost.
        """

    @abstractmethod
    def edit(self, plan: Callable[[], Edit]) -> Edited:
        """Make the whole edit that `plan` returns, or none of it.

        If another writer has meanwhile changed a graph that it names, `plan` is called again. So
        it must only read, and no update is lost.
        """

    def delete_graph(self, name: str, key: str) -> bool:
        def plan() -> Edit:
            collection = self.existing(name)
            return Edit(collection, deletions=[key] if self.graphs(name, [key]) != [None] else [])

        with suppress(NotFound):
            return self.edit(plan).changed > 0
        return False

    @abstractmethod
    def delete_collection(self, name: str) -> bool: ...

    @abstractmethod
    def graphs(self, name: str, keys: Sequence[str]) -> list[bytes | None]:
        """The graph under each of `keys`, or None."""

    @abstractmethod
    def _read_log(
        self, name: str, after: int, limit: int, writes: int
    ) -> tuple[Collection, list[Change], str | None] | None:
        """The collection, the next entries of its log and its stamp after `writes`, at one moment.

        The entries stop at `limit`, or with the one that brings their graphs to PAGE_BYTES.
        """

    @abstractmethod
    def put_model(self, model: StoredModel, data: bytes) -> None:
        """Save a model's record and its file, `data`, in place of any of that name."""

    def model_version(self, name: str) -> str | None:
        version = self._field("models", name, "version")
        return version.decode() if version else None

    def model(self, name: str) -> StoredModel | None:
        record = self._field("models", name, "record")
        return json.decode(record, type=StoredModel) if record else None

    def model_data(self, name: str) -> bytes | None:
        """The model's file."""
        return self._field("models", name, "data")

    def models(self, after: str, limit: int) -> list[StoredModel]:
        return [json.decode(r, type=StoredModel) for r in self._records("models", after, limit)]

    @abstractmethod
    def delete_model(self, name: str) -> bool: ...

    @abstractmethod
    def add_job(self, job: Job) -> None:
        """Save a new job, which has not finished."""

    @abstractmethod
    def save_job(
        self,
        job: Job,
        *,
        model: tuple[StoredModel, bytes] | None = None,
        attachment: bytes | None = None,
    ) -> bool:
        """Write the job with what it made, all or nothing; False if it is finished or gone."""

    def job(self, job_id: str) -> Job | None:
        record = self._field("jobs", job_id, "record")
        return json.decode(record, type=Job) if record else None

    def job_attachment(self, job_id: str) -> bytes | None:
        """A result too large for the job's record, such as the pairs of duplicates."""
        return self._field("jobs", job_id, "attachment")

    def jobs(self, after: str, limit: int) -> list[Job]:
        """In the order of their ids, which is that of their creation."""
        return [json.decode(r, type=Job) for r in self._records("jobs", after, limit)]

    @abstractmethod
    def delete_job(self, job_id: str) -> None: ...

    @abstractmethod
    def restore(self, contents: Contents, entries: Iterable[Saved], *, replace: bool) -> None:
        """Add all of `entries`, which are finished jobs, models and pages, or nothing.

        A collection or model that exists already is refused unless `replace`; a job that does
        stays as it is. Deletions are applied to a collection and leave no entry in its log.
        """

    @abstractmethod
    def _field(self, table: Table, name: str, field: str) -> bytes | None:
        """One field of a model or a job."""

    @abstractmethod
    def _records(self, table: Table, after: str, limit: int) -> list[bytes]:
        """A listing, as JSON."""

    def refuse_overwriting(self, contents: Contents) -> None:
        """Raise AlreadyExists if the store has a collection or model that `contents` names."""
        taken = [f"collection {brief(n)}" for n in contents.collections if self.collection(n)]
        taken += [f"model {brief(name)}" for name in contents.models if self.model_version(name)]
        if taken:
            problem = f"it already has the {', '.join(taken[:5])}{' and more' * (len(taken) > 5)}"
            raise AlreadyExists(
                "store", problem, "add --replace to overwrite what the backup names"
            )

    def changes(
        self, name: str, after: int, limit: int, since: Version | None = None
    ) -> LogPage | None:
        """Up to `limit` log entries past the change numbered `after`.

        The page says `restart` unless the collection's history includes the version `since`.
        """
        found = self._read_log(name, after, limit, since.writes if since else 0)
        if found is None:
            return None
        collection, changes, stamp_then = found
        continued = since is not None and since.stamp in (collection.version.stamp, stamp_then)
        return LogPage(collection, changes, not continued)

    def continues(self, known: Collection) -> bool:
        """Whether `known` is the present state of its collection, or one that led to it."""
        page = self.changes(known.name, known.revision, 0, known.version)
        return page is not None and not page.restart

    def require_not_lost(self, read: Collection) -> None:
        """Raise StoreUnavailable if writes that `read` had are lost; deleted ones are not."""
        page = self.changes(read.name, read.revision, 0, read.version)
        if page is None or page.collection.uid != read.uid:
            return
        if page.restart and page.collection.writes - read.writes <= REMEMBERED_WRITES:
            problem = "the store has lost writes to it that this job had read"
            raise StoreUnavailable("collection", problem, "submit the job again")

    def follow(self, name: str, since: Collection | None = None) -> Iterator[LogPage]:
        """The log after the state `since`. Applied in order, it gives the last page's state."""
        known, position = since, since.revision if since else 0
        while True:
            found = self.changes(name, position, _PAGE, known.version if known else None)
            if found is None:
                raise no_collection(name)
            collection, changes, restart = found
            restart |= known is not None and known.horizon < collection.horizon > position
            if restart and position:
                known, position = None, 0
                continue
            yield LogPage(collection, changes, restart)
            if not changes or changes[-1][0] == collection.revision:
                return
            known, position = collection, changes[-1][0]


def listed(page: Callable[[str, int], list[Item]], name: Callable[[Item], str]) -> Iterator[Item]:
    """All the items of a listing such as `Store.jobs`."""
    after = ""
    while items := page(after, _LISTING_PAGE):
        yield from items
        after = name(items[-1])


def no_collection(name: str) -> NotFound:
    cure = "create it with PUT /collections/{name}/graphs, or see GET /collections"
    return NotFound("collection", f"no collection is called {brief(name)}", cure)


def check_format(found: int) -> None:
    if found > FORMAT_VERSION:
        problem = f"its format is version {found}, and this Graphkin reads up to {FORMAT_VERSION}"
        raise CannotStart("store", problem, "upgrade Graphkin")
