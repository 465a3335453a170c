"""An index three times the budget, on four Dask workers, against its segments in one process.

    python -m benchmarks.suites.dask_search [--graphs N] [--method NAME]

The graphs are those of the suite `search`. They are loaded into a Redis, which takes about a
kilobyte for each.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import distributed

from benchmarks import molecules
from benchmarks.harness import duration, print_header, print_row
from graphkin_kernels import GraphBatch, make_method
from graphkin_service.engine import Engine
from graphkin_service.settings import Settings
from tests.servers import DaskScheduler, DaskWorker, Graphkin, Redis

NAME, WORKERS, QUERIES, GRAPHS_PER_WRITE = "edited", 4, 200, 20_000


def put(server, lines):
    body = b'{"graphs":[%b]}' % b",".join(lines)
    server.http.put(f"/collections/{NAME}/graphs", content=body).raise_for_status()


def clocked(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main(count, method):
    with ExitStack() as stack:
        start = stack.enter_context
        folder = Path(start(tempfile.TemporaryDirectory()))
        store = {"store_url": start(Redis(folder)).url, "allow_volatile_store": True}
        server = start(Graphkin(folder, **store))
        with molecules.edited_file().open("rb") as file:
            lines = islice(file, count)
            while chunk := list(islice(lines, GRAPHS_PER_WRITE)):
                put(server, chunk)
        scheduler = start(DaskScheduler(folder))
        workers = [DaskWorker(folder, scheduler, nanny=False) for _ in range(WORKERS)]
        for worker in workers:
            worker.environment["GRAPHKIN_THREADS"] = "1"
            start(worker)
        dask = start(distributed.Client(scheduler.address, set_as_default=False))

        def engine(name, **settings):
            return start(closing(Engine(Settings(data_dir=folder / name, **store, **settings))))

        def build(engine):
            return clocked(lambda: engine.indexes.build(NAME, method, lambda done: None))

        alone = engine("alone")
        local, local_seconds = build(alone)
        budget = local.index.nbytes // 3
        spread = engine("spread", scheduler=scheduler.address, index_bytes=budget)
        remote, remote_seconds = build(spread)
        print(
            f"\n{count:,} graphs under {method.name}: {remote.index.nbytes / 1e6:.0f} MB in "
            f"{len(remote.parts)} parts, with a budget of {budget / 1e6:.0f} MB. Built in "
            f"{duration(remote_seconds)}, and by one process in {duration(local_seconds)}."
        )
        batches = [GraphBatch.from_graphs([graph]) for graph in molecules.split()[0][:QUERIES]]
        queries = [(method.represent(b), method.with_matched_labels(b)) for b in batches]

        def search(index, query):
            return index.search(query[0], 10, graphs=query[1])

        def on_dask(query):
            return search(spread.indexes.current(NAME, method).index, query)

        def compare(when):
            """The hits are also checked against an index that was built without Dask."""
            current = spread.indexes.current(NAME, method)
            copy, apart = current.copied(folder).index, alone.indexes.current(NAME, method).index
            expected = [search(apart, query) for query in queries]
            assert [search(copy, query) for query in queries] == expected
            theirs = [clocked(lambda query=query: search(copy, query))[1] for query in queries]
            found, ours = zip(*(clocked(lambda q=q: on_dask(q)) for q in queries), strict=True)
            assert list(found) == expected
            here, there = statistics.median(theirs), statistics.median(ours)
            times = here, there, there - here, statistics.quantiles(ours, n=20)[-1]
            print_row(when, *map(duration, times), f"{max(held_bytes(dask)) / 1e6:.0f} MB")

        print_header(
            "Top 10", "One process", "Dask", "Added", "Dask, 95th percentile", "Fullest worker"
        )
        compare("Four workers")
        with molecules.edited_file().open("rb") as file:
            put(server, [line.rstrip()[:-1] + b',"target":1}' for line in islice(file, 400)])
        _, after_write = clocked(lambda: on_dask(queries[0]))
        compare("After 400 graphs are replaced")
        expected = on_dask(queries[0])
        max(workers, key=lambda worker: sum(held_bytes(dask, [worker.address]))).kill()
        found, after_kill = clocked(lambda: on_dask(queries[0]))
        assert found == expected
        compare("After the fullest worker is killed")
        print(
            f"\nThe first query took {duration(after_write)} after the write, and "
            f"{duration(after_kill)} after the kill. All hits were equal."
        )


def held_bytes(dask, workers=None):
    sizes = dask.nbytes(summary=False)
    held = dask.has_what(workers).values()
    return [sum(sizes.get(key, 0) for key in keys if key.startswith("index-")) for keys in held]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--graphs", type=int, default=molecules.MILLION)
    parser.add_argument("--method", default="wl")
    arguments = parser.parse_args()
    main(arguments.graphs, make_method(arguments.method))
