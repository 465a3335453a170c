"""The command line takes SMILES and standard input, and gives tables back."""

import csv
import io
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from graphkin_service.cli import app, output

TABLE = """smiles,name,family,mass,rank
CCO,ethanol,alcohol,46.07,1
CCCO,propanol,alcohol,60.1,2
CCCCO,butanol,alcohol,74.12,3
CC(C)O,isopropanol,alcohol,60.1,4
CCN,ethylamine,amine,45.08,5
CCCN,propylamine,amine,59.11,6
CCCCN,butylamine,amine,73.14,7
CC(C)N,isopropylamine,amine,59.11,8
"""


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHKIN_URL", server.url)
    Path("table.csv").write_text(TABLE)

    def run(*words, stdin=None, code=0):
        result = CliRunner().invoke(app, words, stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    return run


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_bare_string_is_a_molecule(run):
    assert rows(run("similarity", "OCC", "CCO")) == [{"a": "OCC", "b": "CCO", "similarity": "1.0"}]
    salt = ("similarity", "CC(=O)[O-].[Na+]", "CC(=O)O")
    assert float(rows(run(*salt))[0]["similarity"]) < 1
    assert rows(run(*salt, "--standardize"))[0]["similarity"] == "1.0"
    assert "no such file or folder, and 'tabel' is not valid" in run("embed", "tabel", code=2)
    assert "no such file" in run("embed", "tabel.csv", code=2)
    assert "for files" in run("embed", "CCO", "--directed", code=2)
    assert len(rows(run("similarity", "CCO", "table.csv", "--id-column", "name"))) == 8


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        (TABLE, [3, 4, 5, 4] * 2),
        ("[Na+].[Cl-]\nCCO\n", [2, 3]),
        ('{"edges": [[0, 1]]}\n{"edges": [[0, 1], [1, 2]]}\n', [2, 3]),
        (' [\n{"edges": [[0, 1]]}]', [2]),
        ("a b\nb c\n", [3]),
    ],
)
def test_standard_input(run, text, nodes):
    graphs = list(map(json.loads, run("convert", "-", stdin=text).splitlines()))
    assert [
        1 + max(map(max, g["edges"])) if g["edges"] else g["num_nodes"] for g in graphs
    ] == nodes


def test_standard_input_with_a_format_or_a_fault(run):
    assert json.loads(run("convert", "-", "--format", "dot", stdin="digraph {a->b}"))["directed"]
    assert "standard input" in run("convert", "-", stdin='{"edges": [[0,', code=2)
    assert "only once" in run("similarity", "-", "-", stdin="CCO", code=2)


def test_a_square_matrix(run):
    table = rows(run("similarity", "table.csv", "--matrix"))
    whole = json.loads(run("similarity", "table.csv", "--matrix", "--json"))
    assert list(table[0]) == ["id", *whole["columns"]]
    assert [row["id"] for row in table] == whole["rows"] == whole["columns"]
    assert [[float(row[key]) for key in whole["rows"]] for row in table] == whole["matrix"]


def test_results_have_a_column_for_each_key_and_class(run, name):
    run("load", name, "table.csv")
    (hit,) = rows(run("search", name, "OCC", "-k", "1"))
    assert (hit["id"], hit["rank"], hit["metadata.rank"]) == ("ethanol", "1", "1")
    assert (hit["family"], hit["mass"], hit["smiles"]) == ("alcohol", "46.07", "CCO")
    assert rows(run("list", "graphs", name))[1]["mass"] == "60.1"

    run("fit", name, "--target-column", "family", "-m", "wl", "--predictor", "svm")
    found = rows(run("classify", name, "table.csv"))
    assert [row["label"] for row in found] == [row["family"] for row in found]
    for row in found:
        shares = [float(row[f"probability_{each}"]) for each in ("alcohol", "amine")]
        assert (sum(shares), max(shares)) == (pytest.approx(1), float(row["probability"]))

    run("fit", name, "--target-column", "mass", "-m", "wl", "--predictor", "linear")
    own = ["id", "value", "interval_low", "interval_high", "in_domain", "domain_reason"]
    assert list(rows(run("classify", name, "table.csv"))[0])[:7] == [*own, "smiles"]


def test_keys_that_come_late_in_a_long_table_are_kept(run, server, name, monkeypatch):
    monkeypatch.setattr(output, "_TABLE_ROWS", 2)
    keys = ["a", "b", "c"]
    server.upsert(name, [{"id": key, "edges": [[0, 1]], "metadata": {key: 1}} for key in keys])
    found = rows(run("list", "graphs", name))
    assert [(row["a"], row["b"], row["other_metadata"]) for row in found] == [
        ("1", "", ""),
        ("", "1", ""),
        ("", "", '{"c": 1}'),
    ]
