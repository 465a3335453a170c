from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, cast

from fastapi import Query

from graphkin_service.api.http.routing import EngineDep, new_router
from graphkin_service.api.routes.paging import Cursor, Limit, next_cursor
from graphkin_service.api.schemas.common import JobAnswer, JobPage
from graphkin_service.storage.records import Job

router = new_router("jobs")

Unfinished = Annotated[bool, Query(description="Only those that are queued or running")]
Remove = Annotated[bool, Query(description="Also delete the job and its result, but not its model")]


def job_answer(job: Job) -> JobAnswer:
    """A stored job as the API shows it."""
    keys = ("id", "kind", "subject", "status", "progress", "result", "error")
    created = datetime.fromtimestamp(job.created, UTC).isoformat()
    return cast(JobAnswer, {key: getattr(job, key) for key in keys} | {"created": created})


@router.get("/jobs")
def list_jobs(
    engine: EngineDep, cursor: Cursor = "", limit: Limit = 100, unfinished: Unfinished = False
) -> JobPage:
    """Jobs, oldest first."""
    if unfinished:
        jobs = list(islice(engine.jobs.unfinished(cursor), limit + 1))
    else:
        jobs = engine.jobs.page(cursor, limit + 1)
    return {
        "jobs": list(map(job_answer, jobs[:limit])),
        "next_cursor": next_cursor([job.id for job in jobs], limit),
    }


@router.get("/jobs/{id}")
def get_job(engine: EngineDep, id: str) -> JobAnswer:
    """A job's status and progress, and in the end its result or error."""
    return job_answer(engine.jobs.get(id))


@router.delete("/jobs/{id}")
def cancel_job(engine: EngineDep, id: str, remove: Remove = False) -> JobAnswer:
    """Cancel a job. One that has already finished stays as it is, unless you `remove` it."""
    return job_answer(engine.jobs.cancel(id, remove=remove))
