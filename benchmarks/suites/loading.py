"""Loading graphs from files: `python -m benchmarks.suites.loading [GRAPHS] [PART ...]`.

The parts are `sqlite`, `redis`, `command` and `archive`.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import molecules
from benchmarks.harness import datasets, duration, print_header, print_row, timed
from graphkin import Client, read_graphs
from graphkin_kernels import DEFAULT_METHOD, GraphBatch, make_method
from tests.servers import DURABLE, Graphkin, Redis

CHECKED = 50


def seconds(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def first_lines(count, path):
    if count == molecules.MILLION:
        return molecules.edited_file()
    with molecules.edited_file().open("rb") as lines, path.open("wb") as file:
        file.writelines(islice(lines, count))
    return path


def parse(path):
    with path.open(encoding="utf-8") as file:
        for line in file:
            json.loads(line)


def served(path, count, folder, row, *, redis):
    with path.open("rb") as file:
        sample = list(map(json.loads, islice(file, 0, None, max(count // CHECKED, 1))))
    with ExitStack() as stack:
        settings = {}
        if redis:
            settings["store_url"] = stack.enter_context(Redis(folder / "redis", **DURABLE)).url
        server = stack.enter_context(Graphkin(folder / f"redis-{redis}", **settings))
        client = stack.enter_context(Client(server.url))
        store = "Redis" if redis else "SQLite"

        def index(name, method):
            job = server.finished(server.post(f"/collections/{name}/indexes", method=method))
            assert job["status"] == "succeeded", job
            return job["result"]["count"]

        methods = ["wl"] if redis else ["wl", DEFAULT_METHOD]
        client.upsert("compiling", sample)
        for method in methods:
            index("compiling", method)
        loading, done = seconds(lambda: client.upsert("edited", path))
        assert done.upserted == count
        assert [client.graph("edited", graph["id"]) for graph in sample] == sample
        row(f"Load into {store}, through the SDK", loading)
        for method in methods:
            indexing, indexed = seconds(lambda method=method: index("edited", method))
            found = client.search("edited", sample, method=method, min_similarity=0.999999)
            assert indexed == count
            for graph, hits in zip(sample, found, strict=True):
                assert graph["id"] in [hit.id for hit in hits]
            row(f"That, and index with `{method}`", loading + indexing)
        again, done = seconds(lambda: client.upsert("edited", path))
        assert (done.unchanged, done.revision) == (count, count)
        row("The same load again", again)
        patches = [{"id": f"g{n}", "metadata": {"lot": n % 7}} for n in range(0, count, 10)]
        patching, answer = seconds(lambda: client.patch("edited", patches))
        assert answer["patched"] == len(patches)
        row("Patch a tenth of them", patching)
        assert client.count("edited", filter={"lot": {"gte": 0}}) == len(patches)
        deleting, gone = seconds(lambda: client.delete_graphs("edited", filter={"lot": {"gte": 0}}))
        assert (gone, client.count("edited")) == (len(patches), count - len(patches))
        row("Delete those by a filter, once counted", deleting)


def command(path, count, folder, row):
    program = Path(sys.executable).parent / "graphkin"
    words = [program, "load", "edited", path, "--data-dir", folder / "local", "--json"]
    loading, output = seconds(lambda: subprocess.check_output(words))
    assert json.loads(output)[0]["count"] == count
    row("`graphkin load` without a server, start included", loading)


def archive():
    path, wl = datasets() / "NCI1.zip", make_method("wl")
    batch = GraphBatch.from_graphs(list(read_graphs(path)))
    ready = timed(lambda: wl.gram(batch))
    whole = timed(lambda: wl.gram(GraphBatch.from_graphs(read_graphs(path))))
    np.testing.assert_array_equal(whole.result, ready.result)
    print_header("WL Gram matrix of NCI1", "Time", "Against a ready batch")
    for work, timing in (("From a ready batch", ready), ("From its zip file", whole)):
        print_row(work, duration(timing.seconds), f"{timing.seconds / ready.seconds:.1f}x")


def main(words):
    count = int(words.pop(0)) if words and words[0].isdecimal() else molecules.MILLION
    parts = words or ["archive", "sqlite", "redis", "command"]
    if "archive" in parts:
        archive()
    if parts == ["archive"]:
        return
    molecules.edited_file()
    molecules.hiv.cache_clear()  # or the garbage collector's walks over it slow json.loads
    with tempfile.TemporaryDirectory(dir=molecules.FOLDER) as name:
        folder = Path(name)
        path = first_lines(count, folder / "graphs.ndjson")
        parsing, _ = seconds(lambda: parse(path))

        def row(work, taken):
            print_row(work, duration(taken), f"{taken / parsing:.2f}x")

        print_header(f"{count:,} molecules in NDJSON", "Time", "Against json.loads")
        row("json.loads of each line", parsing)
        for part in ("sqlite", "redis"):
            if part in parts:
                served(path, count, folder, row, redis=part == "redis")
        if "command" in parts:
            command(path, count, folder, row)


if __name__ == "__main__":
    main(sys.argv[1:])
