"""Checks that need a process in which nothing has been imported or compiled yet."""

import asyncio
import gc
import logging
import mimetypes
import random
import sys
import threading
import warnings
from pathlib import Path


def process_is_unchanged(folder):
    # What libraries do on their own import is not ours to prevent.
    import fastapi  # noqa: F401
    import numba.core.event
    import prometheus_client
    import scipy.sparse  # noqa: F401
    from starlette.convertors import CONVERTOR_TYPES

    def state():
        loggers = map(logging.getLogger, ("", "uvicorn", "graphkin_service", "py.warnings"))
        return {
            "collector": (gc.get_freeze_count(), gc.get_threshold(), gc.isenabled()),
            "switching": sys.getswitchinterval(),
            "logging": [(x.handlers[:], x.level, x.propagate) for x in loggers],
            "warnings": (warnings.filters[:], warnings.showwarning),
            "convertors": set(CONVERTOR_TYPES),
            "types": mimetypes.guess_type("a.js"),
            "metrics": [metric.name for metric in prometheus_client.REGISTRY.collect()],
            "numba": sum(map(len, numba.core.event._registered.values())),
        }

    mimetypes.add_type("text/plain", ".js")
    before = state()
    import graphkin  # noqa: F401
    import graphkin_service.cli
    import graphkin_service.cli.serving  # noqa: F401
    from graphkin_kernels.runtime import current_budget
    from graphkin_service.api.app import create_app
    from graphkin_service.settings import Settings
    from tests.servers import free_port

    async def start(app):
        async with app.router.lifespan_context(app):
            assert current_budget().remote is None
            changed = {key: value for key, value in state().items() if value != before[key]}
            assert not changed, changed

    scheduler = f"tcp://127.0.0.1:{free_port()}"  # never called, as there is no work for it
    asyncio.run(start(create_app(Settings(data_dir=folder, scheduler=scheduler))))


def random_graph(rng):
    nodes = rng.choice([1, 3, 20, 150])
    edges = [[rng.randrange(nodes), rng.randrange(nodes)] for _ in range(rng.choice([0, 2, 150]))]
    extras = {
        "directed": True,
        "node_labels": [rng.choice(["a", 1, 2.5, ["a", 1], None]) for _ in range(nodes)],
        "node_ids": list(range(nodes)),
        "node_attributes": [[rng.randrange(9), 1] for _ in range(nodes)],
        "edge_labels": [rng.choice("ab") for _ in edges],
        "edge_weights": [rng.randrange(9) for _ in edges],
        "edge_attributes": [rng.randrange(9) for _ in edges],
        "metadata": {"a": 1},
    }
    graph = {"edges": edges, "num_nodes": nodes, "multigraph": rng.random() < 0.8}
    if rng.random() < 0.1:
        edges.append(rng.choice([[0], [0, 999], []]))
    return graph | {key: value for key, value in extras.items() if rng.random() < 0.2}


def loop_never_compiles(folder):
    """numba takes its compiler's lock to load a kernel from disk too."""
    import httpx
    from numba.core import event

    from graphkin_service.api.app import create_app
    from graphkin_service.api.quick_pairs import QUICK_METHODS
    from graphkin_service.settings import Settings

    on_loop, rng = [], random.Random(0)

    class Listener(event.Listener):
        def on_start(self, _):
            on_loop.append(threading.current_thread() is threading.main_thread())

        def on_end(self, _):
            pass

    async def ask(app):
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        async with app.router.lifespan_context(app), client:
            event.register("numba:compiler_lock", Listener())
            for _ in range(900):
                method = {
                    "name": rng.choice(QUICK_METHODS),
                    "metric": rng.choice(["dot", "tanimoto", "intersection", "containment"]),
                }
                if method["name"] != "multiscale":
                    method["iterations"] = rng.choice([0, 1, 3, 100])
                method |= {"use": []} if rng.random() < 0.1 else {}
                method |= {"block": 0} if method["name"] == "wl" and rng.random() < 0.2 else {}
                pair = {"a": random_graph(rng), "b": random_graph(rng)}
                body = pair | {"method": method, "normalize": rng.random() < 0.5}
                answer = await client.post("/similarity", json=body)
                assert answer.is_success or answer.json()["code"] == "invalid_graph", answer.text
                assert not any(on_loop), body
            on_loop.clear()
            cold = {"a": {"edges": [[0, 1]]}, "b": {"edges": [[0, 2]]}, "method": "shortest_path"}
            assert (await client.post("/similarity", json=cold)).is_success
            assert set(on_loop) == {False}

    asyncio.run(ask(create_app(Settings(data_dir=folder, log_level="error"))))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
