from graphkin_service.api.http.routing import QUERY, EngineDep, new_router
from graphkin_service.api.routes.jobs import job_answer
from graphkin_service.api.routes.paging import Limit, Position
from graphkin_service.api.schemas.common import JobAnswer, Name
from graphkin_service.api.schemas.matches import MatchAnswer, MatchRequest
from graphkin_service.api.schemas.search import (
    ClusterPage,
    DuplicatesRequest,
    IndexRequest,
    PairPage,
    SearchAnswer,
    SearchRequest,
)
from graphkin_service.services import duplicates, matches
from graphkin_service.services import search as queries

router = new_router("search")


def search(engine: EngineDep, body: SearchRequest) -> SearchAnswer:
    """The stored graphs most like each query, best first; ties are broken by id."""
    return queries.search(engine, body)


@router.post("/match", openapi_extra=QUERY)
def match(engine: EngineDep, body: MatchRequest) -> MatchAnswer:
    """The graphs that contain a pattern or are identical to it, and the nodes that match."""
    return matches.match(engine, body)


@router.post("/collections/{name}/indexes", status_code=202)
def build_index(engine: EngineDep, name: Name, body: IndexRequest) -> JobAnswer:
    """Build and save an index as a job, so that the first search need not wait for it."""
    return job_answer(queries.build_index(engine, name, body))


@router.post("/collections/{name}/duplicates", status_code=202)
def find_duplicates(engine: EngineDep, name: Name, body: DuplicatesRequest) -> JobAnswer:
    """Find all pairs of stored graphs that are at least this alike, or identical, as a job."""
    return job_answer(duplicates.submit(engine, name, body))


@router.get("/collections/{name}/duplicates/{id}/pairs")
def list_duplicate_pairs(
    engine: EngineDep, name: Name, id: str, cursor: Position = "", limit: Limit = 100
) -> PairPage:
    """The pairs that the job with this id found, most alike first."""
    return duplicates.pairs(engine, name, id, int(cursor or 0), limit)


@router.get("/collections/{name}/duplicates/{id}/clusters")
def list_duplicate_clusters(
    engine: EngineDep, name: Name, id: str, cursor: Position = "", limit: Limit = 100
) -> ClusterPage:
    """The groups of graphs that the job's pairs join, largest first."""
    return duplicates.clusters(engine, name, id, int(cursor or 0), limit)
