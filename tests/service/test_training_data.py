"""Which graphs and columns a fit takes over HTTP and on the command line."""

import csv
import io
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, fit_model
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.cli import app
from graphkin_service.engine import Engine
from graphkin_service.services import training_data
from graphkin_service.services.collections import upsert
from graphkin_service.services.selection import select
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, two_classes

GRAPHS = [
    graph | {"id": f"g{at}", "metadata": {"kind": graph["target"], "site": at % 5, "year": at}}
    for at, graph in enumerate(two_classes(0, 40))
]
QUICK = {"method": "wl", "predictor": "knn"}


def test_a_filter_fits_the_same_model_as_the_graphs_that_match(server, name):
    settings = QUICK | {"targets": ["kind", "year"], "group_by": "site"}
    where = {"year": {"gte": 10}}
    server.upsert(name, GRAPHS)
    metadata = [graph["metadata"] for graph in GRAPHS[10:]]
    wanted = fit_model(GraphBatch.from_graphs(GRAPHS[10:]), Fit(**settings), metadata=metadata)
    for source in ({"collection": name}, {"graphs": GRAPHS}):
        model = server.fit(name, **source, filter=where, **settings)
        assert (model["version"], model["task"]) == (wanted.version, "mixed")
        assert model["targets"]["year"] == {"task": "regression", "classes": []}


def test_a_model_says_which_column_it_learnt(server, name):
    server.fit(name, graphs=GRAPHS, target_column="year", **QUICK)
    assert server.call("GET", f"/models/{name}")["target_column"] == "year"
    assert "target_column" not in server.fit(name, graphs=GRAPHS, **QUICK)


def test_a_fit_reads_dotted_paths_as_it_does_plain_keys(server, name):
    def nested(at, kind, site, year):
        if at % 2:  # a graph's own key hides its path
            return {"a.kind": kind, "a": {"kind": "hidden", "b": {"year": year, "site": site}}}
        return {"a": [{"kind": kind}, {"b": {"year": year}, "b.site": site}]}

    flat = [{f"a.{'b.' * (k != 'kind')}{k}": v for k, v in g["metadata"].items()} for g in GRAPHS]
    deep = [nested(at, **graph["metadata"]) for at, graph in enumerate(GRAPHS)]
    settings = QUICK | {"targets": ["a.kind", "a.b.year"], "group_by": "a.b.site"}
    batch = GraphBatch.from_graphs(GRAPHS)
    wanted = fit_model(batch, Fit(**settings), metadata=flat).version
    assert fit_model(batch, Fit(**settings), metadata=deep).version == wanted
    graphs = [graph | {"metadata": its} for graph, its in zip(GRAPHS, deep, strict=True)]
    assert server.fit(name, graphs=graphs, **settings)["version"] == wanted
    for wrong in ({"group_by": "a.b.sites"}, {"target_column": "a.b.sites"}):
        assert (
            "a.b.site'?" in server.post("/evaluate", graphs=graphs, **wrong, status=422)["detail"]
        )
    graphs[0]["metadata"]["a"].append({"b": {"site": 9}})
    error = server.post("/evaluate", graphs=graphs, **settings, status=422)
    assert "needs one name or number" in error["detail"]


def test_graphs_written_after_the_selection_are_filtered_too(tmp_path, monkeypatch):
    def write(years):
        graphs = [PATH_ABA | {"id": key, "metadata": {"year": it}} for key, it in years.items()]
        upsert(engine, "c", UpsertRequest(graphs=graphs))

    def select_and_write(*arguments):
        selection = select(*arguments)
        write({"leaves": 0, "joins": 1, "new": 1, "other": 0})
        return selection

    monkeypatch.setattr(training_data, "select", select_and_write)
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        write({"stays": 1, "leaves": 1, "joins": 0, "out": 0})
        snapshot = training_data.Snapshot.take(engine, "c", None, {"year": 1})
    assert snapshot.annotations(Fit()).ids == ["new", "joins", "stays"]


@pytest.mark.parametrize(
    ("settings", "field", "words"),
    [
        ({"filter": {"year": 99}}, "filter", "no graph matches"),
        ({"filter": {"years": 9}}, "filter.years", "year"),
        ({"targets": ["kind", "yaer"]}, "targets[1]", "year"),
        ({"targets": ["kind"], "target_column": "kind"}, "target_column", "`targets`"),
        ({"group_by": "sites"}, "group_by", "site"),
        ({"group_by": "site", "filter": {"site": 1}}, "group_by", "one group"),
        ({"task": {"kind": 3}}, "task", "not a task"),
    ],
)
def test_faults_are_answered_at_once(server, name, settings, field, words):
    server.upsert(name, GRAPHS)
    for source in ({"collection": name}, {"graphs": GRAPHS}):
        error = server.post("/evaluate", **source, **settings, status=422)
        assert error["field"] == field
        assert words in error["detail"]


def test_a_fault_names_the_graph_as_it_was_sent(server, name):
    graphs = [*GRAPHS[:39], GRAPHS[39] | {"metadata": {"year": 39}}]
    settings = {"group_by": "site", "filter": {"year": {"gte": 10}}, "status": 422}
    error = server.post("/evaluate", graphs=graphs, **settings)
    assert error["field"] == "graphs[39].metadata.site"
    server.upsert(name, graphs)
    assert "'g39'" in server.post("/evaluate", collection=name, **settings)["detail"]


def test_the_command_line_learns_several_columns_of_a_table(server, tmp_path):
    rings = ["C1CC1", "C1CCC1", "C1CCCC1", "c1ccccc1", "c1ccncc1", "C1CCOC1"]
    rows = [
        f"{end}{'C' * size}{ring},{int(end == 'O') if size else ''},{size + 0.5},{size < 3}"
        for ring in rings
        for size in range(4)
        for end in "ON"
    ]
    table = Path(tmp_path, "assays.csv")
    table.write_text("\n".join(["smiles,label,length,train", *rows]))
    words = f"evaluate {table} --target label --target length --group-by scaffold --folds 3"
    words += f" --filter train=true -m wl --url {server.url}"
    result = CliRunner().invoke(app, words.split(), catch_exceptions=False)
    scores = csv.DictReader(io.StringIO(result.stdout))
    means = {(row["target"], row["score"]): float(row["mean"]) for row in scores}
    assert means["label", "roc_auc"] == means["(mean)", "roc_auc"] > 0.9
    assert means["length", "r2"] > 0.3
