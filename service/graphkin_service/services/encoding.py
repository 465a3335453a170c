"""Arrays as they go into answers. The encoder writes arrays as lists, and bytes as base64."""

from itertools import pairwise
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.representations import DenseVectors, Embeddings
from graphkin_kernels.runtime import require
from graphkin_service.errors import TooLarge
from graphkin_service.settings import Limits

_STEPS_PER_NUMBER = 100


def check_answer_size(limits: Limits, numbers: int) -> None:
    """Refuse an answer of this many numbers if it is too large, or too slow to write."""
    limit = limits.max_answer_numbers
    if numbers > limit:
        problem = f"the answer would hold {numbers} numbers, past the limit of {limit}"
        raise TooLarge("graphs", problem, "send fewer graphs at a time")
    require(_STEPS_PER_NUMBER * numbers, 0, work="writing the answer", cure="send fewer graphs")


def encode_array(array: Array, encoding: str) -> Any:
    """`array` as it is for the encoding "float", and as a `PackedArray` for "base64"."""
    if encoding == "float":
        return array
    return {"dtype": array.dtype.name, "shape": array.shape, "data": _little_endian(array)}


def encode_embeddings(rows: Embeddings, encoding: str) -> list[Any]:
    """For each row, an encoded array if it is dense, or else its `indices` and `values`."""
    if isinstance(rows, DenseVectors):
        offsets = np.arange(len(rows) + 1) * rows.values.shape[1]
        return _encode_runs(rows.values.ravel(), offsets, encoding)
    values = rows.values
    if encoding == "float" and (values == values.clip(-1e9, 1e9).astype("i8")).all():
        values = values.astype("i8")  # counts are shorter, and faster to write, without ".0"
    indices = _encode_runs(rows.ids, rows.offsets, encoding)
    runs = zip(indices, _encode_runs(values, rows.offsets, encoding), strict=True)
    return [{"indices": ids, "values": counts} for ids, counts in runs]


def _encode_runs(array: Array, offsets: Ints, encoding: str) -> list[Any]:
    spans = pairwise(offsets.tolist())
    if encoding == "float":
        return [array[start:stop] for start, stop in spans]
    dtype, data, size = array.dtype.name, _little_endian(array), array.itemsize
    return [
        {"dtype": dtype, "shape": (stop - start,), "data": data[size * start : size * stop]}
        for start, stop in spans
    ]


def _little_endian(array: Array) -> memoryview:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().view("u1").data
