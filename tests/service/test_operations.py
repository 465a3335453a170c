"""Compiling in the background, and the operator's page."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numba

from graphkin_service.cli import compiling
from graphkin_service.cli.compile_notice import showing_compilation
from graphkin_service.settings import Limits, Settings
from tests.servers import Graphkin, has_ended, wait_until


def test_a_first_start_compiles_in_other_processes_until_the_server_ends(tmp_path):
    server = Graphkin(tmp_path, compile_ahead=True, kernel_dir=tmp_path / "kernels")
    server.answers = lambda: True  # being ready would mean compiling
    with server:
        compilers = wait_until(lambda: len(found := server.spawned()) == 2 and found)
        server.kill()
    wait_until(lambda: all(map(has_ended, compilers)))
    assert not list(tmp_path.glob("kernels/complete-*"))


def test_it_is_done_once_for_each_kind_of_processor(tmp_path, monkeypatch):
    def start_process(function, niceness):
        started.append(niceness)
        return SimpleNamespace(join=lambda: started.append("awaited"))

    started = []
    monkeypatch.setattr(compiling, "CACHE_ROOT", tmp_path)
    monkeypatch.setattr(compiling, "start_process", start_process)
    compiling._receipt().touch()
    compiling.compile_ahead(Settings())
    assert not started
    monkeypatch.setattr(compiling, "toolchain", lambda: "another")
    compiling.compile_ahead(Settings())
    assert started == [0, 0, "awaited", "awaited", 19]


def test_a_terminal_is_told_of_compiling_and_left_clean(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with showing_compilation():
        numba.njit(lambda number: number + 1)(1)
    notice, blanks, rest = capsys.readouterr().err.split("\r")
    assert notice.startswith("Compiling")
    assert (blanks, rest) == (" " * len(notice), "")


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    documented = {name.lower() for name in re.findall(r"`GRAPHKIN_(\w+)`", page)}
    assert Settings.model_fields.keys() - Limits.model_fields.keys() <= documented
