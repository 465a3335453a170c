"""The deployed store: a Redis with an append-only file, shared by any number of replicas."""

import random
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from msgspec import json

from graphkin_kernels.runtime import checkpoint
from graphkin_service.errors import CannotStart, Overloaded, TooLarge
from graphkin_service.storage import records
from graphkin_service.storage import redis_scripts as scripts
from graphkin_service.storage.base import (
    FORMAT_VERSION,
    PAGE_BYTES,
    REMEMBERED_WRITES,
    KeyTaken,
    Store,
    Table,
    check_format,
)
from graphkin_service.storage.records import (
    FINISHED,
    Change,
    Collection,
    Contents,
    Edit,
    Edited,
    Job,
    Saved,
    StoredModel,
    Upserted,
    new_stamp,
)
from graphkin_service.storage.redis_connection import Command, RedisConnection, Word
from graphkin_service.storage.redis_durability import require_durable
from graphkin_service.storage.redis_layout import (
    COLLECTIONS,
    FORMAT,
    JOBS,
    MODELS,
    collection_keys,
    job_fields,
    job_key,
    model_fields,
    model_key,
)
from graphkin_service.storage.redis_restore import Staging

_EDIT_SECONDS, _LONGEST_PAUSE_SECONDS = 20.0, 0.01
_MOST_DELETIONS = 1_000_000  # more would keep Redis busy past the time that its callers wait

# The set of names, the prefix of their keys and, for a hash, the field with the record.
_LISTINGS = {
    "collections": (COLLECTIONS, collection_keys("").record),
    "models": (MODELS, model_key(""), "record"),
    "jobs": (JOBS, job_key(""), "record"),
}


