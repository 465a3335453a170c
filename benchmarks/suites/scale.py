"""Ten million molecules against one million, in a server and in the library. Linux only.

    python -m benchmarks.suites.scale [GRAPHS] [METHOD]

The store and the indexes are made once and kept in GRAPHKIN_BENCH_DIR, at 1.8 GB for a million.
Building an index is timed only in the run that does it.
"""

import os
import re
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks import molecules
from benchmarks.harness import duration, print_header, print_row
from benchmarks.searching import K, build_index, each, once, one_by_one, over_http
from graphkin_kernels import GraphBatch, make_method
from graphkin_service.indexing.saved import SavedIndexes
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from tests.servers import Graphkin

CHECKED = 3


def measure(count, method):
    """Yields each measure's name, its value and how to show that."""
    name, data = molecules.stored(count), molecules.SERVED / "graphkin-data"
    with closing(open_store(Settings(data_dir=data))) as store:
        saved = SavedIndexes(store, data / "indexes", None).of(store.collection(name), method)

    with Graphkin(molecules.SERVED) as server:
        if not saved.about():
            yield (
                "building the index",
                once(lambda: build_index(server, name, method.name)).seconds,
                duration,
            )
            yield "the server's peak memory in that", memory(server, "VmHWM"), gigabytes
        for files in ("on disk only", "in the system's cache"):
            server.kill()
            for path in saved.path.glob("*.segment"):
                set_cached(path, files != "on disk only")
            server.start()
            first = over_http(server, name, method.name, 1, once)
            yield f"first query after a restart, files {files}", first.seconds, duration
        # Meanwhile the server also checks the files, which would slow the timed queries.
        over_http(server, name, method.name, molecules.HELD_OUT, once)
        remote = over_http(server, name, method.name)
        yield "a query through HTTP", remote.seconds, duration
        yield "the server's resident memory after 1,000 queries", memory(server, "VmRSS"), gigabytes
        yield "its peak", memory(server, "VmHWM"), gigabytes
        yield "its own memory, without the files'", memory(server, "RssAnon"), gigabytes

    index = saved.folder.load(method.comparator)
    queries = method.represent(GraphBatch.from_graphs(molecules.queries()))
    local = each(index.search, one_by_one(queries))
    assert remote.result == [[hit[:2] for hit in found.neighbours[0]] for found in local.result]
    expected = best_scores(method, index, queries.take(slice(CHECKED)))
    scores = [[similarity for _, similarity in hits] for hits in remote.result[:CHECKED]]
    np.testing.assert_allclose(scores, expected, rtol=1e-12)
    yield "a query in the library, from its map", local.seconds, duration
    scanned = sum(segment.searcher.scanned_bytes for segment in index.segments)
    yield "bytes a graph that queries scan", scanned / count, "{:.0f}".format
    on_disk = sum(path.stat().st_size for path in saved.path.iterdir())
    yield "bytes a graph on disk", on_disk / count, "{:.0f}".format


def best_scores(method, index, queries):
    """By scoring every graph."""

    def write(path):
        every = (each.searcher.take(np.flatnonzero(each.alive)) for each in index.segments)
        scores = np.hstack(
            [method.comparator.merged(queries, rows, normalize=True) for rows in every]
        )
        np.save(path, np.sort(scores)[:, : -K - 1 : -1])

    return np.load(molecules.kept(f"best-{method.feature_version}-{len(index)}.npy", write))


def set_cached(path, cached):
    with path.open("rb") as file:
        while cached and file.read(2**20):
            pass
        if not cached:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def memory(server, kind):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{kind}:\s*(\d+)", status)[1])


def gigabytes(size):
    return f"{size / 1e9:.3g} GB"


def main(count=10 * molecules.MILLION, method="wl"):
    sizes = int(count) // 10, int(count)
    small, large = ({row[0]: row[1:] for row in measure(n, make_method(method))} for n in sizes)
    print_header(f"`{method}`", *(f"{size:,} graphs" for size in sizes), "Growth")
    for name, (value, show) in large.items():
        before = small[name][0] if name in small else None
        print_row(
            name,
            show(before) if before else "",
            show(value),
            f"{value / before:.1f}x" if before else "",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
