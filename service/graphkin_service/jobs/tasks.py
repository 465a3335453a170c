"""What is sent to Dask's workers.

The scheduler imports this module too, and answers nobody meanwhile, so it imports nothing slow.
"""

import pickle
from functools import cached_property
from importlib.metadata import version
from typing import Any

from graphkin_service.jobs.dask_internals import cancellation_check

VERSION = version("graphkin")


class SharedPayload:
    """Opened once on each worker, so that the tasks there share what their function keeps."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedPayload, (self._data,)

    @cached_property
    def content(self) -> Any:
        return pickle.loads(self._data)


def pack(value: Any) -> bytes:
    """Dask's own pickling could hand back read-only arrays, for which numba would compile again."""
    return pickle.dumps(value, protocol=4)


def run_task(
    item: bytes, payload: SharedPayload, sender: str, seconds: float, memory: float
) -> bytes:
    """The payload's function of `item`, pickled with the steps it counted and its warnings."""
    from graphkin_kernels.runtime import Account, collect_warnings, limits
    from graphkin_service.errors import ClusterUnavailable

    if sender != VERSION:
        problem = f"a worker runs Graphkin {VERSION} and the service {sender}"
        raise ClusterUnavailable("cluster", problem, "install the same version on both")
    with (
        limits(seconds=seconds, memory=memory, cancelled=cancellation_check()),
        Account(work="this work", cure="send fewer or smaller graphs") as account,
        collect_warnings() as warnings,
    ):
        result = payload.content(pickle.loads(item))
    return pack((result, account.steps, warnings))
