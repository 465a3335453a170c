"""Compiled loops count their steps, and stop when the budget is spent or the caller has gone."""

import signal
import subprocess
import sys
import threading

import pytest

from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import Cancelled, TooExpensive
from graphkin_kernels.runtime.budget import Account, limits, metered, spend
from graphkin_kernels.runtime.threads import map_threads

FOR_EVER = 2**62


@compiled
def count_to(meter, last):
    for number in range(last):
        if spend(meter, 1):
            return number
    return last


def test_the_limit_is_exact_and_shared_by_threads():
    def count(parts):
        with limits(seconds=0.04), Account(work="counting", cure="count less") as account:
            assert map_threads(lambda last: metered(count_to, last), parts) == parts
        return account.steps

    assert count([15_000_000, 15_000_000, 10_000_000]) == 40_000_000
    with pytest.raises(TooExpensive, match=r"counting took .* 0\.04 s .* count less"):
        count([15_000_000, 15_000_000, 10_000_001])


def test_an_endless_loop_stops_at_the_budget_without_an_account():
    with limits(seconds=0.001), pytest.raises(TooExpensive):
        metered(count_to, FOR_EVER)


def test_a_loop_sees_a_flag_that_another_thread_sets():
    gone = threading.Event()
    metered(count_to, 1)
    threading.Timer(0.05, gone.set).start()
    with limits(cancelled=gone.is_set), pytest.raises(Cancelled):
        metered(count_to, FOR_EVER)


def test_ctrl_c_stops_a_loop():
    metered(count_to, 1)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            metered(count_to, FOR_EVER)
    finally:
        signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("value", ["many", "0"])
def test_a_bad_number_of_threads_is_named(value, monkeypatch):
    monkeypatch.setenv("GRAPHKIN_THREADS", value)
    program = [sys.executable, "-c", "import graphkin_kernels.runtime.threads"]
    errors = subprocess.run(program, capture_output=True, text=True, check=False).stderr
    assert f"GRAPHKIN_THREADS: '{value}' is not a number of threads" in errors
