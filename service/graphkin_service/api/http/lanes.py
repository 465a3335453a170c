"""Where a request's work runs, so that nothing small waits behind anything large.

    quick   on the event loop: only the pairs that `api.quick_pairs` accepts
    light   many threads: short queries, and those that wait for the store or the cache
    write   a few threads: small changes, and starting jobs
    heavy   a thread for each core: everything else

A request is given its lane by its route and the size of its body. The kernels estimate work before
they start it, so a light query that proves costly pauses there until it has a heavy permit.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from threading import Lock
from time import perf_counter, sleep
from typing import Any, TypeVar, cast

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from graphkin_kernels import Cancelled
from graphkin_kernels.runtime import THREADS, Budget, Remote, checkpoint, set_budget
from graphkin_service.api.http.memory_limiter import MemoryLimiter
from graphkin_service.api.http.middleware import RequestContext
from graphkin_service.errors import Overloaded, TimedOut
from graphkin_service.settings import Settings

Result = TypeVar("Result")

_LIGHT_BODY_BYTES, _LIGHT_SECONDS, _LIGHT_MEMORY = 2**18, 0.05, 1e8
_LIGHT_PATIENCE_SECONDS = 2.0  # for work that no estimate covers, such as awaiting an index
_SHORTEST_STRETCH_SECONDS, _PAUSE_SECONDS = 0.0005, 0.001
_QUICK_STRETCH_SECONDS, _QUICK_PER_TURN = 0.004, 4
_STOPPING_SECONDS = 0.5  # for a query to reach a checkpoint, before it is answered regardless
_AGAIN = "send the request again shortly"


class Lane:
    """Permits to run on a thread, and a bounded queue for them. Used only on the event loop."""

    def __init__(self, name: str, permits: int, places: int) -> None:
        self.name, self.running, self.waiting = name, 0, 0
        self._permits, self._places = asyncio.Semaphore(permits), places

    def require_place(self) -> None:
        """Raise `Overloaded` if the queue is full."""
        if self.waiting >= self._places:
            raise Overloaded("service", f"{self.waiting} {self.name} requests are waiting", _AGAIN)

    async def acquire(self) -> None:
        self.require_place()
        self.waiting += 1
        try:
            await self._permits.acquire()
        finally:
            self.waiting -= 1
        self.running += 1

    def release(self) -> None:
        self.running -= 1
        self._permits.release()


class QuickTurns:
    """The quick lane's queue. Without one, the event loop would work through a whole burst of
    queries before it next read from any socket, and would never refuse one."""

    def __init__(self, places: int) -> None:
        self._places, self.waiting, self.busy, self._spent = places, 0, False, 0.0
        self._queue = asyncio.Semaphore(_QUICK_PER_TURN)

    async def wait(self) -> None:
        """Return when one more query may run on the event loop."""
        if not self.waiting and self._spent < _QUICK_STRETCH_SECONDS:
            return
        if self.waiting >= self._places:
            raise Overloaded("service", f"{self.waiting} quick requests are waiting", _AGAIN)
        self.waiting += 1
        try:
            async with self._queue:  # first come, first served, and a few for each turn of the loop
                await asyncio.sleep(0)
        finally:
            self.waiting -= 1

    def spend(self, seconds: float) -> None:
        """Count a query's time against this turn of the event loop."""
        if not self._spent:
            asyncio.get_running_loop().call_soon(self._start_turn)
        self._spent += seconds

    def _start_turn(self) -> None:
        self._spent = 0.0


class Lanes:
    """The lanes of one process, their threads, and the memory that their requests may hold."""

    def __init__(self, settings: Settings, cluster: Remote | None = None) -> None:
        many, few = settings.max_queued_requests, settings.max_queued_heavy_requests
        permits = {"light": 8 + THREADS, "write": 4, "heavy": THREADS}
        self.quick = QuickTurns(many)
        self.threaded = self.light, self.write, self.heavy = [
            Lane(name, count, few if name == "heavy" else many) for name, count in permits.items()
        ]
        # A query that pauses for a heavy permit keeps its thread.
        self.pool = ThreadPoolExecutor(sum(permits.values()) + few, "graphkin-request")
        self.memory = MemoryLimiter(max(settings.max_queued_bytes, settings.max_body_bytes))
        self.budget = Budget(
            settings.max_request_seconds, settings.max_memory_bytes, settings.max_nodes
        )
        self.settings, self.cluster, self._resumed_at = settings, cluster, 0.0

    def expect(self, body_size: int) -> None:
        """Refuse a large body before it is sent, if it would only be refused afterwards."""
        if body_size > _LIGHT_BODY_BYTES:
            self.heavy.require_place()

    def give_way(self) -> None:
        """Pause heavy work for quick queries that are under way or waiting.

        One lets go of the GIL in every kernel, and would otherwise queue for it each time.
        """
        wanted = self.quick.busy or self.quick.waiting
        if wanted and perf_counter() - self._resumed_at > _SHORTEST_STRETCH_SECONDS:
            sleep(_PAUSE_SECONDS)
            self._resumed_at = perf_counter()

    def close(self) -> None:
        """Waits for no thread: the callers have been answered, and jobs are yet to be recorded."""
        self.pool.shutdown(wait=False, cancel_futures=True)


