"""From an answer to its bytes.

Each call of the encoder holds the GIL, and so would one write of a large answer. A large one is
therefore made and sent in pieces, which also spares it from ever being a list of Python floats.
"""

import asyncio
from collections.abc import Iterator
from operator import methodcaller
from typing import Any

import msgspec
import numpy as np
from pybase64 import b64encode
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from graphkin_kernels.runtime import checkpoint

JSON = "application/json"
encode = msgspec.json.Encoder(enc_hook=methodcaller("tolist")).encode

_PIECE_BYTES = 2**16  # a fraction of a millisecond's work
_PIECE_NUMBERS = 2048
_WRITE_BYTES = 2**18
_BASE64_BYTES = _WRITE_BYTES // 4 * 3


class PiecewiseResponse(Response):
    def __init__(self, answer: Any, status: int) -> None:
        self._blocks = list(_in_blocks(pieces(answer)))
        self.size = sum(map(len, self._blocks))
        super().__init__(None, status, {"content-length": str(self.size)}, JSON)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        blocks = self._blocks
        blocks.reverse()
        while blocks:
            block = blocks.pop()
            await send({"type": "http.response.body", "body": block, "more_body": bool(blocks)})
            if blocks:
                await asyncio.sleep(0)


def _in_blocks(parts: Iterator[bytes]) -> Iterator[bytes]:
    block: list[bytes] = []
    size = 0
    for part in parts:
        checkpoint()
        if size + len(part) > _WRITE_BYTES:
            yield b"".join(block)
            block, size = [], 0
        block.append(part)
        size += len(part)
    yield b"".join(block)


def pieces(value: Any) -> Iterator[bytes]:
    """`encode(value)`, a little at a time."""
    if type(value) is dict and value and all(type(key) is str for key in value):
        for position, (key, member) in enumerate(value.items()):
            yield (b"," if position else b"{") + encode(key) + b":"
            yield from pieces(member)
        yield b"}"
    elif type(value) is memoryview:
        yield b'"'
        for start in range(0, len(value), _BASE64_BYTES):
            yield b64encode(value[start : start + _BASE64_BYTES])
        yield b'"'
    elif (type(value) is list and value) or (
        type(value) is np.ndarray and value.size > _PIECE_NUMBERS
    ):
        yield from _items(value)
    else:
        yield encode(value)


def _items(items: Any) -> Iterator[bytes]:
    """In runs whose length follows from the size of the run before. A lone item is split too."""
    done, count = 0, 1
    while done < len(items):
        yield b"," if done else b"["
        size = 0
        for piece in (
            pieces(items[done]) if count == 1 else [encode(items[done : done + count])[1:-1]]
        ):
            size += len(piece)
            yield piece
        done += count
        count = max(min(count * _PIECE_BYTES // size, 16 * count, _PIECE_NUMBERS), 1)
    yield b"]"
