"""The job that finds near-duplicates, and the pages of its result."""

import threading
from typing import Any, NamedTuple

import msgspec
import numpy as np
from cachetools import LRUCache, cached
from safetensors.numpy import load, save

from graphkin_kernels.arrays import Array, offsets_of
from graphkin_kernels.errors import brief
from graphkin_kernels.search import (
    ABSENT,
    FOUND,
    MATCH,
    UNDECIDED,
    Duplicates,
    StringArray,
    find_duplicates,
    find_identical,
)
from graphkin_service.api.schemas.search import ClusterPage, DuplicatesRequest, PairPage
from graphkin_service.engine import Engine
from graphkin_service.errors import NotFound
from graphkin_service.indexing.updater import ESTIMATED, read_payload
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.runner import Outcome
from graphkin_service.services.identity import identity_of_pairs
from graphkin_service.services.method_choice import Chosen
from graphkin_service.services.search import choose_for_job
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Job

_FORMAT_VERSION = 2
_INDEXING_SHARE = 0.5  # of the progress shown
_IDS_PER_PAGE = 100_000
_IDENTICAL = {FOUND: True, ABSENT: False, UNDECIDED: None}


class _Result(NamedTuple):
    """A job's attachment. A member is a graph that is in a pair; members are in id order."""

    id_text: Array
    id_offsets: Array
    pairs: Array
    similarities: Array
    clusters: Array
    """Each member's."""
    cluster_members: Array
    cluster_offsets: Array
    identical: Array
    """Each pair's outcome."""

    def ids(self, members: Array) -> list[Any]:
        return list(
            map(msgspec.json.decode, StringArray(self.id_text, self.id_offsets).views(members))
        )


def submit(engine: Engine, name: str, request: DuplicatesRequest) -> Job:
    """Start a job that finds the near-duplicates in the collection `name`."""
    chosen = choose_for_job(engine, name, request)
    if request.identical:
        chosen = Chosen(MATCH)

    def work(progress: Progress) -> Outcome:
        indexed = engine.indexes.current(
            name, chosen.method, lambda done: progress(done * _INDEXING_SHARE)
        )
        if request.identical or request.min_similarity is None:
            found = find_identical(indexed.index, effort=request.effort)
            identical = np.full(len(found.firsts), FOUND, np.uint8)
        else:
            found = find_duplicates(
                indexed.index,
                request.min_similarity,
                exact=request.exact,
                progress=lambda done: progress(_INDEXING_SHARE + done * (1 - _INDEXING_SHARE)),
            )
            identical = identity_of_pairs(engine.store, indexed.collection, found, request.effort)
        result = _result_of(found, identical)
        summary = {
            "collection": name,
            "revision": indexed.collection.revision,
            "min_similarity": request.min_similarity,
            "pairs": len(result.pairs),
            "graphs": len(found.ids),
            "clusters": len(result.cluster_offsets) - 1,
            "exact": found.exact and ESTIMATED not in indexed.warnings,
            **chosen.provenance(list(indexed.warnings)),
        }
        arrays = result._asdict() | {"version": np.array([_FORMAT_VERSION])}
        engine.store.require_not_lost(indexed.collection)
        return Outcome(summary, attachment=save(arrays))

    return engine.jobs.submit("duplicates", work)


def pairs(engine: Engine, name: str, job_id: str, start: int, limit: int) -> PairPage:
    """Up to `limit` of the pairs that a job found, from position `start`."""
    result, page = _result_for(engine, name, job_id), slice(start, start + limit)
    firsts, seconds = result.pairs[page].T
    scores, clusters = result.similarities[page].tolist(), result.clusters[firsts].tolist()
    identical = map(_IDENTICAL.get, result.identical[page].tolist())
    columns = zip(result.ids(firsts), result.ids(seconds), scores, clusters, identical, strict=True)
    return {
        "pairs": [
            {"a": a, "b": b, "similarity": score, "cluster": cluster, "identical": same}
            for a, b, score, cluster, same in columns
        ],
        "next_cursor": str(page.stop) if page.stop < len(result.pairs) else None,
    }


def clusters(engine: Engine, name: str, job_id: str, start: int, limit: int) -> ClusterPage:
    """Up to `limit` of the clusters that a job found, from number `start`."""
    result = _result_for(engine, name, job_id)
    offsets, page = result.cluster_offsets, ClusterPage(clusters=[], next_cursor=None)
    for number in range(start, len(offsets) - 1):
        if number == start + limit or offsets[number] - offsets[start] > _IDS_PER_PAGE:
            page["next_cursor"] = str(number)
            break
        members = result.cluster_members[offsets[number] : offsets[number + 1]]
        page["clusters"].append({"cluster": number, "ids": result.ids(members)})
    return page


def _result_of(found: Duplicates, identical: Array) -> _Result:
    return _Result(
        *StringArray.of([msgspec.json.encode(read_payload(each).id) for each in found.payloads]),
        np.column_stack((found.firsts, found.seconds)).astype(np.int32),
        found.similarities,
        found.clusters.astype(np.int32),
        np.argsort(found.clusters, kind="stable").astype(np.int32),
        offsets_of(np.bincount(found.clusters)),
        identical,
    )


def _result_for(engine: Engine, name: str, job_id: str) -> _Result:
    job = engine.jobs.get(job_id)
    if job.kind == "duplicates" and job.status != "succeeded":
        cure = f"see GET /jobs/{job.id}, and ask again once it has succeeded"
        raise NotFound("id", f"the job has no result, as its status is {job.status}", cure)
    if job.kind != "duplicates" or job.result["collection"] != name:
        problem = f"the job did not look for duplicates in {brief(name)}"
        raise NotFound("id", problem, f"start one with POST /collections/{name}/duplicates")
    return _attached(engine.store, job.id)


@cached(LRUCache(1), lock=threading.Lock())  # a result is read page after page, and never changes
def _attached(store: Store, job_id: str) -> _Result:
    if (attachment := store.job_attachment(job_id)) is None:
        raise NotFound("id", "the job's result was removed", "run the job again")
    arrays = load(attachment)
    if arrays.pop("version").item() > _FORMAT_VERSION:
        raise NotFound("id", "the result was written by a later Graphkin", "run the job again")
    arrays.setdefault("identical", np.full(len(arrays["pairs"]), UNDECIDED))  # version 1 has none
    return _Result(**arrays)
