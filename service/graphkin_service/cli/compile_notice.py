"""Telling someone at a terminal that their command is waiting for the compiler."""

import sys
from contextlib import AbstractContextManager, nullcontext

from numba.core import event


def showing_compilation() -> AbstractContextManager[object]:
    shown: AbstractContextManager[object] = event.install_listener("numba:compile", _Counter())
    return shown if sys.stderr.isatty() else nullcontext()


class _Counter(event.Listener):  # type: ignore[misc]
    """numba compiles on one thread at a time, and a function's callees in the middle of it."""

    def __init__(self) -> None:
        self._started = self._ended = 0
        self._line = ""

    def on_start(self, _: event.Event) -> None:
        self._started += 1
        self._line = f"Compiling for this machine, on first use only: function {self._started}"
        print(self._line, end="\r", file=sys.stderr, flush=True)

    def on_end(self, _: event.Event) -> None:
        self._ended += 1
        if self._ended == self._started:
            print(" " * len(self._line), end="\r", file=sys.stderr, flush=True)
