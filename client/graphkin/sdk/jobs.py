"""The calls on jobs."""

import time

from graphkin.sdk.errors import JobFailed
from graphkin.sdk.paths import job_path
from graphkin.sdk.session import Json, Session, call, pass_on_warnings


def job(session: Session, job_id: str) -> Json:
    """A job's `status` and `progress`, and in the end its `result` or `error`."""
    state = call(session, "GET", job_path(job_id))
    pass_on_warnings((state["result"] or {}).get("warnings", ()))
    return state


def cancel(session: Session, job_id: str) -> Json:
    """Cancel a job, unless it has finished."""
    return call(session, "DELETE", job_path(job_id))


def delete_job(session: Session, job_id: str) -> None:
    """Remove a job and its result, cancelling it if need be. A model that it made stays."""
    call(session, "DELETE", job_path(job_id), query={"remove": True}, repeatable=False)


def wait(session: Session, job_id: str, *, timeout: float | None = None) -> Json:
    """A job's result, once it has one. Past `timeout`, raise TimeoutError and leave it running."""
    started, pause = time.monotonic(), 0.02
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with session.progress_bar(total=1.0, bar_format=layout) as bar:
        while (state := job(session, job_id))["status"] in ("queued", "running"):
            bar.n = state["progress"]
            bar.set_description_str(f"{state['kind']} {state['status']}")
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"job {job_id} is still {state['status']}")
            session.sleep(pause)
            pause = min(1.3 * pause, 0.5)
    if state["status"] != "succeeded":
        error = state["error"] or {"code": "cancelled", "detail": f"job {job_id} was cancelled"}
        raise JobFailed(error["detail"], error["code"])
    result: Json = state["result"]
    return result


def start(session: Session, verb: str, path: str, body: Json, *, then_wait: bool) -> Json:
    """The result of a new job, or without waiting the job itself."""
    started = call(session, verb, path, body, repeatable=False)
    return wait(session, started["id"]) if then_wait else started
