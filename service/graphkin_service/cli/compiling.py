"""Compiling the kernels, or loading them from disk, before a request has to wait for them."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import xxhash

import graphkin_kernels
from graphkin_kernels.precompile import precompile
from graphkin_kernels.runtime import CACHE_ROOT, remove_unused_code, toolchain
from graphkin_service.api.quick_pairs import warm_up
from graphkin_service.jobs.process import start_process
from graphkin_service.observability.logs import configure_logs
from graphkin_service.settings import Settings

_log = logging.getLogger(__name__)


def compile_everything(report: Callable[[str], None] = lambda step: None) -> None:
    """Compile every kernel into the disk cache, telling `report` the name of each step."""
    CACHE_ROOT.mkdir(parents=True, exist_ok=True)
    receipt = _receipt()
    warm_up()
    precompile(report)
    receipt.touch()


def compile_ahead(settings: Settings) -> None:
    """If compiled code can be kept on disk, compile for everyday tasks now, and the rest later.

    Both are done in other processes, since a process that has compiled stays 80 MB larger.
    """
    remove_unused_code()  # an old receipt too, so that whatever went with it is compiled again
    with suppress(OSError):
        CACHE_ROOT.mkdir(parents=True, exist_ok=True)
    if os.access(CACHE_ROOT, os.W_OK) and not _receipt().exists():
        _log.info("compiling for this machine, which takes about a minute and is kept")
        shares = [partial(share, settings) for share in (_compile_scoring, _compile_other_tasks)]
        for process in [start_process(share, niceness=0) for share in shares]:
            process.join()
        _log.info("the less common methods go on compiling in the background")
        start_process(compile_everything, niceness=19)


def _compile_scoring(settings: Settings) -> None:
    configure_logs(settings)
    _report("scores")
    warm_up()
    precompile(_report, ["edit distances"])


def _compile_other_tasks(settings: Settings) -> None:
    """Learning is last, as it uses much of what the other process compiles meanwhile."""
    configure_logs(settings)
    precompile(_report, ["search", "exact matches", "learning"])


def _report(task: str) -> None:
    _log.info("compiling %s", task)


def _receipt() -> Path:
    digest = xxhash.xxh3_64(toolchain().encode())
    for source in sorted(Path(graphkin_kernels.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return CACHE_ROOT / f"complete-{digest.hexdigest()}"
