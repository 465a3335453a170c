"""/embed from a warm Redis cache, against a server that keeps nothing and so computes it."""

import tempfile
from contextlib import closing

import numpy as np

from benchmarks.harness import duration, print_header, print_row, timed, tu_graphs
from benchmarks.wrk import latency
from graphkin_kernels import METHOD_NAMES, GraphBatch, make_method
from graphkin_kernels.learn import Fit, fit_model
from graphkin_service.services.features import represent_cached
from graphkin_service.storage.cache import RedisCache
from tests.servers import Graphkin, Redis, wait_until

MOLECULES = 1000


def compare(computing, cached, redis, name, graphs, seconds):
    """The two servers' times, once they are seen to give the same vectors."""
    training = GraphBatch.from_graphs(graphs)
    model = fit_model(training, Fit(method=name, predictor="none")).to_bytes()
    body = {"model": "model", "graphs": graphs, "encoding": "base64"}
    redis.client.flushall()
    for server in (cached, computing):
        server.http.put("/models/model/import", content=model).raise_for_status()
        expected = server.post("/embed", **body)
    wait_until(lambda: redis.client.dbsize() == len(set(training.digests())))
    warm = cached.post("/embed", **body)
    assert warm["cache"]["misses"] == 0 == expected["cache"]["hits"]
    assert warm["embeddings"] == expected["embeddings"]
    return [latency(server, "/embed", [body], seconds) for server in (computing, cached)]


def row(work, computed, fetched):
    print_row(work, duration(computed), duration(fetched), f"{fetched / computed:.2f}")


def vectors_alone(redis, graphs):
    batch = GraphBatch.from_graphs(graphs)
    method = make_method("wegl").fit(batch)
    redis.client.flushall()
    with closing(RedisCache(redis.url, 600)) as cache:
        represent_cached(cache, method, batch)
    with closing(RedisCache(redis.url, 600)) as cache:
        fetched = timed(lambda: represent_cached(cache, method, batch))
    computed = timed(lambda: method.represent(batch))
    rows, hits = fetched.result
    assert hits == len(batch)
    np.testing.assert_array_equal(rows.values, computed.result.values)
    return computed.seconds, fetched.seconds


def main(*servers):
    print_header("Work", "Computed", "From the cache", "Ratio")
    row("wegl, all DD", *compare(*servers, "wegl", tu_graphs("DD"), 4))
    row("the same, without HTTP and JSON", *vectors_alone(servers[-1], tu_graphs("DD")))
    for name in METHOD_NAMES:
        if make_method(name).has_embedding:
            times = compare(*servers, name, tu_graphs("NCI1")[:MOLECULES], 1)
            row(f"{name}, {MOLECULES:,} of NCI1", *times)
    row("wl, one molecule", *compare(*servers, "wl", tu_graphs("NCI1")[:1], 1))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Redis(f"{folder}/redis") as redis,
        Graphkin(f"{folder}/computing", cache_bytes=1) as computing,
        Graphkin(f"{folder}/cached", cache_url=redis.url) as cached,
    ):
        main(computing, cached, redis)
