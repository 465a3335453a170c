"""Representations of graphs, from the cache where that saves time."""

from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
import xxhash

from graphkin_kernels import GraphBatch, Method
from graphkin_kernels.representations import Cacheable, Representation
from graphkin_service.observability import metrics
from graphkin_service.storage.cache import Cache

_WORTH_CACHING_STEPS = 100_000  # per graph; anything cheaper is computed faster than it is fetched

first_hits: ContextVar[dict[int, int]] = ContextVar("first_hits")
"""For one request, the hits of each look-up when it was first made. A request that starts again
in another lane finds what it has just put in the cache, and those are no hits."""


class Features(NamedTuple):
    rows: Representation
    hits: int


def represent(cache: Cache, method: Method, batch: GraphBatch) -> Representation:
    read = batch.restricted(method.use)
    cost = method.cost(read)
    costly = cost.total_steps > _WORTH_CACHING_STEPS * len(batch)
    if costly and issubclass(method.representation, Cacheable):
        return represent_cached(cache, method, batch).rows
    return method.represent(read, cost)


def represent_cached(cache: Cache, method: Method, batch: GraphBatch) -> Features:
    """A key names the graph's exact content and the method's version, parameters and state."""
    kind = method.representation
    assert issubclass(kind, Cacheable)
    prefix = b"graphkin:features:" + xxhash.xxh3_128_digest(method.feature_version.encode())
    keys = [prefix + digest for digest in method.digests(batch)]
    found = cache.get(keys)
    missing = [row for row, entry in enumerate(found) if entry is None]
    hits = len(keys) - len(missing)
    if missing or not hits:
        computed = method.represent(batch.take(np.array(missing)) if hits else batch)
        assert isinstance(computed, Cacheable)
        entries = computed.to_bytes()
        cache.put({keys[row]: entry for row, entry in zip(missing, entries, strict=True)})
        if not hits:
            return Features(computed, _count_once(keys, 0))
        for row, entry in zip(missing, entries, strict=True):
            found[row] = entry
    rows = kind.from_bytes([entry for entry in found if entry is not None])
    return Features(rows, _count_once(keys, hits))


def _count_once(keys: list[bytes], hits: int) -> int:
    counted, lookup = first_hits.get({}), hash(tuple(keys))
    if lookup not in counted:
        counted[lookup] = hits
        metrics.cache_hits.inc(hits)
        metrics.cache_misses.inc(len(keys) - hits)
    return counted[lookup]
