"""Arrays as they go into answers. The encoder writes arrays as lists, and bytes as base64."""

from itertools import pairwise
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.representations import DenseVectors, Embeddings


def encode_array(array: Array, encoding: str) -> Any:
    if encoding == "float":
        return array
    return {"dtype": array.dtype.name, "shape": array.shape, "data": _little_endian(array)}


def encode_embeddings(rows: Embeddings, encoding: str) -> list[Any]:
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
