"""A costly matrix in blocks, each of which a thread or another machine can compute."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import remote_for
from graphkin_kernels.runtime.threads import map_ranges, map_threads
from graphkin_kernels.runtime.warnings import collect_warnings, warn

Table = Callable[[Any, Any], Floats]
Block = tuple[slice, slice]

_STEPS_PER_BLOCK = 5e8
_FEWEST_BLOCKS = 16
_STEPS_TO_SEND_A_CELL = 100
_STEPS_TO_CHANGE_A_CELL = 8.0
_THREADED_SIDE = 256  # enough for BLAS to reach its full speed


def tabulate(
    table: Table,
    left: Representation,
    right: Representation | None,
    *,
    steps: float,
    symmetric: bool,
) -> Floats:
    """`table(left, right)`, here or, if its `steps` repay the sending, block by block elsewhere."""
    remote = remote_for(steps)
    shape = len(left), len(left if right is None else right)
    if remote is None or not 1 < math.prod(shape) <= steps / _STEPS_TO_SEND_A_CELL:
        return table(left, right)
    side = math.ceil(math.sqrt(math.prod(shape) / max(steps / _STEPS_PER_BLOCK, _FEWEST_BLOCKS)))
    matrix, mirrored = np.empty(shape), right is None and symmetric
    blocks = _blocks(shape, side, side, mirrored)
    parts = remote.map(partial(_remote_block, table, left, right), blocks)
    for block, (part, warnings) in zip(blocks, parts, strict=True):
        warn(*warnings)
        _place(matrix, block, part, mirrored)
    return matrix


def tabulate_on_threads(
    score: Callable[[slice, slice], Floats],
    shape: tuple[int, int],
    *,
    mirrored: bool,
    cell_steps: float = 1.0,
) -> Floats:
    """`score(rows, columns)` for each block; if `mirrored`, only on and over the diagonal."""
    matrix = np.empty(shape)
    side = min(_THREADED_SIDE, math.ceil(math.sqrt(_STEPS_PER_BLOCK / cell_steps)))
    # A few rows get wider blocks, or handing them out would take longer than computing them.
    width = side if mirrored else side * side // min(max(shape[0], 1), side)
    blocks = _blocks(shape, side, width, mirrored)
    map_threads(lambda block: _place(matrix, block, score(*block), mirrored), blocks)
    return matrix


def changed_in_place(matrix: Floats, change: Callable[[Floats], Floats]) -> Floats:
    """`change(matrix)`, for a function of each cell alone: on threads, and without a copy."""

    def strip(start: int, stop: int) -> None:
        matrix[start:stop] = change(matrix[start:stop])

    map_ranges(strip, np.full(len(matrix), _STEPS_TO_CHANGE_A_CELL * matrix.shape[1]))
    return matrix


def _blocks(shape: tuple[int, int], height: int, width: int, mirrored: bool) -> list[Block]:
    return [
        (slice(top, top + height), slice(first, first + width))
        for top in range(0, shape[0], height)
        for first in range(top * mirrored, shape[1], width)
    ]


def _place(matrix: Floats, block: Block, part: Floats, mirrored: bool) -> None:
    if mirrored:
        matrix[block[::-1]] = part.T
    matrix[block] = part


def _remote_block(
    table: Table, left: Representation, right: Representation | None, block: Block
) -> tuple[Floats, list[str]]:
    rows, columns = block
    with collect_warnings() as warnings:
        if right is None and rows == columns:
            return table(left.take(rows), None), warnings
        return table(left.take(rows), (left if right is None else right).take(columns)), warnings
