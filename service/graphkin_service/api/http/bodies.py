"""From the bytes of a request to its model. Graphs stay undecoded, for GraphReader."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Set
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import msgspec
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from graphkin_kernels import InvalidGraph
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import parse_fallback
from graphkin_kernels.graphs.json_text import (
    PIECE_BYTES,
    Split,
    depth_of,
    enclosed,
    key_and_value,
    split_object,
)
from graphkin_kernels.runtime import checkpoint, validated
from graphkin_service.api.http.memory_limiter import Reservation
from graphkin_service.api.schemas.common import GRAPH_KEYS
from graphkin_service.api.schemas.files import ReadingOptions
from graphkin_service.errors import BodyTooLarge, MalformedBody, TooLarge
from graphkin_service.settings import Limits

Model = TypeVar("Model", bound=BaseModel)

NDJSON = "application/x-ndjson"
_ONE_OBJECT = f"send one JSON object, or graphs line by line with Content-Type: {NDJSON}"
_BESIDE_LINES = frozenset({"fields", "replace"})
_is_by_line = re.compile(rb"application/(x-ndjson|ndjson|jsonl|x-jsonlines)", re.IGNORECASE).match
_envelope = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_NULL = msgspec.Raw(b"null")
_SPARE_LEVELS = 32  # so that metadata that is a little too deep is refused later, by its path
_LARGEST_SETTING_BYTES = 2**18
_MOST_KEYS = 64  # a body with more has some that are unknown, and is refused for those
_UNPACKED_BYTES = 2**20


class Body:
    """Kept in chunks, so that a large one is joined away from the event loop."""

    def __init__(self, headers: dict[bytes, bytes], limits: Limits, *, is_file: bool) -> None:
        self._headers, self._limits, self.is_file = headers, limits, is_file
        self._chunks: list[bytes] = []
        self.is_compressed = headers.get(b"content-encoding", b"identity").lower() != b"identity"
        self._by_line = bool(_is_by_line(headers.get(b"content-type", b"")))

    def keys_in_query(self, keys: Set[str]) -> Set[str]:
        """Those of a JSON body's keys that go in the query, as lines and files hold only graphs."""
        if self.is_file:
            return ReadingOptions.model_fields.keys() | (_BESIDE_LINES & keys)
        return _BESIDE_LINES & keys if self._by_line else frozenset()

    def declared_size(self) -> int:
        """The Content-Length, or 0 without one. Refuses one that is past the limit."""
        size = int(self._headers.get(b"content-length", 0))
        self._check_size(size)
        return size

    async def receive(self, receive: Receive, held: Reservation) -> None:
        """Take the body from the connection, counting its bytes in `held`."""
        chunks, more = self._chunks, True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunk, more = message.get("body", b""), message.get("more_body", False)
            size = held.size + len(chunk)
            self._check_size(size)
            held.expect(size)
            held.hold(size)
            if chunks and len(chunks[-1]) < 1024:  # a trickle must not cost an object for each byte
                chunks[-1] += chunk
            else:
                chunks.append(chunk)

    def read(self, kind: Any, query: dict[str, str]) -> Any:
        """The received body as `kind`, which is `bytes` or a request's model.

        A model's `graphs` are a file's bytes if the body is one.
        """
        if kind is bytes:
            return self._content()
        if self.is_file:
            return validated(
                kind, {"graphs": self._content(), "replace": query.get("replace", True)}
            )
        return self._parsed(kind, query)

    def _content(self) -> bytes:
        self._chunks = [b"".join(self._chunks)]
        return self._decompressed() if self.is_compressed else self._chunks[0]

    def _parsed(self, model: type[Model], query: dict[str, str]) -> Model:
        """Any Content-Type but NDJSON's is taken for JSON, so that a plain `curl -d` works."""
        text = self._content().removeprefix(codecs.BOM_UTF8)
        if not self._by_line:
            deepest = self._limits.max_nesting + _SPARE_LEVELS
            if len(text) > PIECE_BYTES:
                return validated(model, _large_members(text, deepest))
            _check_depth(depth_of(text), deepest)
            return validated(model, _members(text))
        members: dict[str, Any] = {
            "graphs": list(islice(_lines(text), self._limits.max_graphs + 1))
        }
        if not members["graphs"]:  # as when the program that was to write them failed
            raise MalformedBody("body", "it is empty", "send one graph a line")
        if "fields" in query:
            members["fields"] = _parse(query["fields"].encode(), "fields")
        if "replace" in query:
            members["replace"] = query["replace"]
        return validated(model, members)

    def _decompressed(self) -> bytes:
        parts, size = [], 0
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(self._chunks[0])) as file:
                while part := file.read(_UNPACKED_BYTES):
                    parts.append(part)
                    size += len(part)
                    self._check_size(size)
                    checkpoint()
        except (OSError, EOFError, zlib.error):
            cure = "send gzip, or no Content-Encoding header"
            raise MalformedBody("body", "it is not whole, valid gzip", cure) from None
        return b"".join(parts)

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_body_bytes:
            problem = f"past the limit of {self._limits.max_body_bytes} bytes"
            raise BodyTooLarge("body", problem, "send it in several requests")


