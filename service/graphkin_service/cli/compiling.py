"""Compiling the kernels, or loading them from disk, before a request has to wait for them."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xxhash

import graphkin_kernels
from graphkin_kernels.runtime import CACHE_ROOT, remove_unused_code, toolchain
from graphkin_service.api.quick_pairs import warm_up
from graphkin_service.jobs.process import start_process


def compile_everything(report: Callable[[str], None] = lambda step: None) -> None:
    """Compile every kernel into the disk cache, telling `report` the name of each step."""
    from graphkin_kernels.precompile import precompile

    CACHE_ROOT.mkdir(parents=True, exist_ok=True)
    receipt = _receipt()
    warm_up()
    precompile(report)
    receipt.touch()


def compile_ahead() -> None:
    """If compiled code can be kept on disk, compile what `warm_up` needs now, and the rest later.

    Both are done in other processes, since a process that has compiled stays 80 MB larger.
    """
    remove_unused_code()  # an old receipt too, so that whatever went with it is compiled again
    with suppress(OSError):
        CACHE_ROOT.mkdir(parents=True, exist_ok=True)
    if os.access(CACHE_ROOT, os.W_OK) and not _receipt().exists():
        start_process(warm_up, niceness=0).join()
        start_process(compile_everything, niceness=19)


def _receipt() -> Path:
    digest = xxhash.xxh3_64(toolchain().encode())
    for source in sorted(Path(graphkin_kernels.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return CACHE_ROOT / f"complete-{digest.hexdigest()}"
