"""The jobs that cluster a collection, pick diverse graphs from it, and find its outliers."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from graphkin_kernels import InvalidParameter
from graphkin_kernels.arrays import Array
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import canonical
from graphkin_kernels.representations import empty_map_warnings
from graphkin_kernels.runtime import warn
from graphkin_kernels.search import (
    Clusters,
    Filter,
    Index,
    StringArray,
    find_clusters,
    find_outliers,
    pick_diverse,
)
from graphkin_service.api.schemas.analyses import (
    ClustersRequest,
    DiverseRequest,
    OutliersRequest,
    RepresentedClusterPage,
)
from graphkin_service.api.schemas.edits import GraphPatch
from graphkin_service.engine import Engine
from graphkin_service.errors import TooLarge
from graphkin_service.indexing.indexed import Indexed
from graphkin_service.indexing.remote import AnyIndexed, again_if_outdated
from graphkin_service.indexing.updater import ESTIMATED
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.runner import Outcome
from graphkin_service.services import attachments
from graphkin_service.services.attachments import ids_of
from graphkin_service.services.edits import patch, patch_in_parts
from graphkin_service.services.features import represent
from graphkin_service.services.method_choice import Chosen
from graphkin_service.services.reading import new_reader
from graphkin_service.services.search import choose_for_job, filter_errors
from graphkin_service.storage.records import Job

Analysis = Callable[[AnyIndexed, Progress], Outcome]
"""Its result is a dict, in which `exact` is false if the search may have missed graphs."""

_INDEXING_SHARE, _WRITING_SHARE = 0.3, 0.3  # of the progress shown
_PATCHES_AT_ONCE = 10_000


def submit_analysis(
    engine: Engine,
    kind: str,
    name: str,
    chosen: Chosen,
    analysis: Analysis,
    held_bytes: int = 0,
    write_to: str | None = None,
) -> Job:
    """Start a job that runs `analysis` on the collection's index, once that is up to date."""

    @again_if_outdated
    def work(progress: Progress) -> Outcome:
        indexed = engine.indexes.current(name, chosen.method, _part(progress, 0, _INDEXING_SHARE))
        with filter_errors():
            outcome = analysis(indexed, _part(progress, _INDEXING_SHARE, 1))
        engine.store.require_not_lost(indexed.collection)
        provenance = chosen.provenance(list(indexed.warnings))
        exact = outcome.result.get("exact", True) and ESTIMATED not in provenance["warnings"]
        about = {"collection": name, "revision": indexed.collection.revision}
        return outcome._replace(result={**about, **outcome.result, "exact": exact, **provenance})

    return engine.jobs.submit(kind, work, held_bytes, collection=name, write_to=write_to)


def _in_process(engine: Engine, analysis: Callable[[Indexed, Progress], Outcome]) -> Analysis:
    """For an analysis that needs all the rows at hand: those on Dask's workers are copied here."""

    def on_copy(indexed: AnyIndexed, progress: Progress) -> Outcome:
        if not isinstance(indexed, Indexed):
            indexed = indexed.copied(engine.settings.data_dir)
        return analysis(indexed, progress)

    return on_copy


def _part(progress: Progress, start: float, stop: float) -> Progress:
    return lambda done: progress(start + done * (stop - start))


def submit_clusters(engine: Engine, name: str, request: ClustersRequest) -> Job:
    key = request.write_to

    def analysis(indexed: Indexed, progress: Progress) -> Outcome:
        writing_from = 1 - _WRITING_SHARE * bool(key)
        found = find_clusters(
            indexed.index,
            request.min_similarity,
            where=request.filter,
            exact=request.exact,
            progress=_part(progress, 0, writing_from),
        )
        if key:
            engine.store.require_not_lost(indexed.collection)
            _write_clusters(engine, name, key, found, _part(progress, writing_from, 1))
            _warn_of_other_numbers(indexed.index, key, request.filter)
        sizes = np.diff(found.offsets)
        summary = {
            "min_similarity": request.min_similarity,
            "graphs": len(found.ids),
            "clusters": len(sizes),
            "singletons": int(np.count_nonzero(sizes == 1)),
            "largest": int(sizes.max(initial=0)),
            "exact": found.exact,
        }
        text, offsets = attachments.packed_ids(found.payloads)
        arrays = {"id_text": text, "id_offsets": offsets}
        arrays |= {"cluster_offsets": found.offsets, "similarities": found.similarities}
        return Outcome(summary, attachment=attachments.packed(arrays))

    chosen = choose_for_job(engine, name, request)
    if key:
        _refuse_second_writer(engine, name, key)
    return submit_analysis(
        engine, "clusters", name, chosen, _in_process(engine, analysis), write_to=key
    )


def _refuse_second_writer(engine: Engine, name: str, key: str) -> None:
    """Two jobs that wrote one key at the same time would mix their numbers."""
    for job in engine.jobs.unfinished(""):
        if job.subject == {"collection": name, "write_to": key}:
            problem = f"the job {job.id} has yet to finish writing {brief(key)}"
            raise InvalidParameter("write_to", problem, "wait for it, cancel it or use another key")


