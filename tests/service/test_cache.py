"""The feature cache, in the process and in a real Redis."""

from graphkin_service.storage.cache import MemoryCache
from tests.graphs import SIX_CYCLE, TWO_TRIANGLES, awkward_graphs
from tests.servers import Graphkin, wait_until

GRAPHS = awkward_graphs(8, 20, nodes=(5, 9), edge_labels=2, weights=True)


def test_a_second_embed_is_all_hits_from_another_process_too(tmp_path, redis_server):
    arguments = ("--cache-url", redis_server.url)
    with (
        Graphkin(tmp_path / "one", *arguments) as one,
        Graphkin(tmp_path / "two", *arguments) as two,
    ):
        first = one.post("/embed", graphs=GRAPHS)
        assert first["cache"] == {"hits": 0, "misses": 20}
        assert one.post("/embed", graphs=GRAPHS) == first | {"cache": {"hits": 20, "misses": 0}}
        wait_until(lambda: redis_server.client.dbsize() == 20)
        renamed = [graph | {"id": at, "target": "t"} for at, graph in enumerate(GRAPHS)]
        assert two.post("/embed", graphs=renamed) == first | {"cache": {"hits": 20, "misses": 0}}
        assert all(redis_server.client.ttl(key) > 0 for key in redis_server.client.scan_iter())

        deeper = {"name": "wl_attributed", "iterations": 4}
        assert two.post("/embed", graphs=GRAPHS, method=deeper)["cache"]["hits"] == 0
        # WL gives these two the same map, which is why a WL hash must never be the key.
        assert one.post("/embed", graphs=[SIX_CYCLE])["cache"]["hits"] == 0
        assert one.post("/embed", graphs=[TWO_TRIANGLES])["cache"]["hits"] == 0
        wait_until(lambda: redis_server.client.dbsize() == 42)


def test_hits_and_misses_keep_their_places(server):
    method = {"name": "wl", "iterations": 7}
    odd = server.post("/embed", graphs=GRAPHS[1::2], method=method)["embeddings"]
    mixed = server.post("/embed", graphs=GRAPHS, method=method)
    assert mixed["cache"] == {"hits": 10, "misses": 10}
    assert mixed["embeddings"][1::2] == odd


def test_the_memory_cache_drops_the_least_recently_used():
    cache, value = MemoryCache(capacity=3500), bytes(1000)
    cache.put({b"a": value, b"b": value})
    cache.get([b"a"])
    cache.put({b"c": value})
    assert cache.get([b"a", b"b", b"c"]) == [value, None, value]
