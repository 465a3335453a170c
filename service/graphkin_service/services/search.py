"""The use cases that find neighbours and build indexes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np

from graphkin_kernels import GraphBatch, InvalidParameter, Method, TooExpensive
from graphkin_kernels.graphs import GraphReader, canonical
from graphkin_kernels.representations import empty_map_warnings
from graphkin_kernels.search import MATCH, BoundedNeighbour
from graphkin_kernels.search import Neighbour as Hit
from graphkin_service.api.schemas.common import MethodChoice
from graphkin_service.api.schemas.search import Neighbour, SearchAnswer, SearchRequest
from graphkin_service.engine import Engine
from graphkin_service.indexing.remote import AnyIndexed, again_if_outdated
from graphkin_service.indexing.updater import ESTIMATED, BuildTooLong, read_payload
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.runner import Outcome
from graphkin_service.services.collections import derive_missing_ids
from graphkin_service.services.encoding import check_answer_size
from graphkin_service.services.features import represent
from graphkin_service.services.method_choice import Chosen, choose
from graphkin_service.services.reading import read_graphs
from graphkin_service.storage.base import no_collection
from graphkin_service.storage.records import Job

BYTES_PER_NUMBER = 20  # in an answer's JSON
_NUMBERS_PER_NEIGHBOUR = 4


@again_if_outdated
def search(engine: Engine, request: SearchRequest) -> SearchAnswer:
    """The `k` stored graphs most like each of the request's graphs, or all of them together."""
    reader, batch = read_graphs(engine, request.graphs, request.fields)
    chosen = choose(engine, request)
    chosen.require_fitted(batch)
    name = request.collection or _collection_of_model(engine, request.model)
    indexed = current_index(engine, name, chosen.method)
    collection = indexed.collection
    batch.check_widths(collection.widths, "the collection's")
    most_hits = (1 if request.fuse else len(batch)) * min(request.k, collection.count)
    check_answer_size(engine.settings, most_hits * _NUMBERS_PER_NEIGHBOUR)
    rows = represent(engine.cache, chosen.method, batch)
    warnings = reader.warnings() + chosen.method.warnings(batch) + empty_map_warnings(rows)
    warnings += [*indexed.warnings, *[ESTIMATED] * (not chosen.method.is_exact(batch))]
    own_keys = _own_keys(reader, batch, name) if request.exclude_self else []
    drops_own = request.exclude_self and not request.fuse
    with filter_errors():
        found, exact = indexed.index.search(
            rows,
            request.k + drops_own,
            min_similarity=-np.inf if request.min_similarity is None else request.min_similarity,
            max_distance=request.max_distance,
            where=request.filter,
            exact=request.exact,
            graphs=chosen.method.with_matched_labels(batch),
            fuse=request.fuse,
            exclude=[key for key in own_keys if key is not None] if request.fuse else (),
        )
    if drops_own:
        pairs = zip(found, own_keys, strict=True)
        found = [[hit for hit in hits if hit.id != own][: request.k] for hits, own in pairs]
    payload_bytes = sum(len(hit.payload) for hits in found for hit in hits)
    check_answer_size(engine.settings, payload_bytes // BYTES_PER_NUMBER)
    return {
        "results": [list(map(_neighbour, hits)) for hits in found],
        "exact": exact and ESTIMATED not in warnings,
        "revision": collection.revision,
        **chosen.provenance(warnings),
    }


def build_index(engine: Engine, name: str, request: MethodChoice) -> Job:
    """Start a job that builds and saves an index of the collection `name`."""
    chosen = choose_for_job(engine, name, request)

    @again_if_outdated
    def work(progress: Progress) -> Outcome:
        indexed = engine.indexes.build(name, chosen.method, progress)
        collection, index = indexed.collection, indexed.index
        result = {"collection": name, "revision": collection.revision, "count": len(index)}
        return Outcome(
            {**result, "bytes": index.nbytes, **chosen.provenance(list(indexed.warnings))}
        )

    return engine.jobs.submit("index", work)


def choose_for_job(engine: Engine, name: str, request: MethodChoice) -> Chosen:
    """The method for a job on the collection `name`, once the quick checks have passed."""
    chosen = choose(engine, request)
    chosen.require_fitted(GraphBatch.from_graphs([{"edges": [], "num_nodes": 1}]))
    if engine.store.collection(name) is None:
        raise no_collection(name)
    return chosen


@contextmanager
def filter_errors() -> Iterator[None]:
    """The library calls a filter `where`."""
    try:
        yield
    except InvalidParameter as error:
        field = re.sub(r"^where\b", "filter", error.field)
        raise InvalidParameter(field, error.problem, error.cure) from None


def current_index(engine: Engine, name: str, method: Method) -> AnyIndexed:
    """The collection's index, or an error that says how to build it if that takes too long."""
    try:
        return engine.indexes.current(name, method)
    except BuildTooLong as error:
        cure, seconds = error.cure, engine.settings.max_job_seconds
        if seconds > engine.settings.max_request_seconds:
            job = f"POST /collections/{name}/indexes, which may take {seconds:g} s"
            if method is MATCH:
                job = f'POST /collections/{name}/duplicates and {{"identical": true}}'
            cure = f"build it as a job with {job}, or {cure}"
        raise TooExpensive(error.field, error.problem, cure) from None


def _collection_of_model(engine: Engine, model: str | None) -> str:
    stored = engine.store.model(model) if model else None
    name: str | None = stored.summary["collection"] if stored else None
    if name is None:
        raise InvalidParameter("collection", "missing", "name the collection to search")
    return name


def _own_keys(reader: GraphReader, batch: GraphBatch, name: str) -> list[str | None]:
    """The key that each query has in the collection, or would get if it were upserted."""
    derive_missing_ids(reader.graphs, batch)
    foreign = {at for at, stored in reader.references.items() if stored.collection != name}
    return [None if at in foreign else canonical(g.id) for at, g in enumerate(reader.graphs)]


def _neighbour(hit: Hit | BoundedNeighbour) -> Neighbour:
    stored = read_payload(hit.payload)
    neighbour: Neighbour = {
        "id": stored.id,
        "similarity": hit.similarity,
        "target": stored.target,
        "metadata": stored.metadata,
    }
    if isinstance(hit, BoundedNeighbour):
        neighbour.update(cast(Neighbour, hit.details))
    return neighbour