class Execution:
    """One request's permit and deadline, from when its body is in until `close`."""

    _lane: Lane | None = None  # whose permit it holds
    _thread: asyncio.Future[Any] | None = None
    _caller_gone: asyncio.Future[None] | None = None
    _promotion: Future[None] | None = None
    _stopped = False

    def __init__(
        self, lanes: Lanes, context: RequestContext, receive: Receive, size: int, *, writes: bool
    ) -> None:
        self._lanes, self._context, self._receive, self._writes = lanes, context, receive, writes
        self.body_size, self._began = size, perf_counter()

    async def on_loop(self, work: Callable[[], Result]) -> Result:
        """The result of `work`, which must be brief and never wait, run on the event loop."""
        turns, context = self._lanes.quick, self._context
        await turns.wait()
        start, turns.busy = perf_counter(), True
        context.lane, context.queued = "quick", start - self._began
        try:
            return copy_context().run(_with_budget, self._lanes.budget, work)
        finally:
            context.worked, turns.busy = perf_counter() - start, False
            turns.spend(context.worked)

    async def on_thread(self, work: Callable[[], Result]) -> Result:
        """The result of `work`, run on a thread once the request has a permit.

        Raises `Overloaded` if it gets none, `TimedOut`, or `ClientDisconnect`.
        """
        lanes = self._lanes
        if self._caller_gone is None:
            self._caller_gone = asyncio.ensure_future(_until_gone(self._receive))
            self._loop, self._promoting = asyncio.get_running_loop(), Lock()
            small = lanes.write if self._writes else lanes.light
            await self._enter(small if self.body_size <= _LIGHT_BODY_BYTES else lanes.heavy)
        budget = replace(
            lanes.budget, remote=lanes.cluster, cancelled=lambda: self._stopped, admit=self._admit
        )
        self._started, queued = perf_counter(), self._context.queued
        self._thread = self._loop.run_in_executor(
            lanes.pool, copy_context().run, _with_budget, budget, work
        )
        try:
            await self._wait_for(self._thread)
            if not self._thread.done():
                self._stopped = True  # but a write that has begun may land, so it is awaited
                patience = None if self._writes else _STOPPING_SECONDS
                await asyncio.wait([self._thread], timeout=patience)
            if self._caller_gone.done():
                raise ClientDisconnect
            if not self._thread.done():
                raise Cancelled
            return cast(Result, self._thread.result())
        except Cancelled:
            problem = f"it was not done within the limit of {lanes.settings.max_wait_seconds:g} s"
            cure = "send less at a time, or use a cheaper method"
            raise TimedOut("body", problem, cure) from None
        finally:
            paused = self._context.queued - queued
            self._context.worked += perf_counter() - self._started - paused

    def close(self) -> None:
        """Stop the work. It keeps its permit for as long as it holds its thread."""
        self._stopped = True
        if self._caller_gone:
            self._caller_gone.cancel()
            if self._thread and not self._thread.done():
                self._thread.add_done_callback(lambda _: self._release())
            else:
                self._release()

    def _release(self) -> None:
        if self._thread and not self._thread.cancelled():
            self._thread.exception()  # or asyncio would log that nobody saw it
        # Their errors' tracebacks refer to this object, and such a cycle would keep the body.
        self._thread = self._promotion = None
        self._leave_lane()

    def _leave_lane(self) -> None:
        if self._lane:
            self._lane.release()
            self._lane = None

    async def _enter(self, lane: Lane) -> None:
        """Give up the permit that is held, if any, and wait for one of `lane`."""

        async def acquire() -> None:
            await lane.acquire()
            self._lane = lane

        self._leave_lane()
        self._context.lane, start = lane.name, perf_counter()
        if lane is self._lanes.heavy:
            self._lanes.memory.require(0)  # since a small body can have a large answer
        acquiring = asyncio.ensure_future(acquire())
        try:
            await self._wait_for(acquiring)
        finally:
            self._context.queued += perf_counter() - start
            gave_up = acquiring.cancel()
        if gave_up and self._caller_gone and self._caller_gone.done():
            raise ClientDisconnect
        if gave_up:
            raise Overloaded("service", "no thread came free in time", _AGAIN)
        try:
            acquiring.result()
        finally:
            del acquiring  # a cycle, as in `_release`

    async def _wait_for(self, future: asyncio.Future[Any]) -> None:
        """Return once `future` is done, the caller has hung up, or the deadline has passed."""
        assert self._caller_gone
        seconds = self._began + self._lanes.settings.max_wait_seconds - perf_counter()
        either = [future, self._caller_gone]
        await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    def _admit(self, seconds: float, memory: float) -> None:
        """The budget's hook, called on the work's threads before each stage and checkpoint."""
        lanes = self._lanes
        if self._lane is lanes.heavy:
            lanes.give_way()
        elif not (self._writes or self._stopped) and (
            self._promotion
            or seconds > _LIGHT_SECONDS
            or memory > _LIGHT_MEMORY
            or perf_counter() - self._started > _LIGHT_PATIENCE_SECONDS
        ):
            with self._promoting:
                self._promotion = self._promotion or asyncio.run_coroutine_threadsafe(
                    self._enter(lanes.heavy), self._loop
                )
            self._promotion.result()


def _with_budget(budget: Budget, work: Callable[[], Result]) -> Result:
    set_budget(budget)
    checkpoint()
    return work()


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
