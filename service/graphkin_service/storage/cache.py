"""Caches of bytes. Whatever goes wrong in one only ever looks like a miss."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import xxhash

from graphkin_service.settings import Settings

_log = logging.getLogger(__name__)

_ENTRY_OVERHEAD = 200  # bytes of key, object headers and table slot
_WAIT_SECONDS = 0.3
_SOCKET_SECONDS = 1.0
_PROBE_SECONDS = 1.0
_READERS = 32
_MOST_UNSENT_BYTES = 256 * 2**20
_CHECKSUM_BYTES = 8


class Cache(ABC):
    kind: str

    @abstractmethod
    def get(self, keys: Sequence[bytes]) -> list[bytes | None]: ...

    @abstractmethod
    def put(self, entries: dict[bytes, bytes]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def open_cache(settings: Settings) -> Cache:
    if settings.cache_url:
        return RedisCache(settings.cache_url.get_secret_value(), settings.cache_seconds)
    return MemoryCache(settings.cache_bytes)


class MemoryCache(Cache):
    """Least recently used out first. cachetools would cost more per graph than WL does."""

    kind = "memory"

    def __init__(self, capacity: int) -> None:
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self._free = capacity
        self._lock = threading.Lock()

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._lock:
            for key in filter(self._entries.__contains__, keys):
                self._entries.move_to_end(key)
            return list(map(self._entries.get, keys))

    def put(self, entries: dict[bytes, bytes]) -> None:
        with self._lock:
            new = {key: value for key, value in entries.items() if key not in self._entries}
            self._entries.update(new)
            self._free -= sum(map(len, new.values())) + _ENTRY_OVERHEAD * len(new)
            while self._free < 0:
                self._free += len(self._entries.popitem(last=False)[1]) + _ENTRY_OVERHEAD

    def close(self) -> None:
        self._entries.clear()


class RedisCache(Cache):
    """One MGET a request. Writes leave on a thread of their own, and are served meanwhile.

    After a failure no request waits for Redis until it has answered that thread again.
    """

    kind = "redis"

    def __init__(self, url: str, lifetime: int) -> None:
        from graphkin_service.storage.redis_client import redis_client

        self._redis = redis_client("--cache-url", url, _SOCKET_SECONDS)
        self._lifetime = lifetime
        self._failing = False
        self._next_probe = 0.0
        self._unsent: dict[bytes, bytes] = {}
        self._unsent_bytes = 0
        self._lock = threading.Lock()
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="graphkin-cache-writes")
        # Socket timeouts bound neither a name look-up nor an answer that trickles in.
        self._readers = ThreadPoolExecutor(_READERS, thread_name_prefix="graphkin-cache-reads")

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        if self._failing and time.monotonic() > self._next_probe:
            self._next_probe = math.inf
            self._sender.submit(self._probe)
        if self._failing or not keys:
            return [None] * len(keys)
        # Before asking Redis, as an entry may be sent and dropped from here in between.
        unsent = list(map(self._unsent.get, keys))
        reading: Future[Any] = self._readers.submit(self._redis.mget, keys)
        try:
            return [
                _opened(key, sealed) if waiting is None else waiting
                for key, sealed, waiting in zip(
                    keys, reading.result(_WAIT_SECONDS), unsent, strict=True
                )
            ]
        except Exception as error:
            reading.cancel()
            self._fail(error)
            return unsent

    def put(self, entries: dict[bytes, bytes]) -> None:
        size = sum(map(len, entries.values()))
        with self._lock:
            if self._failing or self._unsent_bytes > _MOST_UNSENT_BYTES:
                return
            self._unsent.update(entries)
            self._unsent_bytes += size
        self._sender.submit(self._send, entries, size)

    def close(self) -> None:
        self._sender.shutdown()
        self._readers.shutdown()
        self._redis.close()

    def _send(self, entries: dict[bytes, bytes], size: int) -> None:
        try:
            if not self._failing:
                pipeline = self._redis.pipeline(transaction=False)
                for key, value in entries.items():
                    sealed = _checksum(key, value) + value
                    pipeline.set(key, sealed, ex=self._lifetime)
                pipeline.execute(raise_on_error=False)  # a full cache can still be read
        except Exception as error:
            self._fail(error)
        finally:
            with self._lock:
                self._unsent_bytes -= size
                for key in entries:
                    self._unsent.pop(key, None)

    def _fail(self, error: Exception) -> None:
        if not self._failing:
            self._failing = True
            # Only the kind of error: its text may quote the URL or the command.
            _log.warning("the cache failed (%s): computing without it", type(error).__name__)

    def _probe(self) -> None:
        with suppress(Exception):
            self._redis.exists("graphkin:probe")
            self._failing = False
            _log.info("the cache answers again")
        self._next_probe = time.monotonic() + _PROBE_SECONDS


def _checksum(key: bytes, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(value, seed=xxhash.xxh3_64_intdigest(key))


def _opened(key: bytes, sealed: bytes | None) -> bytes | None:
    if sealed is None:
        return None
    value = sealed[_CHECKSUM_BYTES:]
    return value if sealed[:_CHECKSUM_BYTES] == _checksum(key, value) else None
