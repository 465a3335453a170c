"""With no method named, hand-written labels meet those of molecules read from SMILES."""

from pathlib import Path

import pytest

from graphkin import read_graphs
from graphkin_kernels import GraphBatch
from graphkin_kernels.estimators import GraphKernel
from graphkin_kernels.graphs.vocabulary import with_first_entries
from graphkin_kernels.runtime import collect_warnings

ETHANOL = {"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}
FOREIGN = ETHANOL | {"node_labels": ["x", "y", ["z", "C"]]}


@pytest.fixture(scope="module")
def molecules():
    table = Path(__file__).parents[2] / "examples/molecules.csv"
    return list(read_graphs(table, target_column="family"))


def unknown(warnings):
    return [warning.split()[0] for warning in warnings if "no node label" in warning]


def test_hand_written_ethanol_is_found_among_smiles(server, name, molecules, tmp_path):
    (tmp_path / "more.csv").write_text("name,smiles\nethanol,CCO\nether,COC\npropane,CCC\n")
    stored = [graph for graph in molecules if len(graph["node_labels"]) > 3]
    server.upsert(name, [*stored, *read_graphs(tmp_path / "more.csv")])

    def search(query, **options):
        return server.post("/search", collection=name, graphs=[query], **options)

    found = search(ETHANOL)
    first, second, *_ = found["results"][0]
    assert first["id"] == "ethanol"
    assert first["similarity"] > second["similarity"]
    assert found["warnings"] == []
    assert unknown(search(FOREIGN)["warnings"]) == ["graphs[0]"]
    assert unknown(search(ETHANOL, method="wl_attributed")["warnings"]) == ["graphs[0]"]


def test_molecules_from_smiles_are_known_to_a_hand_written_collection(server, name, molecules):
    server.upsert(name, [ETHANOL])
    assert server.post("/search", collection=name, graphs=molecules)["warnings"] == []


@pytest.mark.parametrize(
    ("methods", "warned"),
    [(["multiscale"], []), (["wl"], ["graphs[0]"]), (["multiscale", "wl"], ["graphs[0]"])],
)
def test_a_model_warns_if_any_of_its_methods_needs_whole_labels(
    server, name, molecules, methods, warned
):
    choice = {"method": methods, "combine": "mean"} if methods[1:] else {"method": methods[0]}
    server.fit(name, graphs=molecules, predictor="svm", tuning={"C": [1]}, **choice)
    for query, expected in ((ETHANOL, warned), (FOREIGN, ["graphs[0]"]), (molecules[0], [])):
        assert unknown(server.post("/classify", model=name, graphs=[query])["warnings"]) == expected


def test_a_transformer_knows_first_entries(molecules):
    kernel = GraphKernel("multiscale").fit(molecules)
    with collect_warnings() as warnings:
        kernel.transform([ETHANOL, FOREIGN, molecules[0]])
    assert unknown(warnings) == ["graphs[1]"]


def test_only_lists_are_replaced_by_their_first_entries():
    def batch(labels):
        return GraphBatch.from_graphs([{"edges": [], "node_labels": labels}])

    given = batch([["C", 1], "N", [], [None, 3], None, [7], ["C", 2], 7])
    plain = batch(["C", "N", [], None, None, 7, "C", 7])
    assert with_first_entries(given).node_labels.tolist() == plain.node_labels.tolist()


def test_the_default_score_is_explained(server, molecules):
    pair = {"a": ETHANOL, "b": molecules[0]}
    why, score = server.post("/explain", **pair), server.post("/similarity", **pair)
    assert why["method"] == score["method"]
    assert why["method"]["name"] == "multiscale"
    assert 0 < why["similarity"] == score["similarity"]
    parts = [part["contribution"] for part in why["substructures"]]
    assert sum(parts) == pytest.approx(score["similarity"])
    assert why["matching"]["pairs"]
