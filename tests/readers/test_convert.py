import json
from types import SimpleNamespace

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from scipy import sparse

from graphkin import ConversionError, ReadWarning, to_graph
from graphkin.convert import as_graphs
from graphkin_kernels import GraphBatch


def test_dicts_pass_through():
    graph = {"nodes": [{}]}
    assert to_graph(graph) is graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_means_what_it_means_to_the_kernels(kind):
    network = kind(target=np.int64(1))
    for node in [(0, 1), "b", frozenset({3})]:
        network.add_node(node, kind=np.str_("x"), position=np.array([0.5, 2]))
    network.add_edges_from([("b", (0, 1), {"weight": np.float32(2)}), ((0, 1), "b"), ("b", "b")])
    fields = {"node_label": "kind", "node_attributes": "position"}
    graph = json.loads(json.dumps(to_graph(network, fields)))
    assert graph["target"] == 1
    ours, theirs = GraphBatch.from_graphs([graph]), GraphBatch.from_graphs([network], fields)
    assert ours.digests() == theirs.digests()


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_edges_keep_their_order(kind):
    network = kind()
    network.add_weighted_edges_from(np.random.default_rng(0).integers(0, 9, (60, 3)).tolist())
    for view in (network, network.subgraph([7, 1, 4])):
        graph = to_graph(view)
        ids, edges = graph["node_ids"], zip(graph["edges"], graph["edge_weights"], strict=True)
        assert [(ids[a], ids[b], w) for (a, b), w in edges] == list(view.edges(data="weight"))


def test_igraph():
    network = igraph.Graph([(1, 0), (1, 0)], directed=True, edge_attrs={"weight": [2, None]})
    network.vs["name"], network.vs["label"], network["id"] = ["a", "b"], ["C", "O"], "g"
    assert to_graph(network) == (
        {"id": "g", "num_nodes": 2, "edges": [[1, 0], [1, 0]], "node_ids": ["a", "b"]}
        | {"directed": True, "multigraph": True, "node_labels": ["C", "O"], "edge_weights": [2, 1]}
    )


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
def test_adjacency_matrices(kind):
    def convert(rows):
        return to_graph(kind(np.array(rows)))

    assert convert([[True, True], [True, False]]) == {"num_nodes": 2, "edges": [[0, 0], [0, 1]]}
    assert convert([[0, 0], [1, 0]]) == {"num_nodes": 2, "edges": [[1, 0]], "directed": True}
    assert convert([[0, 0.3], [0.1 + 0.2, 0]])["edge_weights"] == [0.3]
    assert convert([[0, 2], [3, 0]])["edge_weights"] == [2, 3]


def test_a_stored_zero_is_no_edge_and_the_matrix_is_untouched():
    matrix = sparse.csr_array(([0.0], ([0], [1])), shape=(2, 2))
    assert (to_graph(matrix)["edges"], matrix.nnz) == ([], 1)


def test_pytorch_geometric_data():
    data = SimpleNamespace(
        edge_index=np.array([[1, 0, 1], [0, 1, 1]]),
        x=np.array([[0.5], [1.0], [2.0]], np.float32),
        edge_attr=np.array([[4, 0], [4, 0], [5, 1]]),
        y=np.array([[0.25]]),
    )
    assert to_graph(data) == (
        {"num_nodes": 3, "edges": [[0, 1], [1, 1]], "node_attributes": [[0.5], [1], [2]]}
        | {"edge_labels": [[4, 0], [5, 1]], "target": 0.25}
    )
    assert to_graph(vars(data)) == to_graph(data)
    graph = to_graph(data, {"node_label": "x"})
    assert (graph["node_labels"], "node_attributes" in graph) == ([0.5, 1, 2], False)
    data.edge_attr[0, 0] = 9
    assert (to_graph(data)["directed"], len(to_graph(data)["edges"])) == (True, 3)


@pytest.mark.parametrize("key", ["pos", "z", "node_type", "edge_type"])
def test_unread_pytorch_geometric_data_is_named(key):
    with pytest.warns(ReadWarning, match=f"'{key}' was not read"):
        to_graph(SimpleNamespace(edge_index=np.array([[0, 1], [1, 0]]), **{key: np.ones(2)}))


