"""Where things lie in Redis. No key has a lifetime, so no `volatile-*` policy evicts one.

A name is only ever the end of a key, and no key is found by a pattern, so names need no escaping.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import json

from graphkin_service.storage.records import Job, StoredModel
from graphkin_service.storage.redis_connection import Command, Word

STORE = "graphkin:store:"
FORMAT = STORE + "format"
# Sorted sets of names, all with the score 0, for listings.
COLLECTIONS, MODELS, JOBS = STORE + "collections", STORE + "models", STORE + "jobs"

_WORDS_PER_COMMAND = 2000  # Lua's stack takes 8000 values


class CollectionKeys(NamedTuple):
    record: str
    graphs: str
    log: str
    deletions: str
    stamps: str


def collection_keys(name: str, root: str = STORE) -> CollectionKeys:
    return CollectionKeys(*(f"{root}collection-{part}:{name}" for part in CollectionKeys._fields))


def model_key(name: str, root: str = STORE) -> str:
    """A hash of `version`, `record` and `data`."""
    return f"{root}model:{name}"


def job_key(job_id: str, root: str = STORE) -> str:
    """A hash of `finished`, `record` and perhaps `attachment`."""
    return f"{root}job:{job_id}"


def model_fields(model: StoredModel, data: bytes) -> Command:
    return "version", model.version, "record", json.encode(model), "data", data


def job_fields(job: Job, attachment: bytes | None, *, finished: bool) -> Command:
    attached = () if attachment is None else ("attachment", attachment)
    return "finished", "yes" * finished, "record", json.encode(job), *attached


def in_slices(command: str, key: str, words: Sequence[Word]) -> Iterator[Command]:
    for start in range(0, len(words), _WORDS_PER_COMMAND):
        yield command, key, *words[start : start + _WORDS_PER_COMMAND]
