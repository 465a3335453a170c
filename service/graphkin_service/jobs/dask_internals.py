"""All that we use of Dask beyond its public interface. pyproject.toml bounds the version."""

from collections.abc import Callable
from typing import Any


def cancellation_check() -> Callable[[], bool]:
    """Within a task: a function that says whether it was cancelled. Dask stops no running task."""
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled"


def workers_of(client: Any, seconds: float) -> Any:
    """`scheduler_info()["workers"]`, but raising OSError if no answer comes within `seconds`."""
    return client.sync(client.scheduler.identity, callback_timeout=seconds)["workers"]