def _write_clusters(
    engine: Engine, name: str, key: str, found: Clusters, progress: Progress
) -> None:
    """Wherever this stops, the graphs have numbers of one clustering only, the old or the new."""
    sizes = np.diff(found.offsets)
    numbers = np.repeat(np.arange(len(sizes)), sizes)

    def patches(values: Array, part: slice) -> list[GraphPatch]:
        pairs = zip(ids_of(found.payloads[part]), values[part].tolist(), strict=True)
        return [GraphPatch(id, metadata={key: value}) for id, value in pairs]

    if len(numbers) <= _PATCHES_AT_ONCE:
        with suppress(TooLarge):
            patch(engine, name, patches(numbers, slice(None)), skip_missing=True)
            return
    # It takes several writes, so the old numbers all go before the first new one comes.
    for passes_done, values in enumerate((np.full(len(numbers), None), numbers)):
        for start in range(0, len(numbers), _PATCHES_AT_ONCE):
            part = slice(start, min(start + _PATCHES_AT_ONCE, len(numbers)))
            patch_in_parts(engine, name, patches(values, part))
            progress((passes_done + part.stop / len(numbers)) / 2)


def _warn_of_other_numbers(index: Index, key: str, where: Filter | None) -> None:
    if where:
        with suppress(InvalidParameter):  # no graph has the key
            if others := _count(index, {"$and": [{key: {"ne": None}}, {"$not": where}]}):
                warn(
                    f"{others} graphs outside the filter keep an earlier {brief(key)}, which has "
                    "nothing to do with these clusters; write to another key to keep them apart"
                )


def _count(index: Index, where: Filter | None) -> int:
    return sum(int(np.count_nonzero(rows)) for rows in index.allowed(where))


def clusters(
    engine: Engine, name: str, job_id: str, start: int, limit: int
) -> RepresentedClusterPage:
    """Up to `limit` of the clusters that a job found, from number `start`."""
    arrays = attachments.attached(engine, name, job_id, "clusters")
    offsets = arrays["cluster_offsets"]
    numbers, cursor = attachments.cluster_page(offsets, start, limit)
    page = RepresentedClusterPage(clusters=[], next_cursor=cursor)
    for number in numbers:
        places = np.arange(offsets[number], offsets[number + 1])
        ids = attachments.unpacked_ids(StringArray(arrays["id_text"], arrays["id_offsets"]), places)
        page["clusters"].append(
            {
                "cluster": number,
                "representative": ids[0],
                "size": len(ids),
                "ids": ids,
                "similarities": arrays["similarities"][places].tolist(),
            }
        )
    return page


def submit_diverse(engine: Engine, name: str, request: DiverseRequest) -> Job:
    chosen = choose_for_job(engine, name, request)
    method, reader = chosen.method, new_reader(engine, request.fields)
    if request.away_from is not None:
        reader.extend(request.away_from, "away_from")
    batch, warnings = reader.batch(), reader.warnings()
    request = request.model_copy(update={"away_from": None})  # the job holds the batch instead

    def analysis(indexed: Indexed, progress: Progress) -> Outcome:
        rows: Any = None
        if len(batch):
            batch.check_widths(indexed.collection.widths, "the collection's")
            rows = represent(engine.cache, method, batch)
            warn(*warnings, *method.warnings(batch), *empty_map_warnings(rows))
            warn(*[ESTIMATED] * (not method.is_exact(batch)))
        try:
            picks = pick_diverse(
                indexed.index,
                request.k,
                where=request.filter,
                away_from=rows,
                away_from_ids=list(map(canonical, request.away_from_ids)),
                away_from_where=request.away_from_filter or None,
                graphs=method.with_matched_labels(batch) if len(batch) else None,
                progress=progress,
            )
        except InvalidParameter as error:
            field = error.field.replace("away_from_where", "away_from_filter", 1)
            raise InvalidParameter(field, error.problem, error.cure) from None
        similarities = [None if math.isnan(each) else each for each in picks.similarities.tolist()]
        graphs = _count(indexed.index, request.filter)
        return Outcome(
            {"graphs": graphs, "ids": ids_of(picks.payloads), "similarities": similarities}
        )

    held_bytes = sum(array.nbytes for array in batch.arrays().values())
    return submit_analysis(
        engine, "diverse", name, chosen, _in_process(engine, analysis), held_bytes
    )


def submit_outliers(engine: Engine, name: str, request: OutliersRequest) -> Job:
    def analysis(indexed: Indexed, progress: Progress) -> Outcome:
        found = find_outliers(
            indexed.index,
            request.k,
            neighbours=request.neighbours,
            where=request.filter,
            exact=request.exact,
            progress=progress,
        )
        result = {
            "graphs": _count(indexed.index, request.filter),
            "ids": ids_of(found.payloads),
            "scores": found.scores.tolist(),
            "nearest": ids_of(found.nearest_payloads),
            "nearest_similarities": found.nearest_similarities.tolist(),
            "median_score": found.median_score,
            "exact": found.exact,
        }
        return Outcome(result)

    chosen = choose_for_job(engine, name, request)
    return submit_analysis(engine, "outliers", name, chosen, _in_process(engine, analysis))
