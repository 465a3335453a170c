from graphkin_service.api.http.routing import QUERY, EngineDep, new_router
from graphkin_service.api.schemas.explain import ExplainAnswer, ExplainRequest
from graphkin_service.services import explain as use_case

router = new_router("compute")


@router.post("/explain", openapi_extra=QUERY)
def explain(engine: EngineDep, body: ExplainRequest) -> ExplainAnswer:
    """The matching of nodes behind a score, and the shared substructures that add up to it."""
    return use_case.explain(engine, body)
