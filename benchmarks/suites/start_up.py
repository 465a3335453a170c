"""How soon the service is ready, and what requests wait for: with nothing compiled, then again."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.harness import duration, print_header, print_row
from benchmarks.interfaces import OPERATIONS, Http, Library
from benchmarks.workloads import Inputs, random_graph
from graphkin import Client, read_graphs
from graphkin_kernels import METHOD_NAMES
from tests.servers import Graphkin

EXAMPLES = Path(__file__).parents[2] / "examples"
RICH = [random_graph(12, seed) | {"id": seed} for seed in range(12)]
PLAIN = [{key: graph[key] for key in graph.keys() - {"node_attributes"}} for graph in RICH]


def seconds_of(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def report(measure, seconds):
    print_row(measure, duration(seconds))


def start(server, which):
    report(f"Ready, at {which}", seconds_of(server.start))
    idle_memory(server, "then")


def idle_memory(server, when):
    time.sleep(2)
    memory = psutil.Process(server.process.pid).memory_info().rss / 1e6
    print_row(f"Memory when idle {when}", f"{memory:.0f} MB")


def after_large_requests(server):
    graphs = [random_graph(30, seed) for seed in range(4000)]
    server.post("/similarity/matrix", graphs=graphs, encoding="base64")
    server.post("/similarity", a=random_graph(200_000), b=graphs[0])
    idle_memory(server, "after a matrix of 4,000 graphs and a graph of 200,000 nodes")


def first_use(server):
    """What the README has a newcomer do."""
    client = Client(server.url)
    client.upsert("molecules", read_graphs(EXAMPLES / "molecules.csv", target_column="family"))
    calls = {
        "search": lambda: client.search("molecules", ["CCCCO"]),
        "pattern match": lambda: client.match("molecules", "C(=O)O"),
        "edit distance": lambda: client.explain("CCO", "CCCN", method="edit_distance"),
        "fit": lambda: client.fit("families", "molecules"),
        "prediction": lambda: client.classify("families", ["CCCCN"]),
    }
    for name, call in calls.items():
        report(f"The first {name} then", seconds_of(call))


def beside_compilations(server):
    pair, waits = {"a": RICH[0], "b": RICH[1]}, []
    with ThreadPoolExecutor(1) as pool:
        names = ("wegl", "shortest_path", "subgraph")
        compiling = [pool.submit(server.post, "/similarity", **pair, method=n) for n in names]
        while not compiling[-1].done():
            waits.append(seconds_of(server.post, "/similarity", **pair))
            waits.append(seconds_of(server.post, "/embed", graphs=PLAIN, method="wl"))
            time.sleep(0.01)
    assert all(future.result() for future in compiling)
    report(f"Slowest of {len(waits):,} requests while three methods compile", max(waits))


def first_requests(server):
    """Each loads its kernels from disk. A model does that when it is imported."""
    waits = {}
    for graphs in (PLAIN, RICH):
        inputs = Inputs(graphs[:2], graphs, graphs, graphs[:1])
        server.upsert("known", graphs)
        http = Http(server, inputs)
        for name in METHOD_NAMES:
            library = Library(name, inputs)
            for model in ("embedder", "classifier"):
                path, content = f"/models/{model}/import", getattr(library, model).to_bytes()
                waits[seconds_of(server.call, "PUT", path, content=content)] = f"{name}, import"
            for operation in OPERATIONS:
                if operation != "embed" or library.embedder.method.has_embedding:
                    waits[seconds_of(http.send, operation)] = f"{name}, {operation}"
    report(f"Slowest of {len(waits)} first requests ({waits[max(waits)]})", max(waits))


if __name__ == "__main__":
    print_header("Measure", "Result")
    with tempfile.TemporaryDirectory() as folder:
        server = Graphkin(folder, kernel_dir=Path(folder) / "kernels", compile_ahead=True)
        try:
            start(server, "the first start")
            first_use(server)
            beside_compilations(server)
            server.stop()
            command = [server.program, "compile"]
            subprocess.run(command, env=server.environment, check=True, capture_output=True)
            start(server, "a later start")
            after_large_requests(server)
            first_requests(server)
            idle_memory(server, "after those, with every method loaded")
        finally:
            server.stop()
