"""Representations of graphs, from the cache where that saves time."""

from typing import NamedTuple

import numpy as np
import xxhash

from graphkin_kernels import GraphBatch, Method
from graphkin_kernels.representations import Cacheable, Representation
from graphkin_service import metrics
from graphkin_service.cache import Cache

_WORTH_CACHING_STEPS = 100_000  # per graph; anything cheaper is computed faster than it is fetched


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
    keys = [prefix + digest for digest in batch.digests()]
    found = cache.get(keys)
    missing = [row for row, entry in enumerate(found) if entry is None]
    hits = len(keys) - len(missing)
    if missing or not hits:
        computed = method.represent(batch.take(np.array(missing)) if hits else batch)
        assert isinstance(computed, Cacheable)
        entries = computed.to_bytes()
        cache.put({keys[row]: entry for row, entry in zip(missing, entries, strict=True)})
        metrics.cache_misses.inc(len(missing))
        if not hits:
            return Features(computed, 0)
        for row, entry in zip(missing, entries, strict=True):
            found[row] = entry
    metrics.cache_hits.inc(hits)
    return Features(kind.from_bytes([entry for entry in found if entry is not None]), hits)
