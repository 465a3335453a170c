"""What the store holds and returns. Field and class names are part of the stored format."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from graphkin_kernels.errors import InvalidGraph

FINISHED = ("succeeded", "failed", "cancelled")
SPARE_DELETIONS = 1000
_INTERRUPTED = {
    "code": "interrupted",
    "detail": "job: the service stopped before it finished; submit it again",
}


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
        self, added: int, replaced: int, unchanged: int, revived: int, widths: Mapping[str, int]
    ) -> "Collection":
        """`revived` of the added graphs had a deletion in the log."""
        merged = dict(self.widths) if self.count > replaced + unchanged else {}
        for kind, width in widths.items():
            if width and merged.setdefault(kind, width) != width:
                raise InvalidGraph(
                    f"graphs[*].{kind}",
                    f"these graphs have {width} attributes and the collection's {merged[kind]}",
                    "keep to one width, or use another collection",
                )
        return msgspec.structs.replace(
            self,
            count=self.count + added,
            revision=self.revision + added + replaced,
            deletions=self.deletions - revived,
            widths=merged,
            writes=self.writes + 1,
            stamp=new_stamp(),
        )

    def after_edit(self, replaced: int, deleted: int) -> "Collection":
        """If the result has a new `horizon`, the store must drop all deletions from the log."""
        count, revision = self.count - deleted, self.revision + replaced + deleted
        if not deleted or self.deletions + deleted <= count + SPARE_DELETIONS:
            changes = {"deletions": self.deletions + deleted}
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


class Edit(NamedTuple):
    """Changes to graphs that a collection holds, decided on from what it held."""

    collection: Collection
    """Its state no later than when the graphs were read."""
    replacements: Mapping[str, bytes] = {}
    deletions: Sequence[str] = ()


class Edited(NamedTuple):
    collection: Collection
    changed: int
    """How many graphs were replaced or deleted."""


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
    subject: dict[str, str] = {}
    """The names of the `collection` that it reads and the `model` that it makes, if any."""


def interrupted(job: Job) -> Job:
    return msgspec.structs.replace(job, status="failed", error=_INTERRUPTED)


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
