"""What is sent to Dask's workers.

The scheduler imports this module too, and answers nobody meanwhile, so it imports nothing slow.
"""

import asyncio
import copyreg
import io
import logging
import pickle
from collections.abc import Callable, Sequence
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


class Held:
    """A value that stays on a worker. Dask weighs it to place tasks, and to spill to disk."""

    def __init__(self, value: Any, *, shares_memory: bool = False) -> None:
        self.value, self._shares_memory = value, shares_memory

    def __sizeof__(self) -> int:
        return 0 if self._shares_memory else int(self.value.nbytes)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack_held, (pack(self.value),)


def _unpack_held(data: bytes) -> Held:
    return Held(pickle.loads(data))


def _reduce_view(view: memoryview) -> tuple[Any, ...]:
    return memoryview, (bytes(view),)


def pack(value: Any) -> bytes:
    """Dask's own pickling could hand back read-only arrays, for which numba would compile again."""
    pickler = pickle.Pickler(file := io.BytesIO(), protocol=4)
    pickler.dispatch_table = copyreg.dispatch_table | {memoryview: _reduce_view}
    pickler.dump(value)
    return file.getvalue()


def run_task(item: bytes, payload: SharedPayload, **terms: Any) -> bytes:
    """The payload's function of `item`, pickled with the steps it counted and its warnings."""
    return pack(_run(lambda: payload.content(pickle.loads(item)), cancellation_check(), **terms))


def run_on_held(payload: SharedPayload, *held: Held, **terms: Any) -> bytes:
    """As `run_task`, for a function of values that the workers hold."""
    return pack(_run(_call(payload, held), cancellation_check(), **terms))


def hold(payload: SharedPayload, *sources: Held, **terms: Any) -> Held:
    """The payload's function of the `sources`, whose memory it is taken to share."""
    value, _, _ = _run(_call(payload, sources), cancellation_check(), **terms)
    return Held(value, shares_memory=bool(sources))


async def run_at_once(
    payload: SharedPayload, keys: dict[str, list[str]], terms: dict[str, Any], dask_worker: Any
) -> bytes | Exception | None:
    """For `Client.run`: as `run_on_held`, on this worker's `keys`, or None if it lacks any."""
    logging.getLogger("distributed.worker").addFilter(_is_not_about_a_search)
    try:
        held = [dask_worker.data[key] for key in keys[dask_worker.address]]
    except KeyError:
        return None

    def run() -> bytes | Exception:
        from graphkin_kernels import GraphkinError

        try:
            return pack(_run(_call(payload, held), lambda: False, **terms))
        except GraphkinError as error:  # the caller's, so not for the worker's log
            return error

    return await asyncio.to_thread(run)


def _is_not_about_a_search(record: logging.LogRecord) -> bool:
    """Dask would log a line for each."""
    return record.args != (run_at_once.__name__,)


def _call(payload: SharedPayload, held: Sequence[Held]) -> Callable[[], Any]:
    return lambda: payload.content(*(each.value for each in held))


def _run(
    work: Callable[[], Any],
    cancelled: Callable[[], bool],
    sender: str,
    seconds: float,
    memory: float,
) -> tuple[Any, int, list[str]]:
    from graphkin_kernels.runtime import Account, collect_warnings, limits
    from graphkin_service.errors import ClusterUnavailable

    if sender != VERSION:
        problem = f"a worker runs Graphkin {VERSION} and the service {sender}"
        raise ClusterUnavailable("cluster", problem, "install the same version on both")
    with (
        limits(seconds=seconds, memory=memory, cancelled=cancelled),
        Account(work="this work", cure="send fewer or smaller graphs") as account,
        collect_warnings() as warnings,
    ):
        result = work()
    return result, account.steps, warnings
