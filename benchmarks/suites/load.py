"""The service under strain, on loopback: `python -m benchmarks.suites.load [PART] [--seconds N]`.

overload    mixed requests arriving at twice the rate at which they can be served
isolation   /similarity of molecules, while a fit and a large matrix are running
"""

import argparse
import asyncio
import itertools
import json
import random
import re
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from http.client import HTTPConnection
from multiprocessing import get_context

import numpy as np
import psutil

from benchmarks.harness import duration, print_header, print_row, tu_graphs
from tests.servers import Graphkin

MOST_CONNECTIONS = 4000  # more than all the queues hold, so that it is the service that refuses
PROBE_PAUSE_SECONDS = 0.01


def probe(port, verb, path, bodies, seconds):
    """Latencies of one caller. Run in a process of its own, so that making load cannot delay it."""
    connection, latencies = HTTPConnection("127.0.0.1", port, timeout=60), []
    end = time.monotonic() + seconds
    for body in itertools.cycle(bodies):
        start = time.perf_counter()
        connection.request(verb, path, body)
        response = connection.getresponse()
        response.read()
        latencies.append(time.perf_counter() - start)
        assert response.status == 200, response.status
        if time.monotonic() > end:
            break
        time.sleep(PROBE_PAUSE_SECONDS)
    return latencies


def mixed_requests(graphs):
    """A hundred raw requests. Upserts replace stored graphs, so the collection does not grow."""
    rng = random.Random(0)

    def some(count):
        return rng.sample(graphs, count)

    kinds = [
        (66, "POST /similarity", lambda: dict(zip("ab", some(2), strict=True))),
        (15, "POST /search", lambda: {"collection": "load", "graphs": some(1)}),
        (10, "POST /embed", lambda: {"graphs": some(50)}),
        (5, "PUT /collections/load/graphs", lambda: {"graphs": some(10)}),
        (2, "POST /embed", lambda: {"graphs": some(2000)}),
        (2, "POST /similarity/matrix", lambda: {"graphs": some(1000)}),
    ]
    requests = []
    for count, line, make in kinds:
        for body in (json.dumps(make()) for _ in range(count)):
            head = f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
            requests.append((head + body).encode())
    return rng.sample(requests, len(requests))


class Callers:
    def __init__(self, port, requests):
        self.port, self.requests = port, itertools.cycle(requests)
        self.statuses, self.idle = Counter(), []

    async def call(self):
        if self.idle and time.monotonic() - self.idle[-1][0] < 2:  # or the server may close it
            _, reader, writer = self.idle.pop()
        else:
            self.hang_up()
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port, limit=2**20)
        try:
            writer.write(next(self.requests))
            head = await reader.readuntil(b"\r\n\r\n")
            unread = int(re.search(rb"content-length: (\d+)", head)[1])
            while unread:
                unread -= len(await reader.readexactly(min(unread, 2**18)))
        except (ConnectionError, asyncio.IncompleteReadError):
            self.statuses["broken"] += 1
            writer.close()
        else:
            self.statuses[head[9:12].decode()] += 1
            self.idle.append((time.monotonic(), reader, writer))

    def hang_up(self):
        while self.idle:
            self.idle.pop()[2].close()

    async def capacity(self, seconds):
        """Requests a second when eight callers each wait for their answer."""

        async def keep_calling():
            while time.monotonic() < start + seconds:
                await self.call()

        for _ in range(200):  # first each kind, so that nothing is still to be compiled
            await self.call()
        self.statuses.clear()
        start = time.monotonic()
        await asyncio.gather(*(keep_calling() for _ in range(8)))
        self.hang_up()
        assert set(self.statuses) == {"200"}, self.statuses
        return self.statuses.total() / (time.monotonic() - start)

    async def offer(self, rate, seconds):
        """Send on schedule, whether or not earlier requests have been answered."""
        self.statuses.clear()
        start, pending = time.monotonic(), set()
        for number in range(int(rate * seconds)):
            await asyncio.sleep(start + number / rate - time.monotonic())
            if len(pending) < MOST_CONNECTIONS:
                pending.add(task := asyncio.create_task(self.call()))
                task.add_done_callback(pending.discard)
            else:
                self.statuses["not sent"] += 1
        await asyncio.gather(*pending)
        self.hang_up()


