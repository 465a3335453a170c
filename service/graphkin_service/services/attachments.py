"""The results of jobs on a collection that are too large for a job's record, and their pages."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
from cachetools import LRUCache, cached
from safetensors.numpy import load, save

from graphkin_kernels.arrays import Array
from graphkin_kernels.errors import brief
from graphkin_kernels.search import StringArray
from graphkin_service.engine import Engine
from graphkin_service.errors import NotFound
from graphkin_service.indexing.updater import read_payload
from graphkin_service.storage.base import Store

_FORMAT_VERSION = 2
_IDS_PER_PAGE = 100_000


def packed(arrays: Mapping[str, Array]) -> bytes:
    return save({**arrays, "version": np.array([_FORMAT_VERSION])})


def attached(engine: Engine, name: str, job_id: str, kind: str) -> Mapping[str, Array]:
    """The arrays that a job of this `kind` on the collection `name` has `packed`."""
    job = engine.jobs.get(job_id)
    if job.kind == kind and job.status != "succeeded":
        cure = f"see GET /jobs/{job.id}, and ask again once it has succeeded"
        raise NotFound("id", f"the job has no result, as its status is {job.status}", cure)
    if job.kind != kind or job.result["collection"] != name:
        problem = f"the job did not look for {kind} in {brief(name)}"
        raise NotFound("id", problem, f"start one with POST /collections/{name}/{kind}")
    return _loaded(engine.store, job.id)


@cached(LRUCache(1), lock=threading.Lock())  # a result is read page after page, and never changes
def _loaded(store: Store, job_id: str) -> Mapping[str, Array]:
    if (attachment := store.job_attachment(job_id)) is None:
        raise NotFound("id", "the job's result was removed", "run the job again")
    arrays = load(attachment)
    if arrays.pop("version").item() > _FORMAT_VERSION:
        raise NotFound("id", "the result was written by a later Graphkin", "run the job again")
    return arrays


def ids_of(payloads: Iterable[memoryview]) -> list[Any]:
    """As their owners gave them, which an index's keys are not: those are all text."""
    return [read_payload(payload).id for payload in payloads]


def packed_ids(payloads: Iterable[memoryview]) -> StringArray:
    return StringArray.of(list(map(msgspec.json.encode, ids_of(payloads))))


def unpacked_ids(ids: StringArray, places: Array) -> list[Any]:
    return list(map(msgspec.json.decode, ids.views(places)))


def cluster_page(offsets: Array, start: int, limit: int) -> tuple[range, str | None]:
    """The numbers of up to `limit` clusters, fewer if they are large, and the next cursor."""
    count = len(offsets) - 1
    full = int(offsets.searchsorted(offsets[min(start, count)] + _IDS_PER_PAGE, "right"))
    stop = min(start + limit, full, count)
    return range(start, stop), str(stop) if stop < count else None
