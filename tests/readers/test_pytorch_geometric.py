"""Real PyTorch Geometric objects. `make test-pyg` installs PyTorch and runs these."""

import networkx as nx
import pytest

from graphkin import ConversionError, ReadWarning, read_graphs, to_graph
from graphkin.convert import as_graphs

geometric = pytest.importorskip("torch_geometric")
torch = pytest.importorskip("torch")

FILES = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n4, 5\n5, 4\n6, 7\n7, 6\n",
    "graph_indicator": "1\n1\n1\n2\n2\n3\n3\n",
    "graph_labels": "0\n1\n0\n",
    "node_labels": "0\n1\n2\n0\n0\n2\n1\n",
    "edge_labels": "0\n0\n1\n1\n0\n0\n1\n1\n",
}


@pytest.fixture
def dataset(save, tmp_path):
    for part, text in FILES.items():
        save(f"TOY/raw/TOY_{part}.txt", text)  # so that nothing is downloaded
    return geometric.datasets.TUDataset(str(tmp_path), "TOY")


@pytest.mark.parametrize("labels", [["C", "O", "N"], [6, 8, 7]])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_from_networkx_keeps_labels_and_weights(kind, labels):
    network = kind()
    network.add_nodes_from((node, {"label": label}) for node, label in enumerate(labels))
    for a, b in [(0, 1), (0, 2), (1, 2)]:
        network.add_edge(a, b, weight=0.5 + b, label=f"bond {a}")
    assert to_graph(geometric.utils.from_networkx(network)) == to_graph(network)


def test_other_keys_are_named():
    network = nx.path_graph(3)
    nx.set_node_attributes(network, 1, "charge")
    with pytest.warns(ReadWarning, match="node data under 'charge'"):
        to_graph(geometric.utils.from_networkx(network))


def test_a_tu_data_set_gives_what_its_files_give(dataset, tmp_path):
    expected = list(read_graphs(tmp_path / "TOY" / "raw"))
    for graph in expected:
        del graph["id"]
    assert list(map(to_graph, as_graphs(dataset))) == expected


def test_subsets_are_collections(dataset):
    whole = list(map(to_graph, dataset))
    for subset in torch.utils.data.random_split(dataset, [2, 1]):
        assert list(map(to_graph, as_graphs(subset))) == [whole[i] for i in subset.indices]
    assert list(map(to_graph, as_graphs(dataset[1:]))) == whole[1:]
    assert list(map(to_graph, as_graphs(dataset[0]))) == whole[:1]


def test_many_graphs_are_not_merged_into_one(dataset):
    batch = geometric.data.Batch.from_data_list(list(dataset))
    for many in (dataset, torch.utils.data.Subset(dataset, [0, 1]), batch):
        with pytest.raises(ConversionError, match=r"many graphs|batch of graphs"):
            to_graph(many)


def test_tensors_are_adjacency_matrices():
    matrix = torch.tensor([[0, 2.0], [2.0, 0]], requires_grad=True)
    for tensor in (matrix, matrix.to_sparse()):
        assert to_graph(tensor) == {"num_nodes": 2, "edges": [[0, 1]], "edge_weights": [2]}
