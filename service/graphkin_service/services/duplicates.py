"""The job that finds near-duplicates, and the pages of its result."""

from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, offsets_of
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
from graphkin_service.indexing.remote import AnyIndexed
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.runner import Outcome
from graphkin_service.services import attachments
from graphkin_service.services.analyses import submit_analysis
from graphkin_service.services.identity import identity_of_pairs
from graphkin_service.services.method_choice import Chosen
from graphkin_service.services.search import choose_for_job
from graphkin_service.storage.records import Job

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
        return attachments.unpacked_ids(StringArray(self.id_text, self.id_offsets), members)


def submit(engine: Engine, name: str, request: DuplicatesRequest) -> Job:
    """Start a job that finds the near-duplicates in the collection `name`."""
    chosen = choose_for_job(engine, name, request)
    if request.identical:
        chosen = Chosen(MATCH)

    def analysis(indexed: AnyIndexed, progress: Progress) -> Outcome:
        if request.identical or request.min_similarity is None:
            found = find_identical(indexed.index, where=request.filter, effort=request.effort)
            identical = np.full(len(found.firsts), FOUND, np.uint8)
        else:
            found = find_duplicates(
                indexed.index,
                request.min_similarity,
                where=request.filter,
                exact=request.exact,
                progress=progress,
            )
            identical = identity_of_pairs(engine.store, indexed.collection, found, request.effort)
        result = _result_of(found, identical)
        summary = {
            "min_similarity": request.min_similarity,
            "pairs": len(result.pairs),
            "graphs": len(found.ids),
            "clusters": len(result.cluster_offsets) - 1,
            "exact": found.exact,
        }
        return Outcome(summary, attachment=attachments.packed(result._asdict()))

    return submit_analysis(engine, "duplicates", name, chosen, analysis)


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
    offsets = result.cluster_offsets
    numbers, cursor = attachments.cluster_page(offsets, start, limit)
    page = ClusterPage(clusters=[], next_cursor=cursor)
    for number in numbers:
        members = result.cluster_members[offsets[number] : offsets[number + 1]]
        page["clusters"].append({"cluster": number, "ids": result.ids(members)})
    return page


def _result_of(found: Duplicates, identical: Array) -> _Result:
    return _Result(
        *attachments.packed_ids(found.payloads),
        np.column_stack((found.firsts, found.seconds)).astype(np.int32),
        found.similarities,
        found.clusters.astype(np.int32),
        np.argsort(found.clusters, kind="stable").astype(np.int32),
        offsets_of(np.bincount(found.clusters)),
        identical,
    )


def _result_for(engine: Engine, name: str, job_id: str) -> _Result:
    arrays = attachments.attached(engine, name, job_id, "duplicates")
    unknown = np.broadcast_to(UNDECIDED, len(arrays["pairs"]))  # format version 1 did not say
    return _Result(**{"identical": unknown, **arrays})
