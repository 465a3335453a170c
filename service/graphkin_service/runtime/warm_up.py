"""Compiling the kernels, or loading them from disk, before a request has to wait for them."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xxhash

import graphkin_kernels
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.runtime.jit_cache import CACHE_ROOT, remove_unused_code, toolchain
from graphkin_service.jobs.process import start_process

_GRAPH = {"edges": [[0, 1], [1, 2]], "node_labels": [0, 1, 0]}


def warm_up() -> None:
    """What most requests need: enough to be ready."""
    batch = GraphBatch.from_graphs([_GRAPH] * 4 + [_GRAPH | {"edge_weights": [2, 3]}])
    batch.digests()
    method = make_method()
    for graphs in (batch.take(slice(2)), batch.take(slice(4)), batch):
        method.gram(graphs)
        method.gram(graphs, graphs)


def compile_everything(report: Callable[[str], None] = lambda step: None) -> None:
    from graphkin_kernels.precompile import precompile

    CACHE_ROOT.mkdir(parents=True, exist_ok=True)
    receipt = _receipt()
    warm_up()
    precompile(report)
    receipt.touch()


def compile_ahead() -> None:
    """Wait for what `warm_up` needs, and leave the rest to spare time; unless it cannot be kept.

    Both are done elsewhere, since a process that has compiled stays 80 MB larger.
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
