import gzip
import json
import resource
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from tests.graphs import PATH_ABA
from tests.guards.calls import PAIR, STRICT_LIMITS, answer_on, endless
from tests.servers import wait_until

MIB = 2**20
EDGE = b'{"edges":[[0,1]]}'


@contextmanager
def capped(server, *, seconds, memory):
    """The server may take only so much more memory, and must spend only so much CPU time."""
    process = psutil.Process(server.process.pid)
    before = process.rlimit(resource.RLIMIT_DATA)
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + memory, before[1]))
    start = sum(process.cpu_times()[:2])
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_DATA, before)
    assert sum(process.cpu_times()[:2]) - start < seconds


def test_real_work_fits_the_default_limits(server):
    molecule = {"edges": [[at, at + 1] for at in range(29)], "node_labels": list("CCN" * 10)}
    embeddings = server.post("/embed", graphs=[molecule] * 10_000)["embeddings"]
    assert embeddings == server.post("/embed", graphs=[molecule])["embeddings"] * 10_000
    nodes = 100_000
    ring = {"edges": [[at, (at + step) % nodes] for at in range(nodes) for step in (1, 2)]}
    assert server.post("/similarity", a=ring, b=ring)["similarity"] == 1


def listed(item, count, key=b"graphs"):
    return b'{"%b":[%b%b]}' % (key, (item + b",") * (count - 1), item)


def as_json(**body):
    return lambda: json.dumps(body)


GZIP, LINES = {"content-encoding": "gzip"}, {"content-type": "application/x-ndjson"}
TINY = {"edges": [[0, 1]]}
EXCESSES = {
    "gzip": ("/embed", lambda: gzip.compress(b" " * MIB) * 4000, GZIP, "body_too_large"),
    "graphs": ("/embed", lambda: listed(EDGE, 2_000_000), {}, "too_large"),
    "not graphs": ("/embed", lambda: listed(b"[]", 10_000_000), {}, "too_large"),
    "lines": ("/embed", lambda: (EDGE + b"\n") * 2_000_000, LINES, "too_large"),
    "keys": ("/embed", lambda: b'{%b"k":0}' % (b'"k":0,' * 5_000_000), {}, "too_large"),
    "setting": ("/embed", lambda: listed(b"[]", 10_000_000, b"method"), {}, "too_large"),
    "nesting": ("/embed", lambda: listed(b"[" * 100 + b"]" * 100, 1), {}, "too_large"),
    "unclosed": ("/embed", lambda: b'{"graphs":' + b"[" * 10_000_000, {}, "too_large"),
    "cut short": ("/embed", lambda: listed(b"[]", 10_000_000)[:-9], {}, "malformed_body"),
    "nodes": ("/embed", as_json(graphs=[TINY | {"num_nodes": 2**31 - 1}]), {}, "too_expensive"),
    "node number": ("/embed", as_json(graphs=[{"edges": [[0, 2**30]]}]), {}, "too_expensive"),
    "matrix": ("/similarity/matrix", as_json(graphs=[TINY] * 6000), {}, "too_large"),
    "dimensions": ("/embed", as_json(graphs=[TINY] * 100, dimensions=MIB), {}, "too_large"),
    "iterations": (
        "/embed",
        as_json(graphs=[TINY], method={"name": "wl", "iterations": 10**9}),
        {},
        "invalid_parameter",
    ),
}


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="the cap needs Linux")
@pytest.mark.parametrize("excess", EXCESSES)
def test_excess_is_refused_in_little_time_and_memory(server, excess):
    path, make, headers, code = EXCESSES[excess]
    content = make()
    with capped(server, seconds=1, memory=300 * MIB):
        response = server.http.post(path, content=content, headers=headers)
    assert response.json()["code"] == code
    assert response.status_code == (413 if code == "body_too_large" else 422)


def test_info_shows_the_limits(strict):
    assert STRICT_LIMITS.items() <= strict.call("GET", "/info")["limits"].items()


def test_a_large_body_is_refused_whether_or_not_it_says_so(strict):
    assert answer_on(strict.begin("/embed", length=10**12))[0] == 413
    strict.call("POST", "/embed", content=iter([b" " * MIB] * 3), status=413)


def test_stored_graphs_count_towards_the_body(strict, name):
    strict.upsert(name, [PATH_ABA | {"id": 0, "metadata": {"note": "x" * 300_000}}])
    references = [{"collection": name, "id": 0}] * 1000
    assert strict.post("/embed", graphs=references, status=422)["code"] == "too_large"


def test_queued_bytes_are_bounded_and_given_back(strict):
    padded = json.dumps(PAIR) + " " * 1_500_000
    with strict.begin("/embed", b" " * 1_900_000, length=2_000_000):
        wait_until(lambda: strict.metric("queued_bytes") == 1_900_000, 10)
        refusal = strict.http.post("/similarity", content=padded)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert strict.post("/similarity", **PAIR)["similarity"] > 0
    wait_until(lambda: strict.metric("queued_bytes") == 0, 10)
    assert strict.call("POST", "/similarity", content=padded)["similarity"] > 0


def test_stalled_callers_are_dropped(strict):
    with ExitStack() as stack:
        silent, in_headers = (stack.enter_context(strict.connect()) for _ in range(2))
        in_headers.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        in_body = stack.enter_context(strict.begin("/embed", b" " * 100_000, length=200_000))
        not_reading = strict.begin("/similarity/matrix", {"graphs": [PATH_ABA] * 2000})
        stack.enter_context(not_reading)
        assert not_reading.recv(12) == b"HTTP/1.1 200"
        wait_until(lambda: strict.metric("queued_bytes") == 0, 20, pause=0.2)
        for connection in (silent, in_headers, in_body):
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""


def test_headers_cannot_grow_without_end(strict):
    with strict.connect() as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET / HTTP/1.1\r\nPadding: " + b"x" * 50 * MIB)


def heavy(strict, level):
    return strict.metric(level, lane="heavy")


def test_heavy_work_queues_apart_and_stops_when_its_caller_goes(strict, name):
    before = strict.metric("request_duration_seconds_count", status="499")
    with strict.begin("/similarity/matrix", endless()):
        wait_until(lambda: heavy(strict, "requests_running") == 1, 10)
        with strict.begin("/similarity/matrix", endless()):
            wait_until(lambda: heavy(strict, "queue_depth") == 1, 10)
            assert answer_on(strict.begin("/embed", length=MIB))[0] == 429
            assert strict.post("/similarity", **PAIR)["similarity"] > 0
            assert strict.upsert(name, [PATH_ABA])["upserted"] == 1
            assert strict.call("GET", f"/collections/{name}")["count"] == 1
    wait_until(lambda: heavy(strict, "requests_running") == 0, 10)
    assert strict.metric("request_duration_seconds_count", status="499") == before + 2
    gone = wait_until(
        lambda: [
            line
            for line in strict.logged()
            if line.get("lane") == "heavy" and line["status"] == 499
        ],
        10,
    )
    assert all(line["ms"] < 1000 * STRICT_LIMITS["max_wait_seconds"] for line in gone)


def test_work_stops_at_its_deadline(strict):
    assert strict.post("/similarity/matrix", **endless(), status=422)["code"] == "timed_out"
    assert heavy(strict, "requests_running") == 0
