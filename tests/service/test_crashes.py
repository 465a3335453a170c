"""kill -9 during concurrent upserts, fits and model imports. `make torture` kills more often."""

import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx
import pytest

from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, Model, fit_model
from graphkin_service.storage.redis import RedisStore
from graphkin_service.storage.sqlite import SqliteStore
from tests.graphs import PATH_ABA, two_classes
from tests.servers import DURABLE, Graphkin, Redis, wait_until
from tests.service.stores import snapshot

KILLS = int(os.environ.get("KILLS", 2))
BATCH = 100
TRAINING = two_classes(1, 20)
FIT = {"method": "wl", "predictor": "none"}


class Load:
    """Writes without pause, and notes what was acknowledged."""

    def __init__(self, server):
        self.server, self.stopping = server, threading.Event()
        self.batches, self.jobs, self.succeeded = set(), {}, set()
        self.numbers = itertools.count()
        fits = [Fit(method={"name": "wl", "iterations": n}, predictor="none") for n in (1, 2)]
        self.files = [fit_model(GraphBatch.from_graphs(TRAINING), f).to_bytes() for f in fits]

    def send(self, verb, path, **options):
        response = self.server.http.request(verb, path, **options)
        if response.status_code == 503:
            raise httpx.ConnectError("the store is down")
        assert response.is_success, response.text
        return response.json()

    def repeat(self, step):
        while not self.stopping.wait(0.02):
            with suppress(httpx.TransportError):
                step(next(self.numbers))

    def upsert(self, number):
        graphs = [PATH_ABA | {"id": f"{number}/{at}"} for at in range(BATCH)]
        self.send("PUT", "/collections/c/graphs", json={"graphs": graphs})
        self.batches.add(number)

    def swap_model(self, number):
        self.send("PUT", "/models/swapped/import", content=self.files[number % 2])

    def fit(self, number):
        job = self.send("PUT", f"/models/fit-{number}", json={"graphs": TRAINING, **FIT})
        self.jobs[job["id"]] = f"fit-{number}"
        while job["status"] in ("queued", "running") and not self.stopping.wait(0.05):
            job = self.send("GET", f"/jobs/{job['id']}")
        if job["status"] == "succeeded":
            self.succeeded.add(job["id"])

    def wait_for_more(self, acknowledged):
        before = len(acknowledged)
        wait_until(lambda: len(acknowledged) > before)


@pytest.mark.parametrize(
    ("kind", "victim"), [("sqlite", "service"), ("redis", "service"), ("redis", "redis")]
)
def test_nothing_acknowledged_is_lost_and_nothing_is_half_written(tmp_path, kind, victim):
    rng, settings = random.Random(0), {"job_lease_seconds": 2}
    with ExitStack() as stack:
        if kind == "redis":
            redis = stack.enter_context(Redis(tmp_path / "redis", **DURABLE))
            settings["store_url"] = redis.url
        server = stack.enter_context(Graphkin(tmp_path, data_dir=tmp_path, **settings))
        load, killed = Load(server), redis if victim == "redis" else server
        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(load.repeat, load.fit)]
            try:
                wait_until(lambda: load.succeeded)  # beside the other writers, a fit takes long
                steps = (load.upsert, load.upsert, load.swap_model)
                writers += [pool.submit(load.repeat, step) for step in steps]
                for kill in range(KILLS):
                    load.wait_for_more(load.batches if kill % 4 < 3 else load.succeeded)
                    time.sleep(rng.uniform(0, min(KILLS / 10, 2)))
                    killed.kill()
                    killed.start()
                load.wait_for_more(load.batches)
            finally:
                load.stopping.set()
        for writer in writers:
            writer.result()

        # The timeout is the test that no job stays "running".
        jobs = [server.finished({"id": job_id}) for job_id in load.jobs]
        store = (
            RedisStore(redis.url) if kind == "redis" else SqliteStore(tmp_path / "graphkin.sqlite")
        )
        stack.enter_context(closing(store))
        collection, graphs = snapshot(store, "c")
        sizes = Counter(int(key.split("/")[0]) for key in graphs)
        assert set(sizes.values()) == {BATCH}
        assert load.batches <= sizes.keys()
        assert collection.count == collection.revision == len(graphs)
        for job in jobs:
            made = store.model(load.jobs[job["id"]]) is not None
            assert made == (job["status"] == "succeeded") >= (job["id"] in load.succeeded)
            assert made or job["error"]["code"] == "interrupted"
        for model in store.models("", 1000):
            assert Model.from_bytes(store.model_data(model.name)).version == model.version
        assert store.model_data("swapped") in load.files
