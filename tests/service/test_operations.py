"""Compiling in the background, and the operator's page."""

import re
from pathlib import Path
from types import SimpleNamespace

from graphkin_service.cli import compiling
from graphkin_service.settings import Limits, Settings
from tests.servers import Graphkin, has_ended, wait_until


def test_a_first_start_compiles_in_another_process_until_the_server_ends(tmp_path):
    server = Graphkin(tmp_path, compile_ahead=True, kernel_dir=tmp_path / "kernels")
    server.answers = lambda: True  # being ready would mean compiling
    with server:
        (compiler,) = wait_until(server.spawned)
        server.kill()
    wait_until(lambda: has_ended(compiler))
    assert not list(tmp_path.glob("kernels/complete-*"))


def test_it_is_done_once_for_each_kind_of_processor(tmp_path, monkeypatch):
    def start_process(function, niceness):
        started.append((function, niceness))
        return SimpleNamespace(join=lambda: started.append("awaited"))

    started = []
    monkeypatch.setattr(compiling, "CACHE_ROOT", tmp_path)
    monkeypatch.setattr(compiling, "start_process", start_process)
    compiling._receipt().touch()
    compiling.compile_ahead()
    assert not started
    monkeypatch.setattr(compiling, "toolchain", lambda: "another")
    compiling.compile_ahead()
    assert started == [(compiling.warm_up, 0), "awaited", (compiling.compile_everything, 19)]


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    documented = {name.lower() for name in re.findall(r"`GRAPHKIN_(\w+)`", page)}
    assert Settings.model_fields.keys() - Limits.model_fields.keys() <= documented
