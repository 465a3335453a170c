"""Hits and misses are those of the cache as a request found it."""

import asyncio

import httpx

from graphkin_kernels.runtime import require
from graphkin_service.api.app import create_app
from graphkin_service.api.http.middleware import request_context
from graphkin_service.observability import metrics
from graphkin_service.services import compute
from graphkin_service.services.encoding import encode_embeddings
from graphkin_service.settings import Settings


def counted():
    counters = (metrics.cache_hits, metrics.cache_misses)
    return [counter.collect()[0].samples[0].value for counter in counters]


def test_a_request_that_turns_heavy_runs_once_and_does_not_hit_its_own_entries(
    tmp_path, monkeypatch
):
    lanes = []

    def encode_as_heavy_work(*arguments):
        lanes.append(request_context.get().lane)
        require(1e9, 0, work="this", cure="")
        lanes.append(request_context.get().lane)
        return encode_embeddings(*arguments)

    async def embed(client, labels):
        graphs = [{"edges": [], "node_labels": [label]} for label in labels]
        return (await client.post("http://localhost/embed", json={"graphs": graphs})).json()[
            "cache"
        ]

    async def use(app):
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app))
        async with app.router.lifespan_context(app), client:
            for labels in ("x", "xy"):  # loading a kernel could outlast the light lane
                await embed(client, labels)
            monkeypatch.setattr(compute, "encode_embeddings", encode_as_heavy_work)
            hits, misses = counted()
            assert await embed(client, "a") == {"hits": 0, "misses": 1}
            assert await embed(client, "abc") == {"hits": 1, "misses": 2}
            assert await embed(client, "abc") == {"hits": 3, "misses": 0}
            assert counted() == [hits + 4, misses + 3]

    asyncio.run(use(create_app(Settings(data_dir=tmp_path), serving=False)))
    assert lanes == ["light", "heavy"] * 3
