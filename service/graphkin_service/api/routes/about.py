from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from graphkin_service.api.http.inputs import refuse_any_input
from graphkin_service.api.http.routing import EngineDep, new_router
from graphkin_service.api.schemas.about import Health, Info, MethodList
from graphkin_service.observability import metrics
from graphkin_service.services import about

router = new_router("about")
# Probes bypass the lanes, so that they never queue behind work.
probes = APIRouter(tags=["about"], dependencies=[Depends(refuse_any_input)])


@router.get("/methods")
def list_methods() -> MethodList:
    """Each method's parameters, what it reads, and how it treats awkward edges."""
    return about.methods()


@router.get("/info")
def info(engine: EngineDep) -> Info:
    """The version, the kinds of store and cache, and the limits."""
    return about.info(engine)


@probes.get("/healthz")
async def healthz() -> Health:
    """Answers while the process is alive."""
    return {"status": "ok"}


@probes.get("/readyz")
async def readyz(engine: EngineDep) -> Health:
    """Answers 200 while requests can be served, and 503 while the store is unreachable."""
    await run_in_threadpool(engine.store.ping)
    return {"status": "ok"}


@probes.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Latencies, cache hits, queues and index sizes of all workers, for Prometheus."""
    request.app.state.monitor.sample()
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
