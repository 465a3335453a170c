"""uvicorn's HTTP connection, made to decline upgrades, and to drop callers that stall or whose
headers never end.

A timer for each connection watches for stalls, so that a request pays for none.

uvicorn does not document this class or its attributes. This is the only module that uses them, and
the reason for its upper bound; tests/guards has tests of each behaviour, over real sockets.
"""

import asyncio

from httptools import HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_SLOWEST_BYTES_PER_SECOND = 1024
_LARGEST_HEAD_BYTES = 2**19  # above the size of one read, which may also hold an earlier request


class _Parser(HttpRequestParser):
    """httptools skips the body of a request that offers an upgrade, as Java's client and
    `curl --http2` do. Such a request is parsed again without the offer, and answered in HTTP/1.1.
    """

    def __init__(self, connection: "Connection") -> None:
        super().__init__(connection)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        self._connection = connection

    def feed_data(self, data: bytes | bytearray | memoryview) -> None:  # type: ignore[override]
        connection, feed = self._connection, HttpRequestParser.feed_data
        while True:
            try:
                return feed(connection.parser, data)
            except HttpParserUpgrade as upgrade:
                if not connection.offers_upgrade():
                    raise
                data, head = memoryview(data)[upgrade.args[0] :], connection.head_without_offer()
            connection.parser = _Parser(connection)  # after `Connection: close`, the old one stops
            feed(connection.parser, head)


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.parser = _Parser(self)
        self._received = self._head_bytes = 0
        self._check_progress(None, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.scope is not None and "method" in self.scope:  # the headers are complete
            self._received += len(data)
            self._head_bytes = 0
        else:
            self._head_bytes += len(data)
            if self._head_bytes > _LARGEST_HEAD_BYTES:
                self.transport.abort()

    def on_headers_complete(self) -> None:
        if not self.offers_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.offers_upgrade():
            super().on_message_complete()

    def offers_upgrade(self) -> bool:
        return self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT"

    def head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), self.url, version)
        kept = (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"".join((start, *kept, b"\r\n"))

    def _check_progress(self, earlier_wait: object, earlier_position: int) -> None:
        """Hang up if the caller was awaited for the same thing last time, and has barely moved."""
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        idle = self.timeout_keep_alive_task is not None  # between requests, uvicorn's limit holds
        awaited = unsent or (not idle and (not cycle or cycle.more_body or cycle.response_started))
        wait = (cycle, cycle and cycle.response_started) if awaited else None
        position = self._received - unsent - (cycle.expected_content_length if cycle else 0)
        period = self.app_state["stall_seconds"]
        least = _SLOWEST_BYTES_PER_SECOND * period
        if wait and wait == earlier_wait and position - earlier_position < least:
            self.transport.abort()
        self._timer = self.loop.call_later(period, self._check_progress, wait, position)
