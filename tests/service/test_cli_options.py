"""Over all commands: no option is ignored, options beat the environment, and results stream."""

import json
import tracemalloc
from contextlib import redirect_stdout
from pathlib import Path

import httpx
import networkx as nx
import pytest
import typer
from typer.testing import CliRunner

from graphkin import Client, Unavailable
from graphkin_service.cli import app, batches, output
from tests.graphs import PATH_ABA, two_classes
from tests.servers import free_port

GROUP = typer.main.get_command(app)
COMMANDS = GROUP.commands
# These do not go through the SDK, and their own tests give them each of their options.
OPERATORS = {"convert", "serve", "openapi", "backup", "restore", "compile", "dataset"}
USES = [
    "load c g.csv",
    "list collections",
    "list graphs c",
    "count c",
    "keys c",
    "dump c",
    "delete collection c",
    "delete graphs c --filter a=1",
    "patch c g.csv --id-column source",
    "patch c --id x --set a=1",
    "similarity g.csv",
    "similarity g.csv --model m",
    "embed g.csv",
    "search c g.csv",
    "search c --id x",
    "duplicates c",
    "clusters c",
    "diverse c",
    "diverse c --away-from g.csv",
    "outliers c",
    "match c g.csv",
    "explain g.csv g.csv",
    "diff g.csv g.csv",
    "methods",
    "fit m g.csv",
    "fit m",
    "evaluate g.csv",
    "evaluate --collection c",
    "classify m g.csv",
    "export m saved",
    "import m g.csv",
]
VALUES = {
    "--write-to": "cluster",
    "--away-from": "CCO",
    "--away-from-id": "y",
    "--away-from-filter": "target=1",
    "--neighbours": "2",
    "--id-prefix": "p",
    "--set": "b=2",
    "--method": "wl",
    "--param": "iterations=1",
    "--model": "m",
    "--dimensions": "4",
    "--coverage": "0.5",
    "--id": "y",
    "-k": "3",
    "--max-distance": "2",
    "--fuse": "max",
    "--cost": "node_indel=2",
    "--min-similarity": "0.5",
    "--effort": "2",
    "--relation": "identical",
    "--limit": "3",
    "--filter": "target=1",
    "--collection": "d",
    "--target": "kind",
    "--group-by": "kind",
    "--predictor": "knn",
    "--task": "regression",
    "--scoring": "rmse",
    "--time-budget": "5",
    "--seed": "7",
    "--option": "combine=mean",
    "--folds": "3",
    "--repeats": "2",
    "--smiles-column": "kind",
    "--id-column": "kind",
    "--target-column": "kind",
    "--metadata-column": "kind",
    "--edge-columns": "target source",
    "--field": "edge_label=kind",
    "--format": "json",
    "--encoding": "cp1252",
}
TESTED_APART = {"--url", "--data-dir", "--json", "--csv", "--matrix"}


def invoke(words):
    return CliRunner().invoke(app, words.split(), catch_exceptions=False)


def options_of(use):
    return [each for each in COMMANDS[use.split()[0]].params if each.param_type_name == "option"]


def typed(option):
    if option.is_flag:
        return option.secondary_opts[0] if option.default is True else option.opts[0]
    return f"{option.opts[0]} {VALUES[option.opts[0]]}"


