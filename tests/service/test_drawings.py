"""The routes that place nodes and graphs on a plane."""

import tracemalloc
from contextlib import closing

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform

from graphkin_kernels import limits
from graphkin_kernels.drawing.formulas import molecule_of
from graphkin_kernels.errors import TooExpensive
from graphkin_kernels.graphs import DEFAULT_FIELDS, GraphReader
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.api.schemas.drawings import MapRequest
from graphkin_service.engine import Engine
from graphkin_service.services.collections import upsert
from graphkin_service.services.drawings import collection_map
from graphkin_service.services.selection import select
from graphkin_service.settings import Settings
from graphkin_service.storage import base
from tests.graphs import PATH_ABA, awkward_graphs


def positions(items):
    return np.array([[item["x"], item["y"]] for item in items])


def test_a_ring_is_drawn_as_a_regular_polygon_in_the_callers_terms(server):
    ring = nx.cycle_graph("abcdef")
    ring.edges["f", "a"].update(label="last", weight=2)
    (drawing,) = server.post("/layout", graphs=[nx.node_link_data(ring, edges="edges")])["drawings"]
    np.testing.assert_allclose(np.hypot(*positions(drawing["nodes"]).T), 1.1, atol=0.1)
    (edge,) = [edge for edge in drawing["edges"] if edge["label"] == "last"]
    assert {drawing["nodes"][edge[end]]["id"] for end in ("source", "target")} == {"a", "f"}
    assert edge["weight"] == 2


def test_no_two_nodes_of_an_awkward_graph_coincide(server):
    bare = [{"edges": [], "num_nodes": count} for count in (1, 2, 9)]
    star = {"edges": list(nx.star_graph(12).edges)}
    tree = {"edges": list(nx.balanced_tree(3, 4).edges)}
    graphs = [*awkward_graphs(1), *bare, star, tree]
    for drawing in server.post("/layout", graphs=graphs)["drawings"]:
        assert pdist(positions(drawing["nodes"])).min(initial=1) > 0.25


def test_of_a_large_graph_the_part_around_its_hub_is_drawn(server):
    graph = {"edges": [*nx.path_graph(1000).edges, (500, 900)]}
    dense = {"edges": list(nx.complete_graph(40).edges)}
    (part,) = server.post("/layout", graphs=[graph], max_nodes=4)["drawings"]
    assert {node["id"] for node in part["nodes"]} == {499, 500, 501, 900}
    assert (len(part["edges"]), part["num_nodes"], part["num_edges"]) == (3, 1000, 1000)
    (thinned,) = server.post("/layout", graphs=[dense], max_nodes=40)["drawings"]
    assert len(thinned["edges"]) == 400


def test_a_graph_of_thousands_of_nodes_is_drawn_whole_and_unfolded(server):
    grid = nx.grid_2d_graph(30, 50)
    edges = list(nx.convert_node_labels_to_integers(grid).edges)
    (drawing,) = server.post("/layout", graphs=[{"edges": edges}], max_nodes=3000)["drawings"]
    *_, disparity = procrustes(np.array(grid.nodes, float), positions(drawing["nodes"]))
    assert disparity < 0.01


@pytest.mark.parametrize(
    "smiles",
    [
        "C[C@@H](N)C(=O)[O-].[Na+]",
        r"C/C=C\c1c[nH]c(/C=C/Cl)c1",
        "[2H][C@H](C)O",
        r"[2H]/C=C\C",
        "C[S@](=O)C[13CH2]",
        "C[C@H]1CC[C@@H]2CCCC[C@H]2C1",
    ],
)
def test_a_formula_is_drawn_from_the_very_molecule(smiles):
    reader = GraphReader(DEFAULT_FIELDS)
    reader.add({"smiles": smiles}, "graph")
    molecule = molecule_of(reader.graphs[0], reader.batch())
    read_back = Chem.MolFromMolBlock(Chem.MolToMolBlock(molecule))  # from positions and wedges
    assert Chem.MolToSmiles(read_back) == Chem.CanonSmiles(smiles)


def test_only_molecules_get_a_formula_and_their_bonds_are_one_long(server):
    acid = {"node_labels": ["C", "O", "O"], "edges": [[0, 1], [0, 2]]}
    bonded = [acid | {"edge_labels": [label, None]} for label in ("double", "triple", "calls")]
    graphs = [{"smiles": "CC(=O)Nc1ccccc1"}, *bonded, acid]
    drawings = server.post("/layout", graphs=graphs)["drawings"]
    assert ["formula" in drawing for drawing in drawings] == [True, True, False, False, False]
    points = positions(drawings[0]["nodes"])
    bonds = [points[edge["source"]] - points[edge["target"]] for edge in drawings[0]["edges"]]
    np.testing.assert_allclose(np.linalg.norm(bonds, axis=1), 1, atol=0.1)


def test_a_map_puts_each_graph_beside_its_own_kind(server, name):
    shapes = nx.path_graph, nx.star_graph, nx.complete_graph
    graphs = [
        {"edges": list(shape(size).edges), "target": shape.__name__}
        for shape in shapes
        for size in range(6, 26)
    ]
    server.upsert(name, graphs)
    answer = server.post("/map", collection=name, max_graphs=40, method="shortest_path")
    assert (answer["count"], len(answer["points"])) == (60, 40)
    targets = np.array([point["target"] for point in answer["points"]])
    nearest = (squareform(pdist(positions(answer["points"]))) + 9 * np.eye(40)).argmin(axis=1)
    assert (targets[nearest] == targets).all()
    stars = server.post("/map", collection=name, max_graphs=5, filter={"target": "star_graph"})
    assert (stars["count"], {point["target"] for point in stars["points"]}) == (20, {"star_graph"})


def test_a_map_holds_its_sample_and_not_the_collection(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_PAGE", 20)
    graph = b'{"edges": [[0, 1]], "metadata": {"note": "%b"}}' % (b"x" * 10_000)
    request = MapRequest(collection="c", max_graphs=2)
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        engine.store.upsert("c", {str(number): graph for number in range(500)}, {})
        assert len(collection_map(engine, request)["points"]) == 2
        tracemalloc.start()
        collection_map(engine, request)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 500 * len(graph) / 4


@pytest.mark.parametrize("count", [0, 1, 2, 25])
def test_equal_graphs_lie_on_one_spot(server, name, count):
    server.upsert(name, [PATH_ABA | {"id": number} for number in range(count + 1)])
    server.call("DELETE", f"/collections/{name}/graphs/0")
    assert positions(server.post("/map", collection=name)["points"]).tolist() == [[0, 0]] * count


def test_a_map_stops_reading_graphs_at_the_limit_on_memory(tmp_path):
    graphs = [{"id": n, "edges": [[0, 1]], "metadata": {"text": "x" * 10_000}} for n in range(100)]
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        upsert(engine, "c", UpsertRequest(graphs=graphs))
        select(engine, "c", None)  # builds the index
        with limits(memory=200_000), pytest.raises(TooExpensive, match=r"reading .* 0\.00032 GB"):
            collection_map(engine, MapRequest(collection="c"))
