"""Among the matchings that a method rates equally, an explanation shows one that keeps edges."""

import networkx as nx
import numpy as np
import pytest

from graphkin import read_graphs
from graphkin_kernels import GraphBatch, GraphkinWarning, limits
from graphkin_kernels.algorithms.alignment import align
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.explain import explain, explainable_methods
from graphkin_kernels.runtime.budget import Account
from tests.graphs import arcs, awkward_graphs, renumbered

METHODS = [*explainable_methods(), {"name": "wwl", "scheme": "continuous"}]


def compact(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    edges = [list(edge) for edge in graph.edges]
    return {"edges": edges, "num_nodes": len(graph), "directed": graph.is_directed()}


def shrikhande():
    steps = [(0, 1), (1, 0), (1, 1)]
    cells = list(np.ndindex(4, 4))
    return nx.Graph(((x, y), ((x + i) % 4, (y + j) % 4)) for x, y in cells for i, j in steps)


ROOK = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
SYMMETRIC = {
    "directed 4-cycle": nx.cycle_graph(4, nx.DiGraph),
    "directed cycle": nx.cycle_graph(31, nx.DiGraph),
    "cycle": nx.cycle_graph(30),
    "cycles": nx.disjoint_union_all(map(nx.cycle_graph, [3, 6, 3, 4, 5])),
    "grid": nx.grid_2d_graph(11, 14),
    "torus": nx.grid_2d_graph(5, 7, periodic=True),
    "hypercube": nx.hypercube_graph(4),
    "petersen": nx.petersen_graph(),
    "random regular": nx.random_regular_graph(3, 200, seed=1),
    # Equal in all that refinement sees, even after one node is singled out.
    "strongly regular": nx.disjoint_union(ROOK, shrikhande()),
    "tree": nx.balanced_tree(2, 6),
}


def matched(a, b, method):
    """Each node's counterpart: in a transport plan, where most of its mass goes."""
    pairs = explain(a, b, method, max_nodes=10**6)["matching"]["pairs"]
    return {pair["a"]: pair["b"] for pair in sorted(pairs, key=lambda pair: pair.get("mass", 0))}


def labelled_arcs(graph, names):
    labels = graph.get("edge_labels") or [None] * len(graph["edges"])
    return [(names.get(u), names.get(v), repr(labels[edge])) for u, v, edge in arcs(graph)]


def broken(a, b, partners):
    """How many of b's edges, counted each way if undirected, are not the image of one of a's."""
    own = {node: node for node in range(b["num_nodes"])}
    return len(set(labelled_arcs(b, own)) - set(labelled_arcs(a, partners)))


def assert_isomorphism(a, b, method):
    partners = matched(a, b, method)
    partners.pop(None, None)
    assert sorted(partners.values()) == list(range(b["num_nodes"]))
    assert broken(a, b, partners) == 0
    if labels := a.get("node_labels"):
        assert all(labels[u] == b["node_labels"][v] for u, v in partners.items())


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_renumbered_symmetric_graph_is_matched_by_an_isomorphism(method):
    rng = np.random.default_rng(0)
    for graph in map(compact, SYMMETRIC.values()):
        assert_isomorphism(renumbered(graph, rng), renumbered(graph, rng), method)
        assert all(u == v for u, v in matched(graph, graph, method).items())


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_molecules_and_graphs_with_every_kind_of_data_are_too(method, tmp_path):
    smiles = [
        "c1ccccc1",
        "C12C3C4C1C5C2C3C45",
        "C1C2CC3CC1CC(C2)C3",
        "c1cc2ccc3ccc4ccc5ccc6ccc1c7c2c3c4c5c67",
        "C1COCCOCCOCCOCCOCCO1",
        "C1=CC=CC=CC=C1",
    ]
    (tmp_path / "symmetric.smi").write_text("\n".join(smiles))
    graphs = [
        g | {"num_nodes": len(g["node_labels"])} for g in read_graphs(tmp_path / "symmetric.smi")
    ]
    ring = compact(nx.cycle_graph(24)) | {"node_attributes": [[0.1], [0.7], [0.3]] * 8}
    rng = np.random.default_rng(1)
    for graph in [*graphs, ring, *awkward_graphs(3, edge_labels=2, attributes=2, weights=True)]:
        assert_isomorphism(graph, renumbered(graph, rng), method)


@pytest.mark.parametrize("degree", [3, 8])
def test_a_large_regular_graph_without_symmetry_is_too(degree):
    graph = compact(nx.random_regular_graph(degree, 20_000, seed=0))
    assert_isomorphism(graph, renumbered(graph, np.random.default_rng(0)), "wl")


def test_an_isomorphism_is_found_exactly_when_networkx_finds_one():
    rng = np.random.default_rng(2)
    pairs = [(ROOK, shrikhande())]
    for seed in range(150):
        regular = [nx.random_regular_graph(3, 8, seed + shift) for shift in (0, 1000)]
        directed = [
            nx.DiGraph([*enumerate(rng.permutation(5)), *enumerate(rng.permutation(5))])
            for _ in "ab"
        ]
        pairs += [regular, directed, [directed[0]] * 2]
    for first, second in pairs:
        a, b = compact(first), renumbered(compact(second), rng)
        aligned = align(GraphBatch.from_graphs([a, b]), (), np.zeros(2 * len(first)))
        assert aligned.is_isomorphism == nx.is_isomorphic(first, second)
        partners = dict(zip(aligned.first, aligned.second - len(first), strict=True))
        assert not (aligned.is_isomorphism and broken(a, b, partners))


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_near_copy_keeps_nearly_all_its_edges(method):
    rng = np.random.default_rng(3)
    for whole in (nx.cycle_graph(60), nx.cycle_graph(60, nx.DiGraph), nx.grid_2d_graph(20, 25)):
        a = compact(whole)
        b = renumbered(a | {"edges": a["edges"][:-1]}, rng)
        assert broken(a, b, matched(a, b, method)) <= 0.1 * len(list(arcs(b)))


def test_two_versions_of_a_dense_graph_that_number_their_nodes_alike_are_matched_so():
    a = compact(nx.random_regular_graph(20, 150, seed=0))
    b = a | {"edges": a["edges"][::2]}
    assert broken(a, b, matched(a, b, "vertex_histogram")) == 0


def test_rings_of_a_near_copy_are_matched_with_rings_of_their_own_length():
    a = compact(nx.disjoint_union_all(map(nx.cycle_graph, [3, 4, 5] * 20)))
    b = renumbered(a | {"edges": a["edges"][1:]}, np.random.default_rng(0))
    assert broken(a, b, matched(a, b, "wl")) == 0


def test_a_longer_chain_is_matched_with_one_break():
    a, b = (compact(nx.path_graph(size)) for size in (41, 40))
    b = renumbered(b, np.random.default_rng(4))
    assert broken(a, b, matched(a, b, "wl")) == 2


@pytest.mark.parametrize(
    "family",
    [nx.cycle_graph, nx.star_graph, nx.empty_graph, lambda size: nx.grid_2d_graph(size // 20, 20)],
    ids=["cycle", "star", "isolated", "grid"],
)
@pytest.mark.parametrize("dropped", [0, 1])
def test_the_counted_work_of_aligning_grows_linearly(family, dropped):
    def steps(size):
        a = compact(family(size))
        b = renumbered(a | {"edges": a["edges"][dropped:]}, np.random.default_rng(0))
        with Account(work="aligning", cure="") as account:
            align(GraphBatch.from_graphs([a, b]), (), np.zeros(2 * a["num_nodes"]))
        return account.steps

    assert 0 < steps(40_000) < 12 * steps(5_000)


def test_the_search_for_an_isomorphism_stops_when_the_caller_has_gone():
    graphs = [compact(nx.cycle_graph(50_000))] * 2
    batch = GraphBatch.from_graphs(graphs)
    account = Account(work="aligning", cure="")
    with limits(cancelled=lambda: account.steps > 0), account, pytest.raises(Cancelled):
        align(batch, (), np.zeros(100_000))
    assert account.steps < 2e7


def test_the_library_warns_of_what_it_left_unread():
    a, b = nx.path_graph(3), nx.path_graph(3)
    for graph, elements in ((a, "CCO"), (b, "NSF")):
        nx.set_node_attributes(graph, dict(enumerate(elements)), "element")
    with pytest.warns(GraphkinWarning, match="element"):
        explain(a, b)
    weighted = {"edges": [[0, 1]], "edge_weights": [2.0]}
    with pytest.warns(GraphkinWarning, match="wl did not read edge_weights"):
        explain(weighted, weighted, "wl")


def test_the_service_keeps_the_edges_and_says_that_the_score_is_exact(server):
    a = compact(nx.cycle_graph(4, nx.DiGraph))
    b = a | {"edges": [[0, 2], [2, 1], [1, 3], [3, 0]]}
    answer = server.post("/explain", a=a, b=b)
    assert broken(a, b, {pair["a"]: pair["b"] for pair in answer["matching"]["pairs"]}) == 0
    assert answer["exact"] is answer["matching"]["optimal"] is True
