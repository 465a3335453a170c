from typing import Annotated, Any

from fastapi import Body, Query, Response

from graphkin_service.api.http.routing import EngineDep, new_router
from graphkin_service.api.routes.jobs import job_answer
from graphkin_service.api.routes.paging import Cursor, Limit, next_cursor
from graphkin_service.api.schemas.common import JobAnswer, Name
from graphkin_service.api.schemas.models import EvaluateRequest, FitRequest, ModelAnswer, ModelPage
from graphkin_service.services import models

router = new_router("models")

_FILE = "application/octet-stream"
_A_FILE: dict[int | str, dict[str, Any]] = {
    200: {"content": {_FILE: {"schema": {"type": "string", "format": "binary"}}}}
}


@router.get("/models")
def list_models(engine: EngineDep, cursor: Cursor = "", limit: Limit = 100) -> ModelPage:
    """Models in the order of their names."""
    found = engine.store.models(cursor, limit + 1)
    return {
        "models": list(map(models.describe, found[:limit])),
        "next_cursor": next_cursor([model.name for model in found], limit),
    }


@router.put("/models/{name}", status_code=202)
def fit_model(engine: EngineDep, name: Name, body: FitRequest) -> JobAnswer:
    """Fit a model as a job. The name keeps its earlier model until the job succeeds."""
    return job_answer(models.fit(engine, name, body))


@router.get("/models/{name}")
def get_model(engine: EngineDep, name: Name) -> ModelAnswer:
    """What a model was fitted on, what was tried and chosen, and how well it did."""
    return models.get(engine, name)


@router.delete("/models/{name}", status_code=204)
def delete_model(engine: EngineDep, name: Name) -> None:
    """Delete a model."""
    models.delete(engine, name)


@router.get("/models/{name}/export", response_class=Response, responses=_A_FILE)
def export_model(
    engine: EngineDep,
    name: Name,
    include_graphs: Annotated[
        bool, Query(description="Export the model even if it must hold training graphs")
    ] = False,
) -> Response:
    """A model as one self-contained file."""
    data = models.export_file(engine, name, include_graphs=include_graphs)
    return Response(data, media_type=_FILE)


@router.put("/models/{name}/import")
def import_model(
    engine: EngineDep, name: Name, body: Annotated[bytes, Body(media_type=_FILE)]
) -> ModelAnswer:
    """Store an exported model under this name, once it has been checked."""
    return models.import_file(engine, name, body)


@router.post("/evaluate", status_code=202)
def evaluate(engine: EngineDep, body: EvaluateRequest) -> JobAnswer:
    """Score a fit by nested cross-validation or on given splits, as a job."""
    return job_answer(models.evaluate(engine, body))
