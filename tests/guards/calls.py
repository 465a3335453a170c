"""A service with a key, and callers that misbehave."""

import json
import socket
from http.client import HTTPResponse

from prometheus_client.parser import text_string_to_metric_families

from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.servers import Graphkin

KEY, READ_KEY = "key-that-writes", "key-that-reads"
PAIR = {"a": PATH_ABA, "b": TRIANGLE_ABA}
ANY_COST = {"max_request_seconds": 10**6, "max_memory_bytes": 10**12}
STRICT_LIMITS = ANY_COST | {
    "max_body_bytes": 2_000_000,
    "max_queued_bytes": 3_000_000,
    "max_queued_heavy_requests": 1,
    "max_wait_seconds": 3,
    "max_stall_seconds": 1,
}


def endless(graphs=4000):
    """Minutes of work in small chunks, under a method whose kernels are loaded."""
    method = {"name": "wl_attributed", "iterations": 100}
    path = {"edges": [[0, 1]], "edge_weights": [2], "num_nodes": 2000}
    return {"graphs": [path] * graphs, "others": [path], "method": method}


class Guarded(Graphkin):
    def __init__(self, folder, *arguments, **settings):
        super().__init__(folder, *arguments, api_key=KEY, **settings)
        self.http.headers["authorization"] = f"Bearer {KEY}"

    def begin(self, path, body=b"", *, length=None):
        """A connection on which a POST has been sent, or only the start of one."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        connection = self.connect()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
        connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
        return connection

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def metric(self, name, **labels):
        """The sum of the series with these labels."""
        text = self.http.get("/metrics").text
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"graphkin_{name}" and labels.items() <= sample.labels.items()
        )

    def logged(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]


def answer_on(connection):
    with connection:
        response = HTTPResponse(connection)
        response.begin()
        return response.status, json.loads(response.read())
