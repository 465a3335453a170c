"""The event loop never waits, and routes behave as FastAPI's do."""

import asyncio
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, closing
from pathlib import Path

import httpx
import pytest
from fastapi import Depends, HTTPException

from graphkin_kernels.learn import Model
from graphkin_service.api.app import create_app
from graphkin_service.api.http.routing import EngineDep, get_engine, new_router
from graphkin_service.engine import Engine
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, two_classes
from tests.guards.calls import PAIR, Guarded, answer_on
from tests.servers import DURABLE, Redis, wait_until

COSTLY = {"edges": [[0, 1]], "num_nodes": 900}
DEEP = {"name": "wl", "iterations": 100}
STORED = {"collection": "c", "id": 0}
WIDE = {"edges": [], "node_attributes": [[1] * 3000]}


def lane_of(server, body):
    name = server.http.post("/similarity", json=body).headers["x-request-id"]

    def logged():
        return [x["lane"] for x in server.logged() if x.get("request_id") == name and "lane" in x]

    return wait_until(logged, 10)[0]


@pytest.mark.parametrize(
    ("change", "lane"),
    [
        ({}, "quick"),
        ({"method": {"name": "wl", "iterations": 5}}, "quick"),
        ({"a": {"edges": [], "num_nodes": 10**6}}, "heavy"),
        ({"a": {"edges": [[0, 10**6]]}}, "heavy"),
        ({"a": {"edges": [[0, 1e6]]}}, "heavy"),
        ({"a": COSTLY, "method": DEEP}, "light"),
        ({"a": COSTLY, "b": WIDE}, "light heavy"),
        ({"a": STORED}, "light"),
        ({"model": "absent"}, "light"),
        ({"method": "vertex_histogram"}, "light heavy"),  # heavy if compiling takes long
    ],
)
def test_only_a_cheap_inline_pair_is_answered_on_the_loop(strict, change, lane):
    assert lane_of(strict, PAIR | change) in lane.split()


def test_a_frozen_store_and_cache_hold_up_only_their_own_requests(tmp_path):
    with (
        Redis(tmp_path / "store", **DURABLE) as store,
        Redis(tmp_path / "cache") as cache,
        Guarded(tmp_path, store_url=store.url, cache_url=cache.url, store_seconds=100) as server,
    ):
        server.upsert("c", [PATH_ABA | {"id": 0}])
        with store.frozen(), cache.frozen():
            stuck = [server.begin("/similarity", PAIR | {"a": STORED})]
            stuck.append(server.begin("/similarity", PAIR | {"model": "absent"}))
            wait_until(lambda: server.metric("requests_running", lane="light") == 2, 20)
            assert lane_of(server, PAIR) == "quick"
            assert lane_of(server, PAIR | {"a": COSTLY, "method": DEEP}) == "light"
            assert server.metric("cache_misses_total") == 2
            assert server.metric("requests_running", lane="light") == 2
        assert [answer_on(connection)[0] for connection in stuck] == [200, 404]


@asynccontextmanager
async def client_of(app):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    async with app.router.lifespan_context(app), client:
        yield client


def test_the_loop_answers_while_a_model_loads(server, name, tmp_path, monkeypatch):
    server.fit(name, graphs=two_classes(3, 10), method="wl", predictor="none")
    file, load = server.http.get(f"/models/{name}/export").content, Model.from_bytes
    loading, go_on = threading.Event(), threading.Event()

    def load_when_told(data):
        loading.set()
        assert go_on.wait(30)
        return load(data)

    async def scenario():
        async with client_of(create_app(Settings(data_dir=tmp_path), serving=False)) as client:
            assert (await client.put("/models/m/import", content=file)).is_success
            monkeypatch.setattr(Model, "from_bytes", load_when_told)
            slow = asyncio.create_task(client.post("/similarity", json=PAIR | {"model": "m"}))
            assert await asyncio.to_thread(loading.wait, 30)
            assert (await client.post("/similarity", json=PAIR)).is_success
            assert not slow.done()
            go_on.set()
            assert (await slow).is_success

    asyncio.run(scenario())


@pytest.mark.parametrize("check", ["loop_never_compiles", "process_is_unchanged"])
def test_in_a_fresh_process(tmp_path, check):
    command = [sys.executable, "-m", "tests.guards.fresh_process", check, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr


def test_dependencies_are_solved_and_can_be_overridden(tmp_path):
    app, router = create_app(Settings(data_dir=tmp_path), serving=False), new_router("added")

    def tenant(who: str = ""):
        if not who:
            raise HTTPException(403)
        yield who

    @router.get("/added")
    def added(engine: EngineDep, who=Depends(tenant)):  # noqa: B008
        return {"who": who, "most": engine.settings.max_graphs}

    app.include_router(router)

    async def scenario(other):
        async with client_of(app) as client:
            assert (await client.get("/added")).status_code == 403
            assert (await client.get("/added?who=me")).json() == {"who": "me", "most": 100_000}
            app.dependency_overrides[get_engine] = lambda: other
            assert (await client.get("/added?who=me")).json()["most"] == 7
            assert (await client.get("/collections/c/graphs/0")).is_success
            assert (await client.post("/similarity", json=PAIR | {"a": STORED})).is_success
            assert (await client.post("/embed", json={"graphs": [STORED]})).is_success

    with closing(Engine(Settings(data_dir=tmp_path / "other", max_graphs=7))) as other:
        other.store.upsert("c", {"0": b'{"edges":[[0,1]]}'}, {})
        asyncio.run(scenario(other))
