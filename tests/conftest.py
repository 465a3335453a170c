import itertools

import pytest

from tests.servers import DURABLE, Graphkin, Redis

_numbers = itertools.count()

# Each takes a minute or more, and would leave the other core idle if it came last.
_LONGEST_FILES = ("test_instrumented.py", "test_precompile.py", "test_replicas.py", "test_docs.py")
# These compile everything, install the project, or mostly start and stop servers.
_SLOW_FILES = {
    "test_crashes.py",
    "test_event_loop.py",
    "test_instrumented.py",
    "test_jit_cache.py",
    "test_lost_writes.py",
    "test_packaging.py",
    "test_precompile.py",
    "test_proxy.py",
    "test_replicas.py",
    "test_schema.py",
    "test_serve.py",
    "test_stopping.py",
}


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name in _SLOW_FILES:
            item.add_marker("slow")
    items.sort(key=lambda item: item.path.name not in _LONGEST_FILES)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service with default settings. Tests keep apart by using `name`."""
    with Graphkin(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def name():
    """A name for a collection or a model that no other test uses."""
    return f"test-{next(_numbers)}"


@pytest.fixture
def redis_server(tmp_path):
    with Redis(tmp_path / "redis") as running:
        yield running


@pytest.fixture
def durable_redis(tmp_path):
    with Redis(tmp_path / "durable-redis", **DURABLE) as running:
        yield running
