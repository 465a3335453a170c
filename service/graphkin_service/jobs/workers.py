"""Values that Dask's workers make and hold, and work on them where they are.

A value is the result of a task, so Dask places it, makes it again when its worker dies, and frees
it once no future refers to it.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from threading import Lock
from typing import Any, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from graphkin_service.errors import ClusterUnavailable, Outdated
from graphkin_service.jobs.cluster import (
    REQUEST_WAIT_SECONDS,
    arrives,
    connect,
    dask_errors,
    task_terms,
    unpacked,
)
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.tasks import SharedPayload, hold, pack, run_at_once, run_on_held

Result = TypeVar("Result")
Held = Any
"""The Dask future of a value that has `nbytes`."""

_POLL_SECONDS, _CHECK_SECONDS = 0.05, 0.25
_ATTEMPTS = 3
_FEWEST_IN_FLIGHT = 4


class Workers:
    """Connects when first used, and stays so: Dask frees the values of a client that goes."""

    def __init__(self, address: str, wait_seconds: float) -> None:
        self._address, self._wait_seconds = address, wait_seconds
        self._lock, self._closing = Lock(), ExitStack()
        self._portal: BlockingPortal | None = None
        self._client: Any = None

    def close(self) -> None:
        with self._closing, suppress(OSError):
            if self._client:
                self._client.close(timeout=REQUEST_WAIT_SECONDS)

    def hold(self, make: Callable[..., Any], *sources: Held, key: str | None = None) -> Held:
        """Start to make a value from those of `sources`. Clients that give one `key` share it."""
        payload = SharedPayload(pack(make))
        with dask_errors():
            return self._connected().submit(
                hold, payload, *sources, key=key, pure=False, **task_terms()
            )

    def wait(self, values: Sequence[Held], progress: Progress) -> dict[str, list[str]]:
        """Once all the values are made, their keys by the address of a worker that has them."""
        client = self._connected()

        async def placed() -> dict[str, list[str]]:
            if failed := [value for value in values if value.status == "error"]:
                await client.retry(failed)
            while True:
                holders = await client.who_has(values)
                progress(sum(map(bool, holders.values())) / max(len(holders), 1))
                if all(holders.values()):
                    break
                for value in values:
                    if value.status == "error":
                        raise await value.exception()
                if any_lost(values):
                    raise Outdated("cluster", "its scheduler was restarted", "try again")
                await asyncio.sleep(_POLL_SECONDS)
            keys = defaultdict(list)
            for key, addresses in holders.items():
                keys[min(addresses)].append(key)
            return dict(keys)

        return self._result(placed, values)

    def each(self, work: Callable[..., Result], values: Sequence[Held]) -> list[Result]:
        """`work(*some)` on each worker that holds some of the values, so that each is used once.

        This passes Dask's queues by, where a search would wait behind the folds of a fit.
        """
        for _ in range(_ATTEMPTS):
            if (results := self._run(work, self.wait(values, lambda done: None))) is not None:
                return results
        problem = f"a worker was lost during each of {_ATTEMPTS} attempts"
        raise ClusterUnavailable("cluster", problem, "check the workers' logs and --memory-limit")

    def everywhere(self, work: Callable[[], Result]) -> list[Result]:
        """`work()` on every worker, once there is one."""
        client = self._connected()

        async def addresses() -> list[str]:
            while not (threads := await client.nthreads()):
                await asyncio.sleep(_POLL_SECONDS)
            return list(threads)

        results = self._run(work, {address: [] for address in self._result(addresses)})
        if results is None:
            raise Outdated("cluster", "a worker was lost", "try again")
        return results

    def map(
        self, work: Callable[..., Result], groups: Iterable[Sequence[Held]]
    ) -> Iterator[Result]:
        """`work(*group)` for each group, as tasks, for which Dask brings the values together."""
        client, payload = self._connected(), SharedPayload(pack(work))
        submit = partial(client.submit, run_on_held, payload, pure=False, **task_terms())
        tasks = (submit(*group) for group in groups)
        # Workers keep their copies of the values for as long as a submitted task needs them.
        most = _FEWEST_IN_FLIGHT + 2 * sum(self._result(client.nthreads).values())
        in_flight = deque(islice(tasks, most))
        while in_flight:
            task = in_flight.popleft()
            in_flight.extend(islice(tasks, 1))
            yield unpacked(self._result(task.result, [task]))

    def _run(self, work: Callable[..., Result], keys: dict[str, list[str]]) -> list[Result] | None:
        """None if a worker has died, or no longer has its keys."""
        client, arguments = self._connected(), (SharedPayload(pack(work)), keys, task_terms())

        async def run() -> list[Any]:
            call = client.run(run_at_once, *arguments, workers=list(keys), on_error="return")
            running = asyncio.ensure_future(call)
            try:
                while running not in (await asyncio.wait([running], timeout=_CHECK_SECONDS))[0]:
                    # The scheduler would try for half a minute to reach a worker that has died.
                    if not keys.keys() <= (await client.nthreads()).keys():
                        return [None]
                return list(running.result().values())
            finally:
                running.cancel()

        answers = self._result(run)
        if any(answer is None or isinstance(answer, OSError) for answer in answers):
            return None
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return list(map(unpacked, answers))

    def _result(self, call: Callable[[], Awaitable[Result]], tasks: Sequence[Held] = ()) -> Result:
        """The result of a call on the client's loop, which may be waiting for these `tasks`."""
        assert self._portal
        result = self._portal.start_task_soon(call)
        try:
            with dask_errors():
                if arrives(result, {task.key for task in tasks}, self._client, self._wait_seconds):
                    return result.result()
        finally:
            result.cancel()
        problem = "a worker has paused, short of memory"
        raise ClusterUnavailable("cluster", problem, "add workers, or raise their --memory-limit")

    def _connected(self) -> Any:
        with dask_errors():
            if not self._lock.acquire(timeout=REQUEST_WAIT_SECONDS):
                raise TimeoutError
            try:
                self._portal = self._portal or self._closing.enter_context(start_blocking_portal())
                if self._client is None or self._client.status in ("closing", "closed"):
                    self._client = connect(self._address, self._portal, REQUEST_WAIT_SECONDS)
                return self._client
            finally:
                self._lock.release()


def any_lost(values: Iterable[Held]) -> bool:
    """Dask gives up the values of a client that has lost its connection to the scheduler."""
    return any(value.cancelled() for value in values)
