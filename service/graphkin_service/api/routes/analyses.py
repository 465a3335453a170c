from graphkin_service.api.http.routing import EngineDep, new_router
from graphkin_service.api.routes.jobs import job_answer
from graphkin_service.api.routes.paging import Limit, Position
from graphkin_service.api.schemas.analyses import (
    ClustersRequest,
    DiverseRequest,
    OutliersRequest,
    RepresentedClusterPage,
)
from graphkin_service.api.schemas.common import JobAnswer, Name
from graphkin_service.services import analyses

router = new_router("search")


@router.post("/collections/{name}/clusters", status_code=202)
def find_clusters(engine: EngineDep, name: Name, body: ClustersRequest) -> JobAnswer:
    """Group the stored graphs around representatives (Taylor-Butina), as a job."""
    return job_answer(analyses.submit_clusters(engine, name, body))


@router.get("/collections/{name}/clusters/{id}/clusters")
def list_clusters(
    engine: EngineDep, name: Name, id: str, cursor: Position = "", limit: Limit = 100
) -> RepresentedClusterPage:
    """The clusters that the job with this id found, largest first."""
    return analyses.clusters(engine, name, id, int(cursor or 0), limit)


@router.post("/collections/{name}/diverse", status_code=202)
def pick_diverse(engine: EngineDep, name: Name, body: DiverseRequest) -> JobAnswer:
    """Pick stored graphs that are unlike each other (MaxMin), as a job. Its result has `ids`."""
    return job_answer(analyses.submit_diverse(engine, name, body))


@router.post("/collections/{name}/outliers", status_code=202)
def find_outliers(engine: EngineDep, name: Name, body: OutliersRequest) -> JobAnswer:
    """Find the graphs furthest from their nearest neighbours, as a job. Its result has `ids`."""
    return job_answer(analyses.submit_outliers(engine, name, body))