def memory_samples(server, seconds):
    process, samples = psutil.Process(server.process.pid), []
    for _ in range(200):
        time.sleep(seconds / 200)
        samples.append(process.memory_info().rss)
    return samples


def latency_row(measure, latencies):
    median, tail = np.percentile(latencies, [50, 99])
    value = f"{duration(tail)} (median {duration(median)}, {len(latencies)} calls)"
    print_row(f"{measure}, 99th percentile", value)


def overload(server, graphs, prober, seconds):
    callers = Callers(server.port, mixed_requests(graphs))
    capacity = asyncio.run(callers.capacity(min(seconds / 4, 15)))
    health = prober.submit(probe, server.port, "GET", "/healthz", [None], seconds)
    with ThreadPoolExecutor() as watcher:
        memory = watcher.submit(memory_samples, server, seconds)
        asyncio.run(callers.offer(2 * capacity, seconds))
    statuses = callers.statuses
    print_row("Capacity, and the rate offered", f"{capacity:.0f} and {2 * capacity:.0f} a second")
    counts = ", ".join(f"{status}: {count}" for status, count in sorted(statuses.items()))
    print_row(f"Answers in {seconds:g} s", counts)
    _, *fifths = np.median(np.reshape(memory.result(), (5, -1)), axis=1) / 2**20
    sizes = ", ".join(f"{size:.0f}" for size in fifths) + " MiB"
    print_row("Median memory in each fifth of the run but the first", sizes)
    latency_row("/healthz", health.result())


def isolation(server, graphs, prober, seconds):
    pairs = [json.dumps({"a": a, "b": b}).encode() for a, b in itertools.pairwise(graphs[:500])]
    matrix = json.dumps({"graphs": graphs})

    def fit():
        return server.call("PUT", "/models/load", {"collection": "load"}, status=202)

    def large_matrix():
        with server.http.stream("POST", "/similarity/matrix", content=matrix) as response:
            for _ in response.raise_for_status().iter_raw():
                pass

    large_matrix()
    jobs, matrices = [fit(), fit()], 0  # one waits its turn, so that a fit is always running
    scores = prober.submit(probe, server.port, "POST", "/similarity", pairs, seconds)
    while not scores.done():
        large_matrix()
        matrices += 1
        status = server.call("GET", f"/jobs/{jobs[0]['id']}")["status"]
        assert status != "failed"
        if status == "succeeded":
            jobs = [jobs[1], fit()]
    for job in jobs:
        server.call("DELETE", f"/jobs/{job['id']}")
    beside = f"beside fits and {matrices} matrices of {len(graphs)} molecules"
    latency_row(f"/similarity {beside}", scores.result())


def main():
    parts = {"overload": (overload, 600), "isolation": (isolation, 60)}
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=parts, help="by default both")
    parser.add_argument("--seconds", type=float, help="by default 600 and 60")
    arguments = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * MOST_CONNECTIONS, most_files))
    graphs = tu_graphs("NCI1")
    print_header("Measure", "Result")
    for name in [arguments.part] if arguments.part else parts:
        run, seconds = parts[name]
        with (
            tempfile.TemporaryDirectory() as folder,
            Graphkin(folder) as server,
            ProcessPoolExecutor(1, get_context("spawn")) as prober,
        ):
            server.upsert("load", graphs)
            prober.submit(probe, server.port, "GET", "/healthz", [None], 0).result()
            run(server, graphs, prober, arguments.seconds or seconds)


if __name__ == "__main__":
    main()
