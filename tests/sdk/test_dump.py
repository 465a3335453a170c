"""A dump loads again without loss, and is of use as a table."""

import csv
import io
import json
import random
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

from graphkin import Client, InvalidRequest, NotFound, ReadError, ServiceWarning, read_graphs
from graphkin.dumps.files import write_graphs
from graphkin.dumps.tables import MOST_METADATA_COLUMNS
from graphkin.readers import read_bytes
from graphkin.sdk import dumping
from graphkin_service.cli import app
from tests.graphs import PATH_ABA
from tests.search.plain_filters import random_record

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\n=1"]
TEXTS = [*FORMULAS, "", " ", " a ", "'", "'=1", "007", "1,5", "1\xa0000", "1e5"]
TEXTS += ["TRUE", "null", "NaN", "[1]"]
TEXTS += ["[Na+].[Cl-]", '"', 'a,"b"\n\nc;d', "a\r\nb", "\0", "#x", "\u2028\x85", "\ufeff", "日本"]
VALUES = [*TEXTS, None, True, 0, -0.0, 1.0, 0.1, -3, 1e300, 2**53 + 1, 2**70, [], {}, [None, "=1"]]
KEYS = [*TEXTS, "id", "target", "graph_json", "metadata.id", "smiles", "source", "__index_level_0"]
FILES = ["g.ndjson", "g.csv", "g.parquet", "g.csv.gz"]


def awkward_graphs():
    rng = random.Random(0)
    graphs = [
        PATH_ABA | {"id": f"v{at}", "metadata": {"mixed": value, KEYS[at % len(KEYS)]: value}}
        for at, value in enumerate(VALUES * 2)
    ]
    graphs += [PATH_ABA | {"id": text, "target": text} for text in TEXTS if text]
    graphs += [PATH_ABA | {"id": at, "metadata": random_record(rng)} for at in range(30)]
    typed = [{"whole": 1, "real": 1, "flag": True}, {"whole": 2**62, "real": 0.5, "flag": None}]
    graphs += [PATH_ABA | {"id": str(100 + at), "metadata": each} for at, each in enumerate(typed)]
    many = {f"k{at}": at for at in range(MOST_METADATA_COLUMNS)}
    large = {"edges": [[at, at + 1] for at in range(15_000)], "directed": True}
    full = {"node_ids": ["=a", 1, [2]], "edge_weights": [None, 0.1], "multigraph": True}
    return [
        *graphs,
        {"smiles": "[13CH3][C@H](N)O", "id": 1.5, "target": [1, "a"]},
        large | {"id": "large", "metadata": many},
        PATH_ABA | full | {"id": "full", "target": False, "node_attributes": [[1.5], [2], [3]]},
    ]


def exactly(graphs):
    """Python takes 1, 1.0 and True for equal, but their JSON differs."""
    return [json.dumps(graph, sort_keys=True) for graph in graphs]


@pytest.fixture(scope="module")
def awkward(server):
    server.upsert("awkward", awkward_graphs())
    with Client(server.url) as client:
        yield client, list(client.graphs("awkward"))


@pytest.mark.parametrize("file", FILES)
def test_a_dump_loads_without_loss(awkward, tmp_path, name, file):
    client, stored = awkward
    assert client.dump("awkward", tmp_path / file) == len(stored)
    assert [path.name for path in tmp_path.iterdir()] == [file]
    client.upsert(name, tmp_path / file)
    assert exactly(client.graphs(name)) == exactly(stored)
    uploaded = read_bytes((tmp_path / file).read_bytes(), file, max_bytes=2**24)
    assert exactly(uploaded) == exactly(stored)


def test_no_text_in_a_csv_is_a_formula(awkward):
    client, stored = awkward
    client.dump("awkward", file := io.BytesIO(), format="csv")
    table = pd.read_csv(io.BytesIO(file.getvalue()), header=None, dtype=str, na_filter=False)
    assert len(table) == len(stored) + 1
    cells = set(table.to_numpy().ravel())
    assert {cell for cell in cells if re.match(r"[\t\r]|\s*[=+\-@]", cell)} <= {
        json.dumps(number) for number in (-0.0, -1, -2.5, -3)
    }
    assert {"'=1+1", "'007", "[Na+].[Cl-]", "metadata.=1+1"} <= cells


COMPOUNDS = [
    PATH_ABA | {"id": "0", "target": "acid", "metadata": {"mass": 46, "lot": "07", "pure": True}},
    PATH_ABA | {"id": "1", "target": "base", "metadata": {"mass": 60.5, "lot": "b", "n": 3}},
]


