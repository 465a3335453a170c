"""Every command, against a real server and on a data directory."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from typer.testing import CliRunner

from graphkin_service.cli import app
from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.servers import free_port

COMPOUNDS = Path(__file__).parents[2] / "examples/compounds.json"
PROGRAM = Path(sys.executable).parent / "graphkin"


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHKIN_URL", server.url)
    Path("path.json").write_text(json.dumps(PATH_ABA))
    Path("triangle.json").write_text(json.dumps(TRIANGLE_ABA))

    def run(*words, code=0):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        if code or "--json" not in words:
            return result.stderr if code else list(csv.DictReader(io.StringIO(result.stdout)))
        return json.loads(result.stdout)

    return run


def test_similarity_embed_and_methods(run):
    pair = ("similarity", "path.json", "triangle.json")
    assert run(*pair, "-m", "wl", "-p", "iterations=1")[0]["similarity"] == "0.6"
    assert run(*pair, "-m", '{"name": "wl_oa"}', "--no-normalize", "--json")[0]["similarity"] == 4
    assert len(run("similarity", COMPOUNDS)) == 72 * 71
    counts = run("embed", "path.json", "-m", "vertex_histogram")
    assert sorted(float(row["value"]) for row in counts) == [1, 2]
    assert len(run("embed", "path.json", "--dimensions", 8, "--json")[0]["embedding"]) == 8
    assert "wegl" in [row["name"] for row in run("methods")]
    assert {"parameter": "iterations", "default": "3", "meaning": "The depth"} in run(
        "methods", "wl"
    )


def test_collections(run, name):
    for unchanged in (0, 72):
        counts = {"loaded": 72, "count": 72, "replaced": 0, "unchanged": unchanged}
        assert run("load", name, COMPOUNDS, "--json") == [{"collection": name, **counts}]
    found = run("search", name, "--id", "hexan-1-ol", "-k", 2, "--filter", "carbons=7", "--json")
    assert [(hit["id"], hit["rank"]) for hit in found][:1] == [("heptan-1-ol", 1)]
    assert len(run("search", name, "path.json", "-k", 3)) == 3
    pairs = run("duplicates", name, "--min-similarity", 0.9)
    assert pairs
    assert min(float(pair["similarity"]) for pair in pairs) >= 0.9
    run("delete", "graph", name, "ethanol")
    assert len(run("list", "graphs", name)) == 71
    assert name in [row["name"] for row in run("list", "collections")]
    run("delete", "collection", name)
    assert name in run("search", name, "path.json", code=3)


def test_a_filter_finds_what_was_typed(run, server, name):
    lots = {"text": "1.10", "number": 1.1, "code": "7e999", "word": "true", "flag": True}
    server.upsert(name, [PATH_ABA | {"id": k, "metadata": {"lot": v}} for k, v in lots.items()])
    search = ("search", name, "path.json", "--filter")
    expected = {"1.10": ["number", "text"], "7e999": ["code"], "true": ["flag", "word"]}
    for typed, ids in (expected | {'"1.10"': ["text"]}).items():
        assert [row["id"] for row in run(*search, f"lot={typed}")] == ids
    assert "twice" in run(*search, "lot=a", "--filter", "lot=b", code=2)


def test_load_does_not_overwrite_by_accident(run, name):
    Path("one.csv").write_text("smiles,target\nCCO,a\nCCN,b\n")
    Path("two.csv").write_text("smiles,target\nCCCO,a\nnonsense,b\n")
    run("load", name, "one.csv")
    assert "two.csv, " in run("load", name, "two.csv", code=2)
    for options in ((), (), ("--replace",)):
        (row,) = run("load", name, "two.csv", "--skip-errors", *options)
        assert (row["count"], row["replaced"]) == ("3", "0")
    assert [row["id"] for row in run("list", "graphs", name)] == ["0", "1", "two/0"]
    as_named = ("load", name, "two.csv", "--skip-errors", "--id-prefix", "")
    assert "--replace" in run(*as_named, code=2)
    (row,) = run(*as_named, "--replace")
    assert (row["count"], row["replaced"]) == ("3", "1")


def test_a_filter_takes_ranges_and_refuses_other_signs(run, server, name):
    server.upsert(name, [PATH_ABA | {"id": at, "target": at} for at in range(4)])
    search = ("search", name, "path.json", "--filter")
    assert [row["id"] for row in run(*search, "target>=1")] == ["1", "2", "3"]
    assert [row["id"] for row in run(*search, "target >= 1", "--filter", "target<=2")] == ["1", "2"]
    assert [row["id"] for row in run(*search, "target>0", "--filter", "target!=2")] == ["1", "3"]
    for condition in ("target==1", "target=>1", "target", "=1"):
        assert "KEY>=NUMBER" in run(*search, condition, code=2)
    assert "not a finite number" in run(*search, "target>=high", code=2)
    assert "twice" in run(*search, "target>=1", "--filter", "target=2", code=2)


def test_a_filter_on_a_key_that_no_graph_has_is_refused(run, server, name):
    server.upsert(name, [PATH_ABA | {"metadata": {"build": "O2"}}])
    assert "biuld" in run("search", name, "path.json", "--filter", "biuld=O2", code=2)


def test_exporting_training_graphs_takes_a_yes(run, name):
    run("fit", name, COMPOUNDS, "-m", "marginalized", "--predictor", "knn")
    refusal = run("export", name, "saved.model", code=2)
    assert "--include-graphs" in refusal
    assert "include_graphs" not in refusal
    assert not Path("saved.model").exists()
    run("export", name, "saved.model", "--include-graphs")
    run("import", name, "saved.model")


def test_models(run, name):
    (part,) = run("fit", name, COMPOUNDS, "-m", "wl_oa", "--predictor", "svm")
    assert (part["methods"], part["predictor"]) == ("wl_oa", "svm")
    run("export", name, "saved.model")
    run("delete", "model", name)
    run("classify", name, COMPOUNDS, code=3)
    run("import", name, "saved.model")
    assert name in [row["name"] for row in run("list", "models")]
    labels = {row["id"]: row["label"] for row in run("classify", name, COMPOUNDS)}
    assert (labels["hexan-2-one"], labels["octan-1-amine"]) == ("ketone", "amine")
    finished = run("list", "jobs")[-1]
    run("delete", "job", finished["id"])
    assert run("list", "jobs")[-1] == finished


def test_users_text_stays_text(run, server, name):
    ids = ["=1+1", "@x", "-2", "a\r=b", "\x1b[2Jclear [bold]"]
    server.upsert(name, [PATH_ABA | {"id": each, "target": -2} for each in ids])
    rows = run("list", "graphs", name)
    assert [row["id"] for row in rows] == ["'=1+1", "'@x", "'-2", *ids[3:]]
    assert rows[0]["target"] == "-2"

    screen, terminal = pty.openpty()
    subprocess.run([PROGRAM, "list", "graphs", name], stdout=terminal, check=True)
    os.close(terminal)
    table = os.read(screen, 65536).decode()
    os.close(screen)
    assert "\\x1b[2Jclear [bold]" in table
    assert "─" in table


@pytest.mark.parametrize(
    ("words", "code", "hint"),
    [
        (["embed", "missing.json"], 2, "missing.json"),
        (["embed", "path.json", "-m", "wll"], 2, "'wl'"),
        (["embed", "path.json", "-m", "{"], 2, "--method"),
        (["embed", "path.json", "-p", "iterations"], 2, "KEY=VALUE"),
        (["embed", "path.json", "--field", "colour=x"], 2, "colour"),
        (["evaluate"], 2, "--collection"),
        (["import", "m", "missing.model"], 2, "missing.model"),
        (["list", "models", "--url", "http://[::"], 2, "URL"),
        (["list", "models", "--url", f"127.0.0.1:{free_port()}"], 4, "graphkin serve"),
    ],
    ids=range(9),
)
def test_mistakes_get_a_message_and_an_exit_code(run, words, code, hint):
    assert hint in run(*words, code=code)


def test_without_a_server_commands_work_on_the_data_directory(tmp_path):
    def local(*words):
        done = subprocess.run([PROGRAM, *words, "--json"], cwd=tmp_path, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)

    scores = local("evaluate", COMPOUNDS, "-m", "wl_oa", "--folds", "3")["scores"]
    assert scores["accuracy"]["mean"] > 0.9
    assert not list(tmp_path.iterdir())
    local("load", "compounds", COMPOUNDS)
    assert local("search", "compounds", "--id", "decan-1-ol")[0]["id"] == "nonan-1-ol"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", PROGRAM, "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imported
    assert not {"numpy", "numba", "fastapi", "pydantic", "httpx"} & set(imported)


def test_dataset_downloads_from_a_mirror(run, tmp_path):
    (shelf := tmp_path / "shelf").mkdir()
    (shelf / "PAGE.zip").write_text("<html>Sign in</html>")
    with zipfile.ZipFile(shelf / "TINY.zip", "w") as archive:
        archive.writestr("TINY/TINY_A.txt", "1, 2\n2, 1\n")
        archive.writestr("TINY/TINY_graph_indicator.txt", "1\n1\n")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=shelf)) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01], daemon=True).start()
        options = ("--mirror", f"http://127.0.0.1:{mirror.server_port}", "--folder", "data")
        run("dataset", "TINY", *options)
        assert "ABSENT" in run("dataset", "ABSENT", *options, code=3)
        assert "not a zip" in run("dataset", "PAGE", *options, code=4)
        run("dataset", "../TINY", *options, code=2)
        mirror.shutdown()
    assert [path.name for path in Path("data").iterdir()] == ["TINY.zip"]
    assert run("embed", "data/TINY.zip", "-m", "edge_histogram")[0]["value"] == "1.0"
