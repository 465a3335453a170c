"""The distribution works away from the checkout."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.servers import Graphkin

ROOT = Path(__file__).parent.parent
UV = shutil.which("uv", path=ROOT / ".tools/uv/bin") or shutil.which("uv")
pytestmark = pytest.mark.skipif(not UV, reason="needs uv, which `make test` installs")


def install(environment, requirement):
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, environment], check=True)
    pinned = ["--python", environment / "bin/python", "-c", ROOT / "requirements.txt"]
    subprocess.run([UV, "pip", "install", "-q", *pinned, requirement], check=True)
    return environment / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_graphkin_serves_similarity(tmp_path, source):
    if source == "wheel":
        # With no --wheel, the wheel is built from the sdist, which checks both.
        subprocess.run([UV, "build", "-q", "--out-dir", tmp_path, ROOT], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{ROOT.as_uri()}"
    programs = install(tmp_path / "venv", requirement)
    with Graphkin(tmp_path / "elsewhere", program=programs / "graphkin") as server:
        method = {"name": "wl", "iterations": 1}
        answer = server.post("/similarity", a=PATH_ABA, b=TRIANGLE_ABA, method=method)
        assert answer["similarity"] == 0.6
        assert "/similarity" in server.call("GET", "/openapi.json")["paths"]
        assert server.http.get("/static/views/map.js").is_success
        assert server.call("GET", "/static/compounds.json")["graphs"]
    assert len(list(tmp_path.glob("venv/lib/*/site-packages/graphkin*/py.typed"))) == 3


def test_the_sdk_installs_alone(tmp_path, server):
    programs = install(tmp_path / "venv", ROOT / "client")
    program = f"""
import graphkin, importlib.util
assert not any(map(importlib.util.find_spec, ["numba", "fastapi", "graphkin_kernels"]))
graphs = graphkin.read_graphs({str(ROOT / "examples/compounds.json")!r})
print(graphkin.Client({server.url!r}).embed(graphs).shape[0])
"""
    assert subprocess.check_output([programs / "python", "-c", program], cwd=tmp_path) == b"72\n"


def test_the_sdk_has_the_version_and_the_bounds_of_the_whole():
    whole, sdk = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client")
    )
    assert sdk["version"] == whole["version"]
    assert set(sdk["dependencies"]) <= set(whole["dependencies"])
    assert sdk["optional-dependencies"].items() <= whole["optional-dependencies"].items()


def test_a_clone_that_asks_for_crlf_gets_scripts_that_run(tmp_path):
    subprocess.run(["git", "clone", "-q", "-c", "core.autocrlf=true", ROOT, tmp_path], check=True)
    assert subprocess.check_output([tmp_path / "deploy/entrypoint.sh", "echo", "up"]) == b"up\n"
    listing = subprocess.check_output(["git", "ls-files", "--eol"], cwd=tmp_path, text=True)
    assert "w/crlf" not in listing
