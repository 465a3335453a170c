"""The store: graphs, models and jobs. A call that returns has made its write durable."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from graphkin_kernels.errors import InvalidGraph, brief
from graphkin_service.errors import AlreadyExists, CannotStart, NotFound, StoreUnavailable

Item = TypeVar("Item")

FORMAT_VERSION = 1
FINISHED = ("succeeded", "failed", "cancelled")
PAGE_BYTES = 8 * 2**20
REMEMBERED_WRITES = 2**15
"""A collection keeps the stamps of this many earlier versions, each at `writes` modulo this."""

_PAGE = 8192
_LISTING_PAGE = 256
_SPARE_DELETIONS = 1000


class Version(NamedTuple):
    """Names one state of a collection. A revision cannot: lost writes leave their numbers free."""

    writes: int
    stamp: str


def new_stamp() -> str:
    return secrets.token_hex(8)


class Collection(msgspec.Struct, frozen=True):
    name: str
    uid: str
    """Tells this collection from an earlier one of the same name."""
    count: int = 0
    revision: int = 0
    """The number of the latest change."""
    deletions: int = 0
    """How many deletions the log still holds."""
    horizon: int = 0
    """Deletions up to this change are forgotten, so a reader who is behind it must start again."""
    widths: dict[str, int] = {}
    """The width of the node attributes and of the edge attributes, where any graph had them."""
    writes: int = 0
    stamp: str = ""
    """Drawn at random by the latest write. Records of release 0.1.0 have none."""

    @property
    def version(self) -> Version:
        return Version(self.writes, self.stamp or f"{self.uid}r{self.revision}")

    def after_upsert(
        self, graphs: int, replaced: int, revived: int, widths: Mapping[str, int]
    ) -> "Collection":
        """`replaced` of the graphs were there already, and `revived` had a deletion in the log."""
        merged = dict(self.widths) if self.count > replaced else {}
        for kind, width in widths.items():
            if width and merged.setdefault(kind, width) != width:
                raise InvalidGraph(
                    f"graphs[*].{kind}",
                    f"these graphs have {width} attributes and the collection's {merged[kind]}",
                    "keep to one width, or use another collection",
                )
        return msgspec.structs.replace(
            self,
            count=self.count + graphs - replaced,
            revision=self.revision + graphs,
            deletions=self.deletions - revived,
            widths=merged,
            writes=self.writes + 1,
            stamp=new_stamp(),
        )

    def after_delete(self) -> "Collection":
        """If the result has no `deletions`, the store must drop them all from the log."""
        count, revision = self.count - 1, self.revision + 1
        if self.deletions < count + _SPARE_DELETIONS:
            changes = {"deletions": self.deletions + 1}
        else:
            changes = {"deletions": 0, "horizon": revision}
        return msgspec.structs.replace(
            self,
            count=count,
            revision=revision,
            writes=self.writes + 1,
            stamp=new_stamp(),
            **changes,
        )


Change = tuple[int, str, bytes | None]
"""Its number, the graph's key (its canonical id), and its compact JSON or None if deleted."""


class LogPage(NamedTuple):
    collection: Collection
    changes: list[Change]
    restart: bool
    """The reader must first forget all that it has read before."""


class Upserted(NamedTuple):
    collection: Collection
    replaced: int
    """How many of the keys held a different graph."""
    unchanged: list[str]
    """The keys that held the same graph already."""


class StoredModel(msgspec.Struct, frozen=True):
    name: str
    version: str
    summary: dict[str, Any]


class Job(msgspec.Struct, frozen=True):
    id: str
    kind: str
    created: float
    seen: float
    """When its process last gave a sign of life."""
    status: str = "queued"
    progress: float = 0.0
    result: Any = None
    error: dict[str, Any] | None = None
    expires: float | None = None
    """When a finished job may be deleted. Without it, the job stays until it is removed."""


class Graphs(msgspec.Struct, tag=True):
    """A page of a collection's log, as a backup holds it."""

    collection: Collection
    changes: list[Change]
    restart: bool


class SavedModel(msgspec.Struct, tag=True):
    model: StoredModel
    data: bytes


class SavedJob(msgspec.Struct, tag=True):
    job: Job
    attachment: bytes | None


class Contents(msgspec.Struct, tag=True):
    """What a backup holds."""

    collections: dict[str, int] = {}
    """The number of graphs in each."""
    models: list[str] = []
    jobs: int = 0


