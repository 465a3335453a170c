"""A file of named arrays that can be memory-mapped as it is.

It holds the length of a JSON header in eight bytes, the header, and then the arrays. Unlike in
safetensors or NumPy's zip, each starts on a cache line, which scans count on.
"""

import math
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from graphkin_kernels.arrays import Array
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.search.searcher import Arrays

_LENGTH_BYTES, _ALIGNMENT, _READ_BYTES = 8, 64, 2**20
_read_header = msgspec.json.Decoder(dict[str, tuple[str, tuple[int, ...]]]).decode


def write_arrays(path: Path, arrays: Arrays) -> bytes:
    """Make a new file that only its owner may read. Returns the checksum of its contents."""
    header = msgspec.json.encode({name: (a.dtype.str, a.shape) for name, a in arrays.items()})
    parts: list[bytes | memoryview] = [len(header).to_bytes(_LENGTH_BYTES, "little") + header]
    parts += [np.ravel(array).view(np.uint8).data for array in arrays.values()]
    digest = xxhash.xxh3_128()
    path.touch(0o600, exist_ok=False)
    with path.open("wb") as file:
        for part in parts:
            for data in (part, bytes(-len(part) % _ALIGNMENT)):
                digest.update(data)
                file.write(data)
    return digest.digest()


def arrays_in(contents: Array) -> dict[str, Array]:
    """Views of the arrays in a file's bytes, which are trusted."""
    end = _LENGTH_BYTES + int.from_bytes(contents[:_LENGTH_BYTES].data, "little")
    arrays = {}
    for name, (kind, shape) in _read_header(contents[_LENGTH_BYTES:end].data).items():
        start, dtype = end + -end % _ALIGNMENT, np.dtype(kind)
        end = start + math.prod(shape) * dtype.itemsize
        arrays[name] = contents[start:end].view(dtype).reshape(shape)
    return arrays


def checksum_of(path: Path) -> bytes:
    """By reading, since mapping would make all of the file resident."""
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(_READ_BYTES):
            checkpoint()
            digest.update(block)
    return digest.digest()