class RedisStore(Store):
    kind = "redis"

    def __init__(
        self, url: str, seconds: float = 5.0, *, create: bool = True, allow_volatile: bool = False
    ) -> None:
        self._redis = RedisConnection(url, seconds)
        self._redis.run("return 0", ())  # a Redis that forbids scripts fails now, not at a write
        if create:
            require_durable(self._redis, allow_volatile=allow_volatile)
            if self._redis.call("GET", FORMAT) is None:
                self._redis.call("SETNX", FORMAT, FORMAT_VERSION)
        elif not self._redis.call("EXISTS", FORMAT, COLLECTIONS, MODELS, JOBS):
            cure = "name the service's Redis and database number"
            raise CannotStart("--store-url", "there is no store in this Redis", cure)
        # A Redis that came back empty under a running service has data but no format.
        check_format(int(self._redis.call("GET", FORMAT) or FORMAT_VERSION))

    def ping(self) -> None:
        self._redis.call("GET", FORMAT)  # PING fails on a full disk, when reading still works

    def close(self) -> None:
        self._redis.close()

    def collection(self, name: str) -> Collection | None:
        record = self._redis.call("GET", collection_keys(name).record)
        return json.decode(record, type=Collection) if record else None

    def upsert(
        self,
        name: str,
        graphs: Mapping[str, bytes],
        widths: Mapping[str, int],
        *,
        replace: bool = True,
    ) -> Upserted:
        keys_and_graphs: Iterable[Word] = chain.from_iterable(graphs.items())
        outcome, found, *counted = self._redis.run(
            scripts.UPSERT,
            (*collection_keys(name), COLLECTIONS),
            json.encode(Collection(name, uuid.uuid4().hex)),
            json.encode(dict(widths)),
            int(replace),
            new_stamp(),
            REMEMBERED_WRITES,
            *keys_and_graphs,
        )
        if outcome == b"taken":
            raise KeyTaken(found.decode())
        collection = json.decode(found, type=Collection)
        if outcome == b"widths":
            collection.after_upsert(len(graphs), 0, 0, 0, widths)
            raise AssertionError("the script refused widths that fit")
        replaced, unchanged = counted
        return Upserted(collection, replaced, [key.decode() for key in unchanged])

    def edit(self, plan: Callable[[], Edit]) -> Edited:
        if edited := self._try_edit(plan()):
            return edited
        deadline = time.monotonic() + _EDIT_SECONDS
        while time.monotonic() < deadline:
            time.sleep(random.uniform(0, _LONGEST_PAUSE_SECONDS))  # or rivals would keep in step
            checkpoint()
            if edited := self._try_edit(plan()):
                return edited
        problem = "other writers kept changing these graphs, so nothing was changed"
        raise Overloaded("collection", problem, "try again, or change fewer graphs at once")

    def _try_edit(self, edit: Edit) -> Edited | None:
        seen, replacements, deletions = edit
        if not (replacements or deletions):
            return Edited(seen, 0)
        if len(deletions) > _MOST_DELETIONS:
            problem = f"{len(deletions)} graphs match, and Redis deletes {_MOST_DELETIONS} at once"
            raise TooLarge("filter", problem, "delete them in parts, with narrower filters")
        keys_and_graphs: Iterable[Word] = chain.from_iterable(replacements.items())
        record = self._redis.run(
            scripts.EDIT,
            collection_keys(seen.name),
            seen.revision,
            *seen.version,
            new_stamp(),
            REMEMBERED_WRITES,
            records.SPARE_DELETIONS,
            len(deletions),
            *deletions,
            *keys_and_graphs,
        )
        changed = len(replacements) + len(deletions)
        return Edited(json.decode(record, type=Collection), changed) if record else None

    def delete_collection(self, name: str) -> bool:
        keys = collection_keys(name)
        writes = [("UNLINK", *keys), ("ZREM", COLLECTIONS, name)]
        return self._redis.commit(writes, [(("EXISTS", keys.record), 1)])

    def graphs(self, name: str, keys: Sequence[str]) -> list[bytes | None]:
        return list(self._redis.call("HMGET", collection_keys(name).graphs, *keys)) if keys else []

    def _read_log(
        self, name: str, after: int, limit: int, writes: int
    ) -> tuple[Collection, list[Change], str | None] | None:
        place = writes % REMEMBERED_WRITES
        found = self._redis.run(
            scripts.CHANGES, collection_keys(name), after, limit, PAGE_BYTES, place
        )
        if not found:
            return None
        record, log, graphs, stamp = found
        changes = zip(map(int, log[1::2]), map(bytes.decode, log[::2]), graphs, strict=False)
        return json.decode(record, type=Collection), list(changes), stamp and stamp.decode()

    def put_model(self, model: StoredModel, data: bytes) -> None:
        self._redis.commit(_putting(model, data))

    def delete_model(self, name: str) -> bool:
        writes = [("UNLINK", model_key(name)), ("ZREM", MODELS, name)]
        return self._redis.commit(writes, [(("EXISTS", model_key(name)), 1)])

    def add_job(self, job: Job) -> None:
        fields = job_fields(job, None, finished=False)
        self._redis.commit([("HSET", job_key(job.id), *fields), ("ZADD", JOBS, 0, job.id)])

    def save_job(
        self,
        job: Job,
        *,
        model: tuple[StoredModel, bytes] | None = None,
        attachment: bytes | None = None,
    ) -> bool:
        key = job_key(job.id)
        writes: list[Command] = []
        if job.status != "succeeded":
            # Removing first gets past maxmemory, so that a full store can still renew and end jobs.
            writes.append(("HDEL", key, "record"))
        fields = job_fields(job, attachment, finished=job.status in FINISHED)
        writes += [("HSET", key, *fields), *(_putting(*model) if model else [])]
        return self._redis.commit(writes, [(("EXISTS", key), 1), (("HGET", key, "finished"), "")])

    def delete_job(self, job_id: str) -> None:
        self._redis.commit([("UNLINK", job_key(job_id)), ("ZREM", JOBS, job_id)])

    def restore(self, contents: Contents, entries: Iterable[Saved], *, replace: bool) -> None:
        if not replace:
            self.refuse_overwriting(contents)
        with Staging(self._redis) as staging:
            for entry in entries:
                staging.add(entry)
            while not staging.publish(replace=replace):
                self.refuse_overwriting(contents)

    def _field(self, table: Table, name: str, field: str) -> bytes | None:
        key = model_key(name) if table == "models" else job_key(name)
        value: bytes | None = self._redis.call("HGET", key, field)
        return value

    def _records(self, table: Table, after: str, limit: int) -> list[bytes]:
        names, *where = _LISTINGS[table]
        return list(self._redis.run(scripts.PAGE, [names], after, limit, *where))


def _putting(model: StoredModel, data: bytes) -> list[Command]:
    fields = model_fields(model, data)
    return [("HSET", model_key(model.name), *fields), ("ZADD", MODELS, 0, model.name)]