def test_positions_count_nodes_without_edges():
    with pytest.warns(ReadWarning):
        assert to_graph({"edge_index": [[0], [1]], "pos": np.eye(3)})["num_nodes"] == 3


def test_edge_index_is_undirected_if_its_edges_pair_up():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        edges = rng.integers(0, 2, (rng.integers(1, 6), 3)).tolist()
        is_directed = sorted(edges) != sorted([b, a, label] for a, b, label in edges)
        *index, labels = np.transpose(edges)
        graph = to_graph({"edge_index": index, "edge_attr": labels})
        assert graph.get("directed", False) == is_directed
        outcomes.add(is_directed)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        ("g.json", "read_graphs"),
        (None, "did parsing it fail"),
        (np.zeros((3, 2)), "must be square"),
        (SimpleNamespace(edge_index=np.zeros((2, 1)), num_graphs=2), "to_data_list"),
        (SimpleNamespace(edge_index=None, adj_t=np.eye(2)), "the edges are in adj_t"),
        ({"edge_index": [[0.5], [1]]}, "whole numbers"),
        ({"edge_index": [[0], [1]], "edge_attr": [1, 2]}, "2 rows for 1 edges"),
    ],
)
def test_other_objects_are_refused(obj, message):
    with pytest.raises(ConversionError, match=message):
        to_graph(obj)


def test_rounding_masks_and_dictionaries_of_keys():
    correlations = np.corrcoef(np.random.default_rng(0).random((30, 50)), dtype=np.float32)
    assert (correlations != correlations.T).any()
    assert "directed" not in to_graph(correlations)
    assert to_graph(np.array([[0, 10**10], [10**10 + 1, 0]]))["directed"]
    edge = {"num_nodes": 2, "edges": [[0, 1]]}
    assert to_graph(np.ma.masked_greater([[9, 1], [1, 9]], 5)) == edge
    for kind in (sparse.dok_array, sparse.dok_matrix):
        (matrix,) = as_graphs(kind(np.array([[0, 1], [1, 0]])))
        assert to_graph(matrix) == edge


def test_a_data_frames_names_say_which_entry_is_which():
    frame = pd.DataFrame([[2, 0, 0], [0, 0, 2], [0, 0, 0]], list("abc"), list("bca"))
    assert to_graph(frame) == (
        {"num_nodes": 3, "edges": [[0, 1]], "edge_weights": [2], "node_ids": ["a", "b", "c"]}
    )
    assert to_graph(pd.DataFrame(np.eye(1))) == {"num_nodes": 1, "edges": [[0, 0]]}
    with pytest.raises(ConversionError, match="these differ: 'c', 'd'"):
        to_graph(frame.rename(columns={"c": "d"}))


def test_a_table_of_edges_is_no_matrix_though_it_is_square():
    frame = pd.DataFrame({"Source": [5, 7, 2], "Target": [7, 2, 5], "km": [0.5, None, 2]})
    assert to_graph(frame, {"edge_weight": "km"}) == (
        {"num_nodes": 3, "edges": [[0, 1], [1, 2], [2, 0]], "node_ids": [5, 7, 2]}
        | {"edge_weights": [0.5, 1, 2]}
    )
    with pytest.raises(ConversionError, match="groupby"):
        to_graph(frame.assign(graph=["g", "g", "h"]))


def test_a_series_is_a_collection():
    series = pd.Series([Chem.MolFromSmiles("CO"), Chem.MolFromSmiles("CCO")], ["x", "y"])
    assert [to_graph(molecule)["num_nodes"] for molecule in as_graphs(series)] == [2, 3]
    with pytest.raises(ConversionError, match="many graphs"):
        to_graph(series)


def test_one_hot_features_are_labels_unless_fields_says_otherwise():
    record = {"edge_index": [[0], [1]], "x": [[0.0, 1.0], [1.0, 0.0]], "weight": [0.5]}
    assert (to_graph(record)["node_labels"], to_graph(record)["edge_weights"]) == ([1, 0], [0.5])
    graph = to_graph(record, {"node_attributes": "x"})
    assert (graph["node_attributes"], "node_labels" in graph) == (record["x"], False)
