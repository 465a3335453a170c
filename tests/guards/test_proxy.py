"""Connections: offers of HTTP/2, and the Caddyfile in front of two replicas."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.graphs import PATH_ABA
from tests.guards.calls import PAIR, STRICT_LIMITS
from tests.guards.proxy import Caddy, name_server
from tests.servers import DURABLE, Graphkin, Redis, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs 127.0.0.2")

ADDRESSES = ["127.0.0.1", "127.0.0.2"]
KEEP_ALIVE_SECONDS = 5  # far less than the default, so that the tests need not wait long
OFFER = "Upgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """As in Compose, the replicas share a store, a name and a port."""
    folder = tmp_path_factory.mktemp("proxy")
    with ExitStack() as stack:
        store = stack.enter_context(Redis(folder / "store", **DURABLE))
        settings = {"store_url": store.url, "keep_alive_seconds": KEEP_ALIVE_SECONDS}
        replicas = [Graphkin(folder / each, host=each, **settings) for each in ADDRESSES]
        port = replicas[0].port
        for replica, address in zip(replicas, ADDRESSES, strict=True):
            replica.port = port
            replica.url = replica.http.base_url = f"http://{address}:{port}"
            stack.enter_context(replica)
        resolver = stack.enter_context(name_server(ADDRESSES))
        proxy = stack.enter_context(Caddy(folder / "caddy", resolver, port))
        yield SimpleNamespace(proxy=proxy, replicas=replicas)


@pytest.fixture(params=["direct", "proxied"])
def url(request, cluster):
    return (cluster.replicas[0] if request.param == "direct" else cluster.proxy).url


def curl_http2(url, body, *options):
    command = ["curl", "-sSv", "--http2", "--fail-with-body", "--data-binary", "@-", *options, url]
    done = subprocess.run(command, input=body, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "> Upgrade: h2c" in done.stderr
    return json.loads(done.stdout)


def test_a_post_that_offers_http2_keeps_its_body(url):
    expected = httpx.post(f"{url}/similarity", json=PAIR, timeout=120).json()
    assert 0 < expected["similarity"] < 1
    assert curl_http2(f"{url}/similarity", json.dumps(PAIR)) == expected


@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"]], ids=len)
@pytest.mark.parametrize("count", [2, 2000])
def test_an_upsert_that_offers_http2_stores_every_line(url, name, framing, count):
    graphs = [PATH_ABA | {"id": at, "metadata": {"note": "x" * 1000}} for at in range(count)]
    lines, path = "\n".join(map(json.dumps, graphs)), f"{url}/collections/{name}"
    options = ["-X", "PUT", "-H", "Content-Type: application/x-ndjson", *framing]
    assert curl_http2(f"{path}/graphs", lines, *options)["ids"] == list(range(count))
    assert httpx.get(path).json()["count"] == count


@pytest.mark.parametrize("piece", [1, 10_000])
def test_offers_are_declined_however_the_bytes_arrive(cluster, piece):
    body, replica = json.dumps(PAIR), cluster.replicas[0]
    head = f"POST /similarity HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n{OFFER}"
    requests = "".join(
        f"{head}Connection: {tokens}\r\n\r\n{body}" for tokens in ("Upgrade", "Upgrade, close")
    ).encode()
    with socket.create_connection(("127.0.0.1", replica.port), timeout=60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for start in range(0, len(requests), piece):
            connection.sendall(requests[start : start + piece])
        answers = connection.makefile("rb").read()
    assert answers.count(replica.http.post("/similarity", json=PAIR).content) == 2


def test_an_idle_connection_is_not_taken_for_a_stalled_one(strict):
    with strict.connect() as connection:
        for pause in (0, 2.5 * STRICT_LIMITS["max_stall_seconds"]):
            time.sleep(pause)
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            response = HTTPResponse(connection)
            response.begin()
            assert json.loads(response.read()) == {"status": "ok"}


def post_together(url, count):
    """Each holds its body back until all are under way, so each needs a connection to a replica."""

    def slowly():
        yield b" " * 8192
        time.sleep(0.3)
        yield json.dumps(PAIR).encode()

    with httpx.Client(timeout=120) as client, ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: client.post(url, content=slowly()), range(count)))


def test_the_proxy_closes_idle_connections_before_the_replicas_do(cluster):
    """Were it the other way round, a POST could meet a closing connection and get a 502.

    The side that closes first is the one left in TIME_WAIT.
    """

    def proxy_sides(source, status):
        return {
            (each.laddr, each.raddr)
            for each in source.net_connections("tcp4")
            if each.status == status and each.raddr and each.raddr.port == cluster.replicas[0].port
        }

    caddy = psutil.Process(cluster.proxy.process.pid)
    answers = post_together(f"{cluster.proxy.url}/similarity", 16)
    assert {answer.status_code for answer in answers} == {200}
    idle = proxy_sides(caddy, psutil.CONN_ESTABLISHED)
    assert {replica.ip for _, replica in idle} == set(ADDRESSES)
    wait_until(lambda: idle <= proxy_sides(psutil, psutil.CONN_TIME_WAIT), 20, pause=0.2)


def test_a_post_that_meets_the_end_of_keep_alive_is_answered(cluster):
    """The replicas are frozen over the moment when they would hang up, which widens the race."""
    url = f"{cluster.proxy.url}/similarity"
    post_together(url, 16)
    time.sleep(KEEP_ALIVE_SECONDS - 0.5)
    with ThreadPoolExecutor(1) as pool:
        with cluster.replicas[0].frozen(), cluster.replicas[1].frozen():
            answers = pool.submit(post_together, url, 16)
            time.sleep(1)
        assert {answer.status_code for answer in answers.result()} == {200}


def test_the_proxy_serves_on_when_a_replica_dies(cluster, name):
    path = f"{cluster.proxy.url}/collections/{name}/graphs"
    cluster.replicas[1].kill()
    for at in range(20):
        answer = httpx.put(path, json={"graphs": [PATH_ABA | {"id": at}]}, timeout=120)
        assert answer.status_code == 200, answer.text
    assert cluster.replicas[0].call("GET", f"/collections/{name}")["count"] == 20
    cluster.replicas[1].start()
