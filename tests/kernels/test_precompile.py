"""`graphkin compile` leaves no compiled function out."""

import gc
import pkgutil
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from types import CodeType

from numba.core.dispatcher import Dispatcher

import graphkin_kernels
from graphkin_kernels.runtime.fingerprint import fingerprint


def names_in(code):
    nested = [each for each in code.co_consts if isinstance(each, CodeType)]
    return set(code.co_names).union(*map(names_in, nested))


def compiled_functions():
    for module in pkgutil.walk_packages(graphkin_kernels.__path__, "graphkin_kernels."):
        import_module(module.name)
    found = {each for each in gc.get_objects() if issubclass(type(each), Dispatcher)}
    return {each for each in found if each.py_func.__module__.startswith("graphkin_kernels")}


def never_kept():
    """These would be compiled again by every process."""
    for dispatcher in compiled_functions():
        for signature, result in dispatcher.overloads.items():
            if result.library.has_dynamic_globals:
                yield dispatcher.py_func.__qualname__
            fingerprint(dispatcher, signature)  # raises if the cache cannot name its file


def never_reached():
    """One that only compiled code calls has no signature when its caller came from the disk."""
    left = compiled_functions()
    pending = [each for each in left if each.signatures]
    while pending:
        if (dispatcher := pending.pop()) in left:
            left.remove(dispatcher)
            function = dispatcher.py_func
            used = [function.__globals__.get(name) for name in names_in(function.__code__)]
            used += [cell.cell_contents for cell in function.__closure__ or ()]
            pending += [each for each in used if isinstance(each, Dispatcher)]
    return sorted(f"{each.py_func.__module__}.{each.py_func.__qualname__}" for each in left)


def test_precompiling_reaches_and_keeps_every_compiled_function():
    # In a process of its own, where no other test has called anything.
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split() == [], "precompile.py misses these, or they cannot be kept"


if __name__ == "__main__":
    from graphkin_service.cli import app

    with redirect_stdout(sys.stderr):
        app(["compile"], standalone_mode=False)
    print(*never_reached(), *never_kept())
