"""Restoring into Redis: everything is written aside, then renamed into place in one step."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from msgspec import json

from graphkin_service.errors import StoreUnavailable
from graphkin_service.storage.records import Graphs, Saved, SavedModel
from graphkin_service.storage.redis_connection import Command, RedisConnection, Word
from graphkin_service.storage.redis_layout import (
    COLLECTIONS,
    JOBS,
    MODELS,
    STORE,
    collection_keys,
    in_slices,
    job_fields,
    job_key,
    model_fields,
    model_key,
)
from graphkin_service.storage.redis_scripts import PUBLISH

_STAGED = "graphkin:restore:"
_OWNER, _PLAN = _STAGED + "owner", _STAGED + "plan"


class Staging:
    """One restore at a time: a new one takes over, and clears what a killed one left behind."""

    def __init__(self, redis: RedisConnection) -> None:
        self._redis = redis
        self._token = secrets.token_hex(16)

    def __enter__(self) -> Self:
        # Removing first gets past maxmemory, as leftovers may be what fills the store.
        self._redis.commit([("DEL", _OWNER), ("SET", _OWNER, self._token)])
        self._clear(self._token)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(StoreUnavailable):
            if self._redis.call("GET", _OWNER) in (None, self._token.encode()):
                self._redis.commit([("DEL", _OWNER)], [(("GET", _OWNER), self._token)])
                self._clear("")

    def add(self, entry: Saved) -> None:
        if isinstance(entry, Graphs):
            name = entry.collection.name
            plan = _planning(collection_keys(name, ""), COLLECTIONS, name)
            writes = _page_writes(entry)
        elif isinstance(entry, SavedModel):
            name = entry.model.name
            plan = _planning([model_key(name, "")], MODELS, name)
            writes = [("HSET", model_key(name, _STAGED), *model_fields(entry.model, entry.data))]
        else:
            name = entry.job.id
            plan = _planning([job_key(name, "")], JOBS, name, yields=True)
            fields = job_fields(entry.job, entry.attachment, finished=True)
            writes = [("HSET", job_key(name, _STAGED), *fields)]
        if not self._redis.commit([plan, *writes], [(("GET", _OWNER), self._token)]):
            raise _overtaken()

    def publish(self, *, replace: bool) -> bool:
        """False if something would be overwritten without `replace`."""
        done = self._redis.run(PUBLISH, (_OWNER, _PLAN), self._token, int(replace), _STAGED, STORE)
        if done < 0:
            raise _overtaken()
        return bool(done)

    def _clear(self, owner: str) -> None:
        removals = [("UNLINK", _STAGED.encode() + key) for key in self._redis.call("HKEYS", _PLAN)]
        self._redis.commit([*removals, ("UNLINK", _PLAN)], [(("GET", _OWNER), owner)])


def _planning(keys: Sequence[str], listing: str, name: str, *, yields: bool = False) -> Command:
    """A key that `yields` leaves a live one of its name as it is."""
    step = json.encode({"listing": listing, "name": name, "yields": yields})
    return "HSET", _PLAN, *(word for key in keys for word in (key, step))


def _page_writes(page: Graphs) -> list[Command]:
    keys = collection_keys(page.collection.name, _STAGED)
    graphs: list[Word] = []
    log: list[Word] = []
    deleted = []
    for number, key, graph in page.changes:
        if graph is None:
            deleted.append(key)
        else:
            graphs += key, graph
            log += number, key
    return [
        *([("UNLINK", *keys)] if page.restart else []),
        *in_slices("HSET", keys.graphs, graphs),
        *in_slices("ZADD", keys.log, log),
        *in_slices("HDEL", keys.graphs, deleted),
        *in_slices("ZREM", keys.log, deleted),
        ("SET", keys.record, json.encode(page.collection)),
    ]


def _overtaken() -> StoreUnavailable:
    problem = "another restore started meanwhile, so this one changed nothing"
    return StoreUnavailable("store", problem, "run one at a time")
