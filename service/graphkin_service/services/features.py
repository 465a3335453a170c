"""Representations of graphs, from the cache where that saves time."""

import numpy as np
import xxhash

from graphkin_kernels import Cost, GraphBatch, Method
from graphkin_kernels.representations import Cacheable, Representation
from graphkin_service.observability import metrics
from graphkin_service.storage.cache import Cache

_WORTH_CACHING_STEPS = 100_000  # per graph


def worth_caching(cost: Cost) -> bool:
    """Whether graphs of this cost are fetched faster than they are computed."""
    return cost.total_steps > _WORTH_CACHING_STEPS * len(cost.steps)


def represent(
    cache: Cache, method: Method, batch: GraphBatch, cost: Cost | None = None
) -> Representation:
    """`method.represent(batch)`, through the cache if that pays. Give `cost` if it is known."""
    read = batch.restricted(method.use)
    cost = cost or method.cost(read)
    if worth_caching(cost) and issubclass(method.representation, Cacheable):
        return represent_cached(cache, method, batch)[0]
    return method.represent(read, cost)


def represent_cached(cache: Cache, method: Method, batch: GraphBatch) -> tuple[Representation, int]:
    """The representations, and how many of them the cache had.

    A key names the graph's exact content and the method's version, parameters and state.
    """
    kind = method.representation
    assert issubclass(kind, Cacheable)
    prefix = b"graphkin:features:" + xxhash.xxh3_128_digest(method.feature_version.encode())
    keys = [prefix + digest for digest in method.digests(batch)]
    found = cache.get(keys)
    missing = [row for row, entry in enumerate(found) if entry is None]
    hits = len(keys) - len(missing)
    metrics.cache_hits.inc(hits)
    metrics.cache_misses.inc(len(missing))
    if missing or not hits:
        computed = method.represent(batch.take(np.array(missing)) if hits else batch)
        assert isinstance(computed, Cacheable)
        entries = computed.to_bytes()
        cache.put({keys[row]: entry for row, entry in zip(missing, entries, strict=True)})
        if not hits:
            return computed, 0
        for row, entry in zip(missing, entries, strict=True):
            found[row] = entry
    return kind.from_bytes([entry for entry in found if entry is not None]), hits
