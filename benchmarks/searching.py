"""Timing single queries, for the suites `search` and `scale`."""

import http.client
import json
import time
from contextlib import closing

from benchmarks import molecules
from benchmarks.harness import Timing, timed

K, SINGLE_QUERIES = 10, 100


def build_index(server, collection, method):
    job = server.post(f"/collections/{collection}/indexes", method=method)
    while job["status"] in ("queued", "running"):
        time.sleep(0.1)
        job = server.call("GET", f"/jobs/{job['id']}")
    assert job["status"] == "succeeded", job


def over_http(server, collection, method, count=SINGLE_QUERIES, timer=None):
    """Graphs are sent, so this also times reading and representing them."""
    bodies = [
        json.dumps({"collection": collection, "graphs": [graph], "method": method}).encode()
        for graph in molecules.queries()[:count]
    ]
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:

        def ask(body):
            connection.request("POST", "/search", body)
            hits = json.loads(connection.getresponse().read())["results"][0]
            return [(hit["id"], hit["similarity"]) for hit in hits]

        return each(ask, bodies, timer or timed)


def one_by_one(rows):
    return [rows.take([row]) for row in range(SINGLE_QUERIES)]


def each(work, items, timer=timed):
    """The mean time for an item."""
    timing = timer(lambda: [work(item) for item in items])
    return Timing(timing.seconds / len(items), timing.first_call / len(items), timing.result)


def once(work):
    """For work too long to repeat."""
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    return Timing(seconds, seconds, result)