@pytest.fixture(autouse=True)
def _in_a_folder(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHKIN_URL", server.url)
    Path("g.csv").write_text("source,target,kind,graph,lab\né,b,x,g,y\n", encoding="utf-8")
    Path("bad.csv").write_text("source,target,kind\né,b,x\n,b,x\n", encoding="utf-8")


@pytest.fixture
def sent(monkeypatch):
    """Runs a command up to its request, and gives that, or else the message of its refusal."""

    def stop(transport, request):
        raise Unavailable(f"{request.url} {request.read()!r}")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", stop)
    monkeypatch.setattr(Client, "model", lambda *_: {"task": "classification"})

    def sent(words):
        result = invoke(words)
        assert result.exit_code in (2, 4), result.output
        return result.exit_code == 4, result.stderr

    return sent


def test_every_command_is_tried():
    assert {use.split()[0] for use in USES} == COMMANDS.keys() - OPERATORS


@pytest.mark.parametrize("use", USES)
def test_every_option_changes_the_request_or_is_refused(sent, use):
    assert sent(use)[0]
    for option in options_of(use):
        flag = option.opts[0]
        if flag not in TESTED_APART:
            plain = use.replace("g.csv", "bad.csv") if flag == "--skip-errors" else use
            outcome = sent(f"{plain} {typed(option)}")
            assert outcome != sent(plain), flag
            if not outcome[0] and flag not in ("--format", "--smiles-column"):
                assert flag[2:].replace("-", "_") in outcome[1].replace("-", "_")


@pytest.mark.parametrize("use", USES)
def test_contradictions_are_refused(sent, use):
    flags = {option.opts[0] for option in options_of(use)}
    pairs = ["--url http://127.0.0.1:1 --data-dir d", "--json --csv", "--model m --method wl"]
    pairs += ["--model m --param a=1", "--normalize --no-normalize", "--directed --undirected"]
    pairs += ["--seed 1 --option seed=2", "--folds 3 --option folds=4", "--option wait=true"]
    pairs += ["--method wl --option method=wl_oa", "--field node_label=a --field node_label=b"]
    pairs += ['--param iterations=1 --method {"name":"wl","iterations":2}', "-k 1 -k 2"]
    for pair in pairs:
        if {word for word in pair.split() if word[0] == "-"} <= flags | {
            "--no-normalize",
            "--undirected",
        }:
            assert not sent(f"{use} {pair}")[0], pair


def test_an_option_given_twice_is_refused_by_every_command():
    for name in COMMANDS:
        for option in options_of(name):
            once = " ".join([option.opts[0], *["1"] * (0 if option.is_flag else option.nargs)])
            if not option.multiple:
                with pytest.raises(Exception, match="give it once"):
                    GROUP.main(f"{name} {once} {once}".split(), standalone_mode=False)


@pytest.mark.parametrize("use", USES)
def test_url_beats_the_environment(sent, use):
    assert "//127.0.0.1:1/" in sent(f"{use} --url 127.0.0.1:1")[1]


def test_data_dir_beats_the_environment(server, name, monkeypatch):
    server.upsert(name, [PATH_ABA])
    monkeypatch.setenv("GRAPHKIN_STORE_URL", f"redis://127.0.0.1:{free_port()}")
    monkeypatch.setenv("GRAPHKIN_DATA_DIR", "other")
    assert invoke(f"delete collection {name} --data-dir scratch").exit_code == 3
    assert invoke(f"load {name} g.csv --data-dir scratch").exit_code == 0
    assert invoke(f"delete collection {name} --data-dir scratch").exit_code == 0
    assert [path.name for path in Path().iterdir() if path.is_dir()] == ["scratch"]
    assert f"{name},1," in invoke("list collections").stdout


def test_a_format_names_the_option_that_it_has_no_use_for():
    assert "no use for --coordinates" in invoke("embed g.csv --coordinates").stderr


def test_targets_and_metadata_are_printed_when_asked_for(name):
    invoke(f"load {name} g.csv")
    asked = "g.csv --target-column kind --metadata-column kind --json"
    for use, prefix in (("embed", ""), (f"search {name}", "query_")):
        (record,) = json.loads(invoke(f"{use} {asked}").stdout)
        assert (record[f"{prefix}target"], record[f"{prefix}metadata"]) == ("x", {"kind": "x"})


@pytest.mark.filterwarnings("ignore")
def test_estimates_are_marked_in_json_and_on_standard_error(name):
    graphs = [{"edges": list(nx.gnm_random_graph(20, 60, seed=0).edges), "id": 0}]
    Path("g.json").write_text(json.dumps([*graphs, graphs[0] | {"id": 1}]))
    invoke(f"load {name} g.json")
    for use in ("similarity g.json", "embed g.json", f"search {name} g.json", f"duplicates {name}"):
        for method, exact in (("graphlet -p samples=50", False), ("wl", True)):
            result = invoke(f"{use} -m {method} --json")
            printed = json.loads(result.stdout)
            assert (printed if isinstance(printed, dict) else printed[0])["exact"] is exact
            assert ("warning: " in result.stderr) is not exact


def test_batches_give_the_whole_result_and_true_positions(monkeypatch):
    lines = [json.dumps({"edges": [[0, at]]}) for at in range(1, 6)]
    Path("g.ndjson").write_text("\n".join(lines))
    Path("bad.ndjson").write_text("\n".join([*lines, '{"edges": [[0, 9]], "num_nodes": 2}']))
    uses = ("embed g.ndjson", "embed g.ndjson --json", "embed g.ndjson --dimensions 3")
    whole = [invoke(use).stdout for use in uses]
    monkeypatch.setattr(batches, "_BATCH_GRAPHS", 2)
    assert [invoke(use).stdout for use in uses] == whole
    assert [record["id"] for record in json.loads(whole[1])] == list(range(5))
    assert "graphs[5].edges" in invoke("embed bad.ndjson").stderr


@pytest.mark.slow
def test_memory_does_not_grow_with_the_input(server, name, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_GRAPHS", 30)
    monkeypatch.setattr(output, "_TABLE_ROWS", 30)
    page = Client.graph_page
    monkeypatch.setattr(Client, "graph_page", lambda *a, **k: page(*a, **k, limit=30))
    graph = PATH_ABA | {"metadata": {"note": "x" * 10_000}}
    with Client(server.url) as client:
        client.fit(name, graphs=two_classes(2, 20), method="wl", predictor="knn", trials=1)
        for count in (90, 270):
            Path(f"{count}.ndjson").write_text(f"{json.dumps(graph)}\n" * count)
            client.upsert(f"{name}-{count}", [graph | {"id": at} for at in range(count)])

    def peak(words):
        with Path("out").open("w") as out, redirect_stdout(out):
            tracemalloc.start()
            assert not GROUP.main(words.split(), standalone_mode=False)
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most

    for use in (
        "embed {}.ndjson",
        "classify N {}.ndjson",
        "search N-90 {}.ndjson -k 1",
        "list graphs N-{}",
    ):
        use = use.replace("N", name)
        invoke(use.format(90))
        for form in (" --csv", " --json"):
            assert peak(use.format(270) + form) < 1.5 * peak(use.format(90) + form), use
