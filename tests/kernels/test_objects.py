"""The library and the transformers take all that the SDK takes, and give tables back."""

import subprocess
import sys

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer

from graphkin import to_graph
from graphkin_kernels import GraphBatch, InvalidGraph, make_method
from graphkin_kernels.estimators import GraphEmbedding, GraphKernel
from graphkin_kernels.explain import explain

SMILES = pd.Series(["CCO", "CCN", "CCCO", "c1ccccc1"], index=list("abcd"))


def digests(graphs):
    return GraphBatch.from_graphs(graphs).digests()


def test_every_kind_of_object_gives_the_same_graph():
    matrix = nx.to_numpy_array(nx.path_graph(3))
    paths = [nx.path_graph(3), igraph.Graph([(0, 1), (1, 2)]), matrix, sparse.dok_array(matrix)]
    paths += [pd.DataFrame(matrix), {"edge_index": np.array([[0, 1, 1, 2], [1, 0, 2, 1]])}]
    assert digests(paths) == digests([{"edges": [[0, 1], [1, 2]]}]) * 6
    ethanols = ["CCO", {"smiles": "CCO", "id": "e"}, Chem.MolFromSmiles("CCO")]
    assert digests(ethanols) == digests([to_graph("CCO")]) * 3
    assert digests(SMILES) == digests(list(SMILES))
    assert digests([{"smiles": "CC[O-].[Na+]", "standardize": True}]) == digests(["CCO"])


@pytest.mark.parametrize("one", ["CCO", {"smiles": "CCO"}, nx.path_graph(3), np.eye(3)])
def test_a_single_graph_is_not_taken_for_a_list(one):
    with pytest.raises(InvalidGraph, match="in a list"):
        GraphBatch.from_graphs(one)


@pytest.mark.parametrize(
    ("graph", "field"),
    [
        ({"smiles": "C1CC"}, "smiles"),
        ({"smiles": ""}, "smiles"),
        ({"smiles": None}, "smiles"),
        ({"smiles": "C", "traget": 1}, "traget"),
        ({"smiles": "C", "target": {}}, "target"),
        ({"smiles": "C", "metadata": []}, "metadata"),
        ({"smiles": "C", "standardize": "no"}, "standardize"),
        ({"smiles": "C", "edges": []}, "smiles"),
    ],
)
def test_a_bad_molecule_is_refused_by_its_field(graph, field):
    with pytest.raises(InvalidGraph) as refusal:
        GraphBatch.from_graphs(["C", graph])
    assert refusal.value.field == f"graphs[1].{field}"


def test_without_rdkit_the_error_says_what_to_install():
    program = """
import sys; sys.modules["rdkit"] = None
from graphkin_kernels import GraphBatch, InvalidGraph
for graph in ("CCO", {"smiles": "CCO"}):
    try: GraphBatch.from_graphs([graph])
    except InvalidGraph as error: print(error)
"""
    errors = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert errors.count("pip install rdkit") == 2


@pytest.mark.parametrize(
    "transformer",
    [GraphKernel(), GraphEmbedding(), GraphEmbedding("wl_oa"), GraphEmbedding("gap")],
)
def test_transformers_give_tables(transformer):
    plain = clone(transformer).fit(SMILES).transform(SMILES[2:])
    fitted = clone(clone(transformer).set_output(transform="pandas"))
    assert list(fitted.fit_transform(SMILES.to_frame()).index) == list("abcd")
    table = fitted.transform(SMILES[2:].to_frame())
    assert list(table.index) == ["c", "d"]
    assert list(table.columns) == list(fitted.get_feature_names_out())
    np.testing.assert_array_equal(table, plain.toarray() if sparse.issparse(plain) else plain)


def test_a_column_of_smiles_joins_other_columns():
    frame = pd.DataFrame({"smiles": SMILES, "mass": [46, 45, 60, 78]})
    joined = make_column_transformer((GraphKernel(), ["smiles"]), remainder="passthrough")
    table = joined.set_output(transform="pandas").fit_transform(frame)
    expected = make_method("wl").gram(GraphBatch.from_graphs(SMILES))
    np.testing.assert_allclose(table, np.column_stack((expected, frame["mass"])))


def test_molecules_are_explained_in_atoms_and_bonds():
    found = explain("CC(=O)[O-]", "c1ccccc1CC(=O)[O-]", make_method("wl", iterations=1))
    texts = {each["description"] for each in found["substructures"]}
    assert texts == {"C", "O", "O-", "O(=C)", "O-(C)"}
    found = explain("c1ccccc1C1CC1", "c1ccncc1C1CC1", make_method("wl", iterations=0))
    assert {each["description"] for each in found["substructures"]} == {
        "c",
        "cH",
        "ring CH",
        "ring CH2",
    }
