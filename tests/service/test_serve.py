"""What `graphkin serve` makes of its variables, its options and its machine."""

import os
import socket
import subprocess
import time
from http.client import HTTPConnection

import pytest
from typer.testing import CliRunner

from graphkin_kernels import InvalidParameter
from graphkin_kernels.runtime.validation import validated
from graphkin_service.cli import app
from graphkin_service.cli import server as serve_command
from graphkin_service.settings import Settings, unknown_variables, variable
from graphkin_service.storage import open_store
from tests.graphs import PATH_ABA
from tests.guards.calls import PAIR, Guarded
from tests.servers import Graphkin, fill, small_disk, wait_until

SERVICE_LINKS = {
    "PORT": "tcp://10.0.0.11:8000",
    "PORT_8000_TCP": "tcp://10.0.0.11:8000",
    "PORT_8000_TCP_ADDR": "10.0.0.11",
    "SERVICE_HOST": "10.0.0.11",
    "SERVICE_PORT_HTTP": "8000",
    "STORE_PORT": "tcp://10.0.0.12:6379",
    "SCHEDULER_PORT": "tcp://10.0.0.13:8786",
}
ANY_TEXT = {"host", "api_key", "read_key", "allowed_hosts", "data_dir", "store_url", "cache_url"}


@pytest.fixture
def refusal(monkeypatch, tmp_path):
    def run(*options, **variables):
        changed = {variable(name): value for name, value in variables.items()}
        monkeypatch.setattr(os, "environ", dict(os.environ) | changed)
        result = CliRunner().invoke(app, ["serve", *options])
        assert result.exit_code == 1, result.output
        (line,) = result.stderr.splitlines()
        return line.removeprefix("graphkin: ")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHKIN_PORT", "0")
    monkeypatch.setenv("GRAPHKIN_COMPILE_AHEAD", "false")
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it was not refused"))
    monkeypatch.setattr("graphkin_service.observability.logs.configure_logs", lambda settings: None)
    return run


@pytest.mark.parametrize("name", sorted(Settings.model_fields.keys() - ANY_TEXT))
def test_a_bad_variable_is_named_and_not_quoted(refusal, name):
    message = refusal(**{name: "nonsense"})
    assert message.startswith(f"{variable(name)}: not a valid value; it should be")
    assert "nonsense" not in message


def test_all_bad_variables_are_named_at_once_to_any_command(monkeypatch):
    monkeypatch.setenv("GRAPHKIN_WORKERS", "0")
    monkeypatch.setenv("GRAPHKIN_CACHE_BYTES", "1gb")
    with pytest.raises(InvalidParameter, match=r"^GRAPHKIN_WORKERS: .* GRAPHKIN_CACHE_BYTES: "):
        validated(Settings, {})


def test_a_fault_is_named_after_the_option_or_the_variable_that_was_used(refusal):
    assert refusal(store_url="nonsense").startswith("GRAPHKIN_STORE_URL: ")
    assert refusal("--store-url", "nonsense").startswith("--store-url: ")
    assert refusal("--workers", "0").startswith("--workers: not a valid value")


def test_a_port_in_use_is_named(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert refusal(port=str(taken.getsockname()[1])).startswith("GRAPHKIN_PORT: cannot listen")


def test_a_bad_number_of_threads_is_one_line(tmp_path):
    server = Graphkin(tmp_path, threads="many")
    done = subprocess.run(
        server.command(), env=server.environment, cwd=tmp_path, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, line.split(": ")[:2]) == (1, ["graphkin", "GRAPHKIN_THREADS"])


@pytest.mark.parametrize(
    ("typed", "meant"), [("store_uri", "store_url"), ("apikey", "api_key"), ("thread", "threads")]
)
def test_a_misspelt_variable_is_refused(refusal, typed, meant):
    message = refusal(**{typed: "x"})
    assert message.startswith(variable(typed))
    assert f"did you mean {variable(meant)}?" in message


def test_kubernetes_service_links_are_passed_over(monkeypatch):
    for name, value in (SERVICE_LINKS | {"TEAM": "chemistry"}).items():
        monkeypatch.setenv(variable(name), value)
    assert Settings().port == 8000
    assert [name for name in unknown_variables() if name.endswith(tuple(SERVICE_LINKS))] == []
    assert "GRAPHKIN_TEAM" in unknown_variables()


def test_a_folder_that_holds_a_store_is_not_passed_over_for_the_variable(refusal, tmp_path):
    open_store(Settings(data_dir=tmp_path)).close()
    message = refusal("--data-dir", str(tmp_path), store_url=f"unix://{tmp_path}/redis")
    assert message.startswith("--data-dir: it holds a store, and GRAPHKIN_STORE_URL names another")


def test_options_beat_variables_and_idle_connections_are_kept(tmp_path, durable_redis):
    options = ("--data-dir", "named", "--store-url", "")
    variables = {"data_dir": "exported", "store_url": durable_redis.url, "team": "chemistry"}
    with Graphkin(tmp_path, *options, **variables) as server:
        connection = HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        idle_since = time.monotonic()
        server.upsert("c", [PATH_ABA])
        assert (tmp_path / "named/graphkin.sqlite").exists()
        assert not (tmp_path / "exported").exists()
        assert not durable_redis.client.keys()
        assert "GRAPHKIN_TEAM" in server.log.read_text()
        time.sleep(max(idle_since + 5.5 - time.monotonic(), 0))  # uvicorn's own limit is 5 s
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200
        connection.close()


def test_workers_serve_and_count_on_a_full_disk(tmp_path):
    with small_disk(tmp_path / "disk", 32) as disk:
        server = Guarded(tmp_path, "--workers", "2", data_dir=disk / "data")
        server.environment["TMPDIR"] = str(disk)
        with server:
            wait_until(lambda: server.log.read_text().count("startup complete") == 2)
            workers = server.spawned()
            filler = fill(disk)
            methods = ("wl", "vertex_histogram", "wl_attributed")
            for method in methods:  # each adds series, which need room
                server.post("/similarity", **PAIR, method=method)
            server.upsert("c", [PATH_ABA], status=507)
            labels = {"route": "/similarity"}
            wait_until(lambda: server.metric("request_duration_seconds_count", **labels) == 3, 30)
            filler.unlink()
            server.upsert("c", [PATH_ABA])
            assert server.spawned() == workers


def test_without_room_anywhere_workers_share_no_metrics(monkeypatch):
    monkeypatch.setattr(serve_command, "_METRICS_BYTES", 2**62)
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "elsewhere")
    with serve_command._shared_metrics():
        assert "PROMETHEUS_MULTIPROC_DIR" not in os.environ
