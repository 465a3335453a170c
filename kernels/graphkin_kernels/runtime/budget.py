"""How much work one call may take, and whether its caller still wants the result.

Work is estimated before it starts (`require`) and counted while it runs. No timeout stops a
compiled loop, so one that can run long takes a meter first, and returns when told to:

    @compiled
    def _search(meter: Meter, ...):
        for source in ...:
            if spend(meter, steps_for_one_source):
                return ...  # anything of the right type: nobody will see it

    found = metered(_search, ...)  # raises TooExpensive or Cancelled if the loop was stopped

It returns rather than raises because numba leaks the arrays of a function that raises.
"""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from numba import types
from numba.extending import intrinsic

from graphkin_kernels.errors import Cancelled, TooExpensive
from graphkin_kernels.runtime.jit_cache import cached_jit

STEPS_PER_SECOND = 1e9
"""Work is counted in steps, each about a nanosecond of one core. Estimates never use a clock."""
_STEPS_BETWEEN_CHECKS, _BRIEF_STEPS = 10_000_000, 100_000

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Remote(Protocol):
    """Other machines, which take chunks of work in place of this process's threads."""

    @property
    def least_steps(self) -> float:
        """Less work than this is done sooner than it is sent."""

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        """Like the built-in `map`. The function, the items and the results can all be pickled."""


@dataclass(frozen=True)
class Budget:
    seconds: float = 3600.0
    """Core-seconds for one stage (fitting, representing or comparing), estimated or counted."""
    memory: float = 8e9
    """Estimated bytes for one stage."""
    nodes: int = 200_000_000
    """Nodes in one batch, since a few bytes of JSON can claim any `num_nodes`."""
    cancelled: Callable[[], bool] = lambda: False
    """Asked now and then; once it answers True, the work raises `Cancelled`."""
    remote: Remote | None = None
    admit: Callable[[float, float], None] = lambda seconds, memory: None
    """Told the seconds and bytes of work that is about to start, and zeros at each checkpoint.

    It may wait, or raise: a service uses it to let only a few large calls run at a time.
    """


_current = ContextVar("budget", default=Budget())  # noqa: B039 - frozen
current_budget, set_budget = _current.get, _current.set


@contextmanager
def limits(**changes: Any) -> Iterator[None]:
    """Change fields of the `Budget` within a block: `with limits(seconds=10): ...`."""
    token = _current.set(replace(_current.get(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


def remote_for(steps: float = float("inf")) -> Remote | None:
    """The budget's other machines, if it has any and this much work is worth sending."""
    remote = _current.get().remote
    return remote if remote and steps >= remote.least_steps else None


def require(steps: float, memory: float, *, work: str, cure: str) -> None:
    """Raise `TooExpensive` if `steps` or `memory`, in bytes, is past the budget.

    The message names the `work`, such as "graphlet on these graphs", and gives the `cure`.
    """
    budget = _current.get()
    seconds = steps / STEPS_PER_SECOND
    if not seconds <= budget.seconds:
        excess = f"take about {seconds:.2g} s, past the limit of {budget.seconds:g} s"
    elif not memory <= budget.memory:
        excess = f"need about {memory / 1e9:.2g} GB, past the limit of {budget.memory / 1e9:g} GB"
    else:
        budget.admit(seconds, memory)
        return
    raise TooExpensive("method", f"{work} would {excess}", cure)


def checkpoint() -> None:
    """Raise `Cancelled` if the caller no longer wants the result."""
    budget = _current.get()
    budget.admit(0.0, 0.0)
    if budget.cancelled():
        raise Cancelled


class Account:
    """The steps counted on all threads within a `with` block, against the budget's seconds.

    `work` and `cure` are as for `require`. A block within another is charged to that too, when it
    ends. Outside any block, each metered call has an account of its own.
    """

    def __init__(self, *, work: str, cure: str) -> None:
        self.steps, self.limit = 0, _current.get().seconds * STEPS_PER_SECOND
        self._work, self._cure, self._lock = work, cure, Lock()

    def __enter__(self) -> "Account":
        self._token = _account.set(self)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        _account.reset(self._token)
        if failure is None and (outer := _account.get()):
            outer.charge(self.steps)

    def charge(self, steps: int) -> None:
        with self._lock:
            self.steps += steps
        if self.steps > self.limit:
            excess = f"took more work than the limit of {self.limit / STEPS_PER_SECOND:g} s allows"
            raise TooExpensive("method", f"{self._work} {excess}", self._cure)
        _current.get().admit(self.steps / STEPS_PER_SECOND, 0.0)


_account: ContextVar[Account | None] = ContextVar("account", default=None)

Meter = int
"""The address of three numbers. An array would cost more to pass, and have its references counted.

They are the steps spent, the count at which to resume the watcher, and that generator's address.
"""
_SPENT, _DUE, _WATCHER = range(3)
_Readings = ctypes.c_int64 * 3
UNMETERED: Meter = 0


def metered(
    loop: Callable[Concatenate[Meter, Arguments], Result],
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Result:
    """Return `loop(meter, *arguments)`, counting its steps against the budget."""
    account = _account.get() or Account(work="this work", cure="send fewer or smaller graphs")
    readings, charged = _Readings(), 0
    failures: list[BaseException] = []

    # A generator resumes inside its `try`, so not even Ctrl-C can escape into compiled code.
    def watch() -> Iterator[None]:
        nonlocal charged
        try:
            while True:
                readings[_DUE] = charged + int(min(_STEPS_BETWEEN_CHECKS, account.limit + 1))
                yield
                account.charge(readings[_SPENT] - charged)
                charged = readings[_SPENT]
                checkpoint()
        except GeneratorExit:
            pass
        except BaseException as failure:
            failures.append(failure)

    watcher = watch()
    readings[_WATCHER] = id(watcher)
    next(watcher)
    result = loop(ctypes.addressof(readings), *arguments, **keywords)
    if failures:
        raise failures.pop()
    account.charge(readings[_SPENT] - charged)
    checkpoint()
    return result


def metered_if_long(steps: float, loop: Callable[..., Result], *arguments: Any) -> Result:
    """Spares small graphs the microseconds of `metered`, where the `steps` are known for sure."""
    return loop(UNMETERED, *arguments) if steps < _BRIEF_STEPS else metered(loop, *arguments)


# Python's stable C interface, by name: code that holds an address could not be kept on disk.
_take_gil = types.ExternalFunction("PyGILState_Ensure", types.intc())
_release_gil = types.ExternalFunction("PyGILState_Release", types.void(types.intc))
_resume = types.ExternalFunction("PyIter_Next", types.intp(types.intp))
_forget = types.ExternalFunction("Py_DecRef", types.void(types.intp))


@intrinsic  # type: ignore[untyped-decorator]
def _readings_at(_: Any, meter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.int64)(types.int64), generate


@cached_jit
def spend(meter: Meter, steps: int) -> bool:
    """Count steps, and say whether to stop. Once true it stays so: callers can ask with 0."""
    if meter == UNMETERED:
        return False
    readings = _readings_at(meter)
    readings[_SPENT] += steps
    if readings[_SPENT] < readings[_DUE]:
        return False
    gil = _take_gil()
    yielded = _resume(readings[_WATCHER])
    _forget(yielded)
    _release_gil(gil)
    return bool(yielded == 0)


@cached_jit
def steps_spent(meter: Meter) -> int:
    """In this call, for a search that has an allowance of its own."""
    return 0 if meter == UNMETERED else int(_readings_at(meter)[_SPENT])