Saved = Graphs | SavedModel | SavedJob


class KeyTaken(Exception):
    def __init__(self, key: str) -> None:
        self.key = key


class Store(ABC):
    """Safe to call from any thread, and to share between processes.

    A collection is a numbered log with one entry per key: a change replaces the key's earlier
    entry and goes to the end. Calls that name something absent return None or False.
    """

    kind: str

    @abstractmethod
    def ping(self) -> None:
        """Raise StoreUnavailable unless the store answers."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def collection(self, name: str) -> Collection | None: ...

    @abstractmethod
    def collections(self, after: str, limit: int) -> list[Collection]:
        """In the order of their names."""

    @abstractmethod
    def upsert(
        self,
        name: str,
        graphs: Mapping[str, bytes],
        widths: Mapping[str, int],
        *,
        replace: bool = True,
    ) -> Upserted:
        """All or nothing; creates the collection.

        Unless `replace`, raises KeyTaken for the first key that holds a different graph. An equal
        one is no clash, so a write whose answer was lost can be sent again.
        """

    @abstractmethod
    def delete_graph(self, name: str, key: str) -> bool: ...

    @abstractmethod
    def delete_collection(self, name: str) -> bool: ...

    @abstractmethod
    def graphs(self, name: str, keys: Sequence[str]) -> list[bytes | None]: ...

    @abstractmethod
    def _read_log(
        self, name: str, after: int, limit: int, writes: int
    ) -> tuple[Collection, list[Change], str | None] | None:
        """The collection, the next entries of its log and its stamp after `writes`, at one moment.

        The entries stop at `limit`, or with the one that brings their graphs to PAGE_BYTES.
        """

    @abstractmethod
    def put_model(self, model: StoredModel, data: bytes) -> None: ...

    @abstractmethod
    def model_version(self, name: str) -> str | None: ...

    @abstractmethod
    def model(self, name: str) -> StoredModel | None: ...

    @abstractmethod
    def model_data(self, name: str) -> bytes | None: ...

    @abstractmethod
    def models(self, after: str, limit: int) -> list[StoredModel]: ...

    @abstractmethod
    def delete_model(self, name: str) -> bool: ...

    @abstractmethod
    def add_job(self, job: Job) -> None:
        """A new job, which has not finished."""

    @abstractmethod
    def save_job(
        self,
        job: Job,
        *,
        model: tuple[StoredModel, bytes] | None = None,
        attachment: bytes | None = None,
    ) -> bool:
        """Write the job with what it made, all or nothing; False if it is finished or gone."""

    @abstractmethod
    def job(self, job_id: str) -> Job | None: ...

    @abstractmethod
    def job_attachment(self, job_id: str) -> bytes | None: ...

    @abstractmethod
    def jobs(self, after: str, limit: int) -> list[Job]:
        """In the order of their ids, which is that of their creation."""

    @abstractmethod
    def delete_job(self, job_id: str) -> None: ...

    @abstractmethod
    def restore(self, contents: Contents, entries: Iterable[Saved], *, replace: bool) -> None:
        """Add all of `entries`, which are finished jobs, models and pages, or nothing.

        A collection or model that exists already is refused unless `replace`; a job that does
        stays as it is. Deletions are applied to a collection and leave no entry in its log.
        """

    def refuse_overwriting(self, contents: Contents) -> None:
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
        """One page of the log. It says `restart` unless the collection grew out of `since`."""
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
        """For a job to call before it saves what it made of `read`. A deletion since is no loss."""
        page = self.changes(read.name, read.revision, 0, read.version)
        if page is None or page.collection.uid != read.uid:
            return
        if page.restart and page.collection.writes - read.writes <= REMEMBERED_WRITES:
            problem = "the store has lost writes to it that this job had read"
            raise StoreUnavailable("collection", problem, "submit the job again")

    def follow(self, name: str, since: Collection | None = None) -> Iterator[LogPage]:
        """The changes after `since`. Applied in order, they give the last page's collection."""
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

    def snapshot(self, name: str) -> tuple[Collection, dict[str, bytes]]:
        """All of a collection's graphs, as of one revision."""
        graphs: dict[str, bytes] = {}
        for page in self.follow(name):
            if page.restart:
                graphs.clear()
            for _, key, graph in page.changes:
                graphs.pop(key, None)
                if graph is not None:
                    graphs[key] = graph
        return page.collection, graphs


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