def written(path, graphs=COMPOUNDS):
    write_graphs((json.dumps(graph).encode() + b"\n" for graph in graphs), path, None)
    return path


def test_a_table_has_typed_columns_and_edits_to_them_are_loaded(tmp_path):
    table = pd.read_parquet(path := written(tmp_path / "g.parquet"))
    assert list(table) == ["id", "target", "mass", "lot", "pure", "n", "graph_json"]
    assert table["mass"].tolist() == [46.0, 60.5]
    table.assign(mass=[47.0, None], new=["x", None]).drop(columns="lot").to_parquet(path)
    expected = [{"mass": 47, "pure": True, "new": "x"}, {"n": 3}]
    assert [graph["metadata"] for graph in read_graphs(path)] == expected


def test_a_csv_loads_as_a_spreadsheet_saves_it(tmp_path):
    rows = list(csv.reader(io.StringIO((path := written(tmp_path / "g.csv")).read_text())))
    assert rows[1][:-1] == ["0", "acid", "46", "'07", "true", ""]
    rows[1][4], rows[2][2] = "TRUE", "60,5"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Lot 7"], *rows, [""] * 7, []])
    assert exactly(read_graphs(path)) == exactly(COMPOUNDS)
    chosen = read_graphs(path, target_column="mass", metadata_columns=["lot"])
    assert [(g["target"], g["metadata"]) for g in chosen] == [
        (46, {"lot": "07"}),
        (60.5, {"lot": "b"}),
    ]


@pytest.mark.parametrize(
    ("shown", "value"),
    [
        ("1,060.5", 1060.5),
        ("-1.060,5", -1060.5),
        ("1\xa0060", 1060),
        ("060", "060"),
        ("1,060", None),
    ],
)
def test_a_number_is_read_as_a_spreadsheet_shows_it(tmp_path, shown, value):
    path = written(tmp_path / "g.csv")
    path.write_text(path.read_text().replace("60.5", f'"{shown}"'), encoding="utf-8")
    if value is None:
        with pytest.raises(ReadError, match=r"row 3.*decimals or thousands"):
            list(read_graphs(path))
    else:
        assert list(read_graphs(path))[1]["metadata"]["mass"] == value


def test_a_damaged_row_is_named(tmp_path):
    text = (path := written(tmp_path / "g.csv")).read_text()
    for damaged in (text[:-20], text.replace("base,", "")):
        path.write_text(damaged)
        with pytest.raises(ReadError, match="row 3"):
            list(read_graphs(path))
        assert list(read_graphs(path, on_error=lambda error: None)) == COMPOUNDS[:1]


def test_a_failed_dump_leaves_the_old_file(client, name, tmp_path):
    (path := tmp_path / "g.csv").write_text("old")
    with pytest.raises(NotFound):
        client.dump(name, path)
    for other, format in (("g.xlsx", None), ("g.csv", "parquet"), ("no/g.csv", None)):
        with pytest.raises(InvalidRequest):
            client.dump(name, tmp_path / other, format=format)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_graph_replaced_during_a_dump_is_written_once(server, name, monkeypatch):
    server.upsert(name, [PATH_ABA | {"id": at} for at in range(1001)])
    exchange = dumping.exchange

    def then_write(*arguments, **options):
        answer = exchange(*arguments, **options)
        server.upsert(name, [PATH_ABA | {"id": "0", "target": 1}])
        return answer

    monkeypatch.setattr(dumping, "exchange", then_write)
    with Client(server.url) as client, pytest.warns(ServiceWarning, match="during the dump"):
        client.dump(name, file := io.BytesIO())
    assert [json.loads(line)["id"] for line in file.getvalue().splitlines()] == list(range(1001))


def test_the_commands(server, name, tmp_path):
    def run(*words, code=0):
        result = CliRunner().invoke(app, [*map(str, words), "--url", server.url])
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    server.upsert(name, COMPOUNDS)
    assert (run("count", name), run("count", name, "--filter", "mass>50")) == ("2\n", "1\n")
    assert run("count", name, "--filter", '{"$or": [{"n": 3}, {"pure": true}]}') == "2\n"
    assert run("keys", name, "--filter", "lot!=b").splitlines()[:2] == [
        "key,count,types",
        "lot,1,text: 1",
    ]
    assert json.loads(run("dump", name, "--filter", "target!=acid")) == COMPOUNDS[1]
    assert run("dump", name, "--format", "csv").startswith("id,target,mass,")
    run("dump", name, path := tmp_path / "g.parquet")
    assert "--replace" in run("dump", name, path, code=2)
    run("dump", name, path, "--replace", "--filter", "mass<=46")
    assert list(read_graphs(path)) == COMPOUNDS[:1]
