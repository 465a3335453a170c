import asyncio
import inspect

import pytest

from graphkin import AsyncClient, Client


class Awaited:
    """An AsyncClient behind blocking calls, so that one test serves both clients."""

    def __init__(self, *arguments, **options):
        self.client, self.runner = AsyncClient(*arguments, **options), asyncio.Runner()

    def __getattr__(self, name):
        async def finish(started):
            return (
                [item async for item in started] if inspect.isasyncgen(started) else await started
            )

        return lambda *a, **k: self.runner.run(finish(getattr(self.client, name)(*a, **k)))

    def close(self):
        self.aclose()
        self.runner.close()


@pytest.fixture(params=[Client, Awaited], ids=["sync", "async"])
def connect(request):
    opened = []
    yield lambda *a, **k: opened.append(request.param(*a, **k)) or opened[-1]
    for client in opened:
        client.close()


@pytest.fixture
def client(connect, server):
    return connect(server.url)
