"""The jobs that look at a whole collection."""

from graphkin.sdk.jobs import start
from graphkin.sdk.jobs import wait as wait_for
from graphkin.sdk.paths import collection_path
from graphkin.sdk.queries import Method
from graphkin.sdk.session import Json, Session, listing


def duplicates(
    session: Session,
    collection: str,
    min_similarity: float | None = None,
    *,
    identical: bool | None = None,
    method: Method = None,
    model: str | None = None,
    exact: bool | None = None,
    effort: float | None = None,
) -> Json:
    """All `pairs` of stored graphs that are at least this alike, and the `clusters` they form.

    Each pair says whether it is `identical`. With `identical=True` only those are found.
    """
    path = f"{collection_path(collection)}/duplicates"
    body = {"min_similarity": min_similarity, "method": method, "model": model, "exact": exact}
    body |= {"identical": identical, "effort": effort}
    job = start(session, "POST", path, body, then_wait=False)
    found = wait_for(session, job["id"])
    for kind in ("pairs", "clusters"):
        found[kind] = listing(session, kind, f"{path}/{job['id']}")
    return found