def _lines(body: bytes) -> Iterator[msgspec.Raw]:
    file = io.BytesIO(body)
    while block := file.read(PIECE_BYTES) + file.readline():
        checkpoint()
        yield from map(msgspec.Raw, filter(bytes.strip, block.splitlines()))


def _large_members(body: bytes, deepest: int) -> dict[str, Any]:
    """`_members`, without holding the GIL while passing over the graphs."""
    split = split_object(memoryview(body))
    if split is None:
        if depth_of(body):  # so it opens as JSON in UTF-8, and is not worth decoding to find why
            _check_outline(body)
        return _members(body)
    _check_depth(split.depth, deepest)
    if not split.pieces:
        raise TooLarge("body", f"it has {split.items} keys", "see /docs for the keys it takes")
    _refuse_repeated_members(split)
    members: dict[str, Any] = {}
    for member in split.pieces:
        key, value = key_and_value(member)
        if key in GRAPH_KEYS and len(value) > PIECE_BYTES:
            members[key] = msgspec.Raw(value)
        elif key != "splits" and len(value) > _LARGEST_SETTING_BYTES:
            problem = f"it is past the limit of {_LARGEST_SETTING_BYTES} bytes for all but graphs"
            raise TooLarge(key[:60] or "body", problem, "shorten it, or put graphs under `graphs`")
        else:
            members |= _members(enclosed(member, b"{}"))
    return members


def _check_outline(body: bytes) -> None:
    try:
        _envelope(body)
    except (ValueError, msgspec.DecodeError) as error:
        raise MalformedBody("body", f"not JSON, or not an object ({error})", _ONE_OBJECT) from None


def _members(body: bytes) -> dict[str, Any]:
    try:
        members = {key: _member(key, raw) for key, raw in _envelope(body).items()}
    except (ValueError, msgspec.DecodeError):
        members = _parse(body, "body")
    if not isinstance(members, dict):
        raise MalformedBody("body", "not a JSON object", 'wrap it, as in {"graphs": [...]}')
    may_repeat = any(body.count(b'"%b"' % key.encode()) > 1 for key in islice(members, _MOST_KEYS))
    if may_repeat and (split := split_object(memoryview(body))):
        _refuse_repeated_members(split)
    return members


def _member(key: str, raw: msgspec.Raw) -> Any:
    if key in GRAPH_KEYS and raw != _NULL:
        return raw
    # msgspec would keep the last of a repeated key, such as one of two conditions in a filter.
    text = bytes(raw)
    return _parse(text, key[:60]) if b"{" in text else msgspec.json.decode(text)


def _refuse_repeated_members(split: Split) -> None:
    keys = (key_and_value(member)[0] for member in split.pieces)
    _without_repeats("body", ((key, None) for key in keys if key))


def _without_repeats(field: str, members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in members:
        if key in found:
            raise MalformedBody(field, f"the key {brief(key)} is there twice", "give it once")
        found[key] = value
    return found


def _parse(text: bytes, field: str) -> Any:
    """The kernels' slower parser, made to refuse repeated keys."""
    try:
        return parse_fallback(text, field, partial(_without_repeats, field))
    except InvalidGraph as error:
        cure = "send UTF-8" if "Unicode" in error.problem else _ONE_OBJECT
        raise MalformedBody(field, error.problem, cure) from None


def _check_depth(depth: int, limit: int) -> None:
    if depth > limit:
        problem = f"it is nested {depth} deep, past the limit of {limit}"
        raise TooLarge("body", problem, "flatten the graphs' `metadata`")
