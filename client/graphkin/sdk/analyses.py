"""The jobs that look at a whole collection."""

from collections.abc import Iterable
from typing import Any

from graphkin.sdk.answers import Method
from graphkin.sdk.chunks import Encoder, Fields, Graph, fields_for
from graphkin.sdk.filters import Filter
from graphkin.sdk.jobs import start
from graphkin.sdk.jobs import wait as wait_for
from graphkin.sdk.paths import collection_path, job_path
from graphkin.sdk.session import Json, Session, listing


def duplicates(
    session: Session,
    collection: str,
    min_similarity: float | None = None,
    *,
    identical: bool | None = None,
    method: Method = None,
    model: str | None = None,
    filter: Filter = None,
    exact: bool | None = None,
    effort: float | None = None,
) -> Json:
    """All `pairs` of stored graphs that are at least this alike, and the `clusters` they form.

    Each pair says whether it is `identical`. With `identical=True` only those are found.
    """
    path = f"{collection_path(collection)}/duplicates"
    body = {"min_similarity": min_similarity, "method": method, "model": model, "exact": exact}
    body |= {"identical": identical, "effort": effort, "filter": filter}
    job = start(session, "POST", path, body, then_wait=False)
    found = wait_for(session, job["id"])
    for kind in ("pairs", "clusters"):
        found[kind] = listing(session, kind, f"{path}/{job['id']}")
    return found


def clusters(
    session: Session,
    collection: str,
    min_similarity: float | None = None,
    *,
    method: Method = None,
    model: str | None = None,
    filter: Filter = None,
    exact: bool | None = None,
    write_to: str | None = None,
    wait: bool = True,
) -> Json:
    """The Taylor-Butina `clusters`, largest first, each with its `representative` and `ids`.

    Args:
        min_similarity: The least score of a graph with its cluster's representative; 0.5 if None.
        filter: Cluster only the graphs that match.
        exact: Never search approximately, whatever that costs.
        write_to: A metadata key, in which to store the number of each graph's cluster.
        wait: If false, return the job at once. `job_clusters` fetches its clusters later.
    """
    body = {"min_similarity": min_similarity, "method": method, "model": model, "filter": filter}
    body |= {"exact": exact, "write_to": write_to}
    job = start(session, "POST", f"{collection_path(collection)}/clusters", body, then_wait=False)
    if not wait:
        return job
    return wait_for(session, job["id"]) | {"clusters": job_clusters(session, collection, job["id"])}


def job_clusters(session: Session, collection: str, job_id: str) -> list[Json]:
    """The clusters that a finished `clusters` job found."""
    path = job_path(job_id).replace("/jobs", f"{collection_path(collection)}/clusters", 1)
    return listing(session, "clusters", path)


def diverse(
    session: Session,
    collection: str,
    k: int = 10,
    *,
    method: Method = None,
    model: str | None = None,
    filter: Filter = None,
    away_from: Iterable[Graph] | None = None,
    away_from_ids: Iterable[Any] | None = None,
    away_from_filter: Filter = None,
    fields: Fields = None,
    wait: bool = True,
) -> Json:
    """The `ids` of `k` stored graphs that are unlike each other, in the order of MaxMin picking.

    Args:
        filter: Pick only among the graphs that match.
        away_from: Graphs that you have already, which count as earlier picks.
        away_from_ids: The same for graphs of this collection, by their ids.
        away_from_filter: The same, by a filter.
        wait: If false, return the job at once.
    """
    encoder = Encoder(fields)
    owned = [] if away_from is None else list(encoder.many(away_from, "away_from"))
    encoder.refuse_unused_fields()
    if away_from_ids is not None:
        is_one = isinstance(away_from_ids, str) or not isinstance(away_from_ids, Iterable)
        away_from_ids = [away_from_ids] if is_one else list(away_from_ids)
    body: Json = {"k": k, "method": method, "model": model, "filter": filter}
    body |= {"away_from_ids": away_from_ids, "away_from_filter": away_from_filter}
    body |= {"away_from": [graph.as_json() for graph in owned], "fields": fields_for(owned, fields)}
    return start(session, "POST", f"{collection_path(collection)}/diverse", body, then_wait=wait)


def outliers(
    session: Session,
    collection: str,
    k: int = 10,
    *,
    neighbours: int | None = None,
    method: Method = None,
    model: str | None = None,
    filter: Filter = None,
    exact: bool | None = None,
    wait: bool = True,
) -> Json:
    """The `ids` and `scores` of the `k` stored graphs furthest from their nearest neighbours.

    Args:
        neighbours: A score is 1 minus the mean similarity to this many, by default 5.
        filter: Consider only the graphs that match, as neighbours too.
        exact: Never search approximately, whatever that costs.
        wait: If false, return the job at once.
    """
    body = {"k": k, "neighbours": neighbours, "method": method, "model": model}
    body |= {"filter": filter, "exact": exact}
    return start(session, "POST", f"{collection_path(collection)}/outliers", body, then_wait=wait)
