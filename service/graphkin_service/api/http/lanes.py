"""Where a request's work runs, so that nothing small waits behind anything large.

A query is tried in the smallest lane that its body fits. Work is costed before it starts, so one
that needs more than the lane allows soon raises, and starts again in the next. Writes never start
again, so they go by their size alone.

    quick   on the event loop: a few milliseconds, and no waiting for anything
    light   many threads: short queries, and those that wait for the store or the cache
    write   a few threads: small changes, and starting jobs
    heavy   a thread for each core: everything else
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from time import perf_counter, sleep
from typing import Generic, TypeVar

from starlette.requests import ClientDisconnect

from graphkin_kernels.errors import Cancelled, TooExpensive
from graphkin_kernels.runtime.budget import Budget, checkpoint, set_budget
from graphkin_kernels.runtime.threads import THREADS
from graphkin_service.api.http.memory_limiter import SMALL_BYTES, MemoryLimiter
from graphkin_service.api.http.middleware import RequestContext
from graphkin_service.errors import Overloaded, TimedOut
from graphkin_service.jobs.cluster import open_cluster
from graphkin_service.quick_lane import NeedsThread, in_quick_lane
from graphkin_service.settings import Settings

Result = TypeVar("Result")

_LIGHT_BODY_BYTES = 2**18
_QUICK = Budget(seconds=0.002, memory=1e7, nodes=5000)
_LIGHT = Budget(seconds=0.05, memory=1e8, nodes=100_000)
_LIGHT_PATIENCE_SECONDS = 2.0  # for work that no estimate covers, such as awaiting an index
_SHORTEST_STRETCH_SECONDS, _PAUSE_SECONDS = 0.0005, 0.001
_QUICK_STRETCH_SECONDS, _QUICK_PER_TURN = 0.004, 4
_STOPPING_SECONDS = 0.5  # for a query to reach a checkpoint, before it is answered regardless
_AGAIN = "send the request again shortly"


@dataclass
class Call(Generic[Result]):
    work: Callable[[], Result]
    visit: RequestContext
    caller_gone: Callable[[], Awaitable[None]]


class Lanes:
    def __init__(self, settings: Settings) -> None:
        full = Budget(settings.max_request_seconds, settings.max_memory_bytes, settings.max_nodes)
        full = replace(full, remote=open_cluster(settings))
        many, few = settings.max_queued_requests, settings.max_queued_heavy_requests
        self._quick = _within(_QUICK, full)
        self._light = Lane(
            "light", 8 + THREADS, many, _within(_LIGHT, full), _LIGHT_PATIENCE_SECONDS
        )
        self._write = Lane("write", 4, many, full)
        self._heavy = Lane("heavy", THREADS, few, replace(full, cancelled=self._give_way))
        self._turns, self._in_quick_lane, self._resumed_at = QuickTurns(many), False, 0.0
        self._wait_seconds = settings.max_wait_seconds
        self.threaded = (self._light, self._write, self._heavy)
        self.room = MemoryLimiter(max(settings.max_queued_bytes, settings.max_body_bytes))

    def expect(self, body_size: int) -> None:
        """Refuse a large body before it is sent, if it would only be refused afterwards."""
        if body_size > _LIGHT_BODY_BYTES:
            self._heavy.require_place()

    async def run(self, call: Call[Result], body_size: int, *, writes: bool, quick: bool) -> Result:
        start = perf_counter()
        if quick and body_size <= SMALL_BYTES:
            await self._turns.wait()
            began = perf_counter()
            call.visit.lane, call.visit.queued, self._in_quick_lane = "quick", began - start, True
            try:
                return copy_context().run(_run_quickly, call.work, self._quick)
            except (NeedsThread, TooExpensive):
                pass
            finally:
                call.visit.worked, self._in_quick_lane = perf_counter() - began, False
                self._turns.spend(call.visit.worked)
        deadline = start + self._wait_seconds
        try:
            if body_size <= _LIGHT_BODY_BYTES:
                if writes:
                    return await self._write.run(call, deadline, writes=True)
                try:
                    return await self._light.run(call, deadline)
                except (TooExpensive, Cancelled):
                    if perf_counter() >= deadline:
                        raise
            self.room.require(0)  # since a small body can have a large answer
            return await self._heavy.run(call, deadline, writes=writes)
        except Cancelled:
            problem = f"it was not done within the limit of {self._wait_seconds:g} s"
            raise TimedOut(
                "body", problem, "send less at a time, or use a cheaper method"
            ) from None

    def close(self) -> None:
        """Waits for no thread: the callers have been answered, and jobs are yet to be recorded."""
        for lane in self.threaded:
            lane.pool.shutdown(wait=False, cancel_futures=True)

    def _give_way(self) -> bool:
        """At heavy work's checkpoints, pause for quick queries that are under way or waiting.

        One lets go of the GIL in every kernel, and would otherwise queue for it each time.
        """
        wanted = self._in_quick_lane or self._turns.waiting
        if wanted and perf_counter() - self._resumed_at > _SHORTEST_STRETCH_SECONDS:
            sleep(_PAUSE_SECONDS)
            self._resumed_at = perf_counter()
        return False


class QuickTurns:
    """The quick lane's queue. Without one, the event loop would work through a whole burst of
    queries before it next read from any socket, and would never refuse one."""

    def __init__(self, places: int) -> None:
        self._places, self.waiting, self._spent = places, 0, 0.0
        self._queue = asyncio.Semaphore(_QUICK_PER_TURN)

    async def wait(self) -> None:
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
        if not self._spent:
            asyncio.get_running_loop().call_soon(self._start_turn)
        self._spent += seconds

    def _start_turn(self) -> None:
        self._spent = 0.0


class Lane:
    """Threads, and a bounded queue for them. Used only on the event loop."""

    def __init__(
        self, name: str, threads: int, places: int, budget: Budget, patience: float = math.inf
    ) -> None:
        self.name, self.admitted = name, 0
        self.pool = ThreadPoolExecutor(threads, thread_name_prefix=f"graphkin-{name}")
        self._threads, self._places, self._budget, self._patience = (
            threads,
            places,
            budget,
            patience,
        )

    @property
    def waiting(self) -> int:
        return max(self.admitted - self._threads, 0)

    def require_place(self) -> None:
        if self.waiting >= self._places:
            raise Overloaded("service", f"{self.waiting} {self.name} requests are waiting", _AGAIN)

    async def run(self, call: Call[Result], deadline: float, *, writes: bool = False) -> Result:
        self.require_place()
        call.visit.lane = self.name
        turn = _Turn(call, self._budget, self._patience)
        queued = self.pool.submit(copy_context().run, turn.take)
        done = asyncio.wrap_future(queued)
        gone = asyncio.ensure_future(call.caller_gone())
        self.admitted += 1
        try:
            seconds = deadline - perf_counter()
            await asyncio.wait((done, gone), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not done.done():
                turn.stop_at = 0.0
                if not queued.cancel():  # a write that has begun may land, so it is awaited
                    await asyncio.wait((done,), timeout=None if writes else _STOPPING_SECONDS)
            if gone.done():
                raise ClientDisconnect
            if queued.cancelled():
                raise Overloaded("service", "no thread came free in time", _AGAIN)
            if not done.done():
                raise Cancelled
            return done.result()
        finally:
            if queued.done():
                self.admitted -= 1
            else:
                asyncio.wrap_future(queued).add_done_callback(self._release)
            gone.cancel()
            if done.cancel() or done.cancelled() or done.exception():
                turn.stop_at = 0.0
            # The pool keeps a cancelled turn until it comes up, and an error's traceback keeps
            # this frame: neither may keep the body.
            turn.call = None
            del done, queued

    def _release(self, abandoned: asyncio.Future[Result]) -> None:
        """Work keeps its place for as long as it holds its thread."""
        self.admitted -= 1
        if not abandoned.cancelled():
            abandoned.exception()  # or asyncio would log that nobody saw it


class _Turn(Generic[Result]):
    """A call's time on a thread."""

    def __init__(self, call: Call[Result], budget: Budget, patience: float) -> None:
        self.call: Call[Result] | None = call
        self.stop_at = math.inf
        self._budget, self._patience, self._queued_at = budget, patience, perf_counter()

    def take(self) -> Result:
        call, start = self.call, perf_counter()
        if call is None:
            raise Cancelled
        too_long = start + self._patience

        def cancelled() -> bool:
            return self._budget.cancelled() or perf_counter() > min(self.stop_at, too_long)

        set_budget(replace(self._budget, cancelled=cancelled))
        call.visit.queued += start - self._queued_at
        try:
            checkpoint()
            return call.work()
        finally:
            call.visit.worked += perf_counter() - start


def _run_quickly(work: Callable[[], Result], budget: Budget) -> Result:
    set_budget(budget)
    in_quick_lane.set(True)
    return work()


def _within(lane: Budget, full: Budget) -> Budget:
    return Budget(
        min(lane.seconds, full.seconds),
        min(lane.memory, full.memory),
        min(lane.nodes, full.nodes),
        remote=full.remote,
    )
