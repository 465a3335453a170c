"""Counting by a filter, against a top-10 search of the same collection; listing and dumping.

    python -m benchmarks.suites.filters [--graphs N] [--prepare]

The graphs are those of the suite `search`, with seeded random metadata. The loaded collection and
its indexes are kept in GRAPHKIN_BENCH_DIR. `--prepare` only makes them.
"""

import argparse
import http.client
import json
import statistics
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode

import msgspec
import numpy as np

from benchmarks import molecules
from benchmarks.harness import duration, print_header, print_row
from graphkin import Client
from graphkin_kernels import GraphBatch, make_method
from graphkin_service.engine import Engine
from graphkin_service.services.selection import select
from graphkin_service.settings import Settings
from tests.servers import Graphkin

NAME, METHOD, QUERIES, GRAPHS_PER_WRITE = "edited", "wl", 100, 20_000
BUILDS, FIRST_DAY = ["O0", "O1", "O2", "O3"], date(2015, 1, 1)
LOTS = list(range(0, 100_000, 100))
FILTERS = {
    "one value of 100,000": ({"lot": 7}, lambda c: c["lot"] == 7),
    "one value of 4": ({"build": "O2"}, lambda c: c["build"] == 2),
    "`ne`": ({"build": {"ne": "O0"}}, lambda c: c["build"] != 0),
    "a range of numbers": ({"mass": {"gte": 100}}, lambda c: c["mass"] >= 100),
    "a range of dates, nested": ({"run.day": {"lt": "2020-01-01"}}, lambda c: c["day"] < 1826),
    "1,000 values": ({"lot": LOTS}, lambda c: np.isin(c["lot"], LOTS)),
    "three conditions with `$or`": (
        {"mass": {"lt": 500}, "$or": [{"build": "O3"}, {"run.day": {"gte": "2020-01-01"}}]},
        lambda c: (c["mass"] < 500) & ((c["build"] == 3) | (c["day"] >= 1826)),
    ),
}


def columns_of(count):
    rng = np.random.default_rng(0)
    return {
        "mass": rng.uniform(20, 900, count).round(2),
        "build": rng.integers(len(BUILDS), size=count),
        "lot": rng.integers(100_000, size=count),
        "day": rng.integers(3650, size=count),
    }


def prepare(folder, count):
    rows = zip(*(column.tolist() for column in columns_of(count).values()), strict=True)

    def described(line, mass, build, lot, day):
        run = {"day": FIRST_DAY + timedelta(day)}
        metadata = {"mass": mass, "build": BUILDS[build], "lot": lot, "run": run}
        return b'%b,"metadata":%b}' % (line.rstrip()[:-1], msgspec.json.encode(metadata))

    folder.mkdir(exist_ok=True)
    with Graphkin(folder) as server, molecules.edited_file().open("rb") as file:
        lines = (described(line, *row) for row, line in zip(rows, file, strict=False))
        while chunk := list(islice(lines, GRAPHS_PER_WRITE)):
            body = b'{"graphs":[%b]}' % b",".join(chunk)
            server.http.put(f"/collections/{NAME}/graphs", content=body).raise_for_status()
        with Client(server.url) as client:
            client.build_index(NAME, method=METHOD)
            start = time.perf_counter()
            client.count(NAME, filter={"lot": 7})
            print(f"The first filter took {duration(time.perf_counter() - start)}.")


def median_seconds(work, arguments):
    """After one pass that is not timed."""
    times = []
    for argument in arguments * 2:
        start = time.perf_counter()
        work(argument)
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(arguments) :])


def compared(search, queries, count, expected):
    """The time of a search, then of each filter's count."""
    assert [count(where) for where, _ in FILTERS.values()] == expected
    counts = [median_seconds(count, [where] * 20) for where, _ in FILTERS.values()]
    return median_seconds(search, queries), *counts


def over_http(server, queries, expected):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def answer(*request):
        connection.request(*request)
        response = connection.getresponse()
        found = json.loads(response.read())
        assert response.status == 200, found
        return found

    def count(where):
        query = urlencode({"filter": json.dumps(where), "limit": 0})
        return answer("GET", f"/collections/{NAME}/graphs?{query}")["count"]

    bodies = [json.dumps({"collection": NAME, "graphs": [g], "method": METHOD}) for g in queries]
    with closing(connection):
        return compared(lambda body: answer("POST", "/search", body), bodies, count, expected)


def in_process(folder, queries, expected):
    method = make_method(METHOD)
    maps = [method.embed(GraphBatch.from_graphs([graph])) for graph in queries]
    with closing(Engine(Settings(data_dir=folder / "graphkin-data"))) as engine:
        index = engine.indexes.current(NAME, method).index
        return compared(index.search, maps, lambda w: select(engine, NAME, w).count, expected)


def dumps(server):
    where = {"mass": {"lt": 64}}
    print_header("Dump of a twentieth, by a filter", "Graphs a second", "Bytes a graph")
    with Client(server.url) as client, tempfile.TemporaryDirectory() as scratch:
        for format in ("ndjson", "csv", "parquet"):
            path, start = Path(scratch, f"dump.{format}"), time.perf_counter()
            written = client.dump(NAME, path, filter=where)
            rate = written / (time.perf_counter() - start)
            print_row(format, f"{rate:,.0f}", path.stat().st_size // written)
        start = time.perf_counter()
        client.keys(NAME)
        print(f"\nThe report of keys took {duration(time.perf_counter() - start)}.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--graphs", type=int, default=molecules.MILLION)
    parser.add_argument("--prepare", action="store_true")
    arguments = parser.parse_args()
    count = arguments.graphs
    folder = molecules.kept(f"filters-{count}", lambda folder: prepare(folder, count))
    if arguments.prepare:
        return
    queries = [{k: v for k, v in g.items() if k != "id"} for g in molecules.split()[0][:QUERIES]]
    molecules.hiv.cache_clear()  # or the garbage collector walks over it while we time
    columns = columns_of(count)
    expected = [int(holds(columns).sum()) for _, holds in FILTERS.values()]
    with Graphkin(folder) as server:
        served = over_http(server, queries, expected)
        dumps(server)
    direct = in_process(folder, queries, expected)
    print_header(f"Among {count:,} graphs", "Matches", "HTTP", "Ratio", "In process", "Ratio")
    names, matches = ["top-10 search", *FILTERS], ["", *(f"{n:,}" for n in expected)]
    for name, found, ours, bare in zip(names, matches, served, direct, strict=True):
        ratios = f"{ours / served[0]:.1f}x", f"{bare / direct[0]:.1f}x"
        print_row(name, found, duration(ours), ratios[0], duration(bare), ratios[1])


if __name__ == "__main__":
    main()
