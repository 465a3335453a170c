"""multiscale against its definition in plain Python, and what it promises users."""

from collections import Counter, defaultdict
from itertools import combinations, product
from math import floor, log2, prod

import networkx as nx
import numpy as np
import pytest

from graphkin import read_graphs
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.explain import explain
from tests.graphs import awkward_graphs, renumbered

METHOD = make_method("multiscale")


def score(a, b):
    return METHOD.gram(GraphBatch.from_graphs([a, b]))[0, 1]


def compact(graph):
    return {"num_nodes": len(graph), "edges": list(map(list, graph.edges))}


def first_cycle(graph, source, sparseness):
    seen, frontier = {source}, {source}
    for radius in range(4):
        onward = [other for node in frontier if sparseness[node] for other in graph[node]]
        fresh = [other for other in onward if other not in seen]
        if frontier.intersection(onward):
            return 2 * radius + 1
        if len(fresh) > len(set(fresh)):
            return 2 * radius + 2
        seen, frontier = seen | set(fresh), set(fresh)
    return 0


def defined_map(graph, labels):
    """For a simple undirected graph with list labels, and with its own `whole` feature."""
    degree, counts = graph.degree, defaultdict(float, {"node": len(graph), id(graph): 1 / 32})
    sparseness = {v: np.clip((24 - sum(1 + degree[u] for u in graph[v])) / 8, 0, 1) for v in graph}
    colours = [{v: labels[v][0] for v in graph}]
    for _ in range(3):
        last = colours[-1]
        colours.append({v: (last[v], *sorted(last[u] for u in graph[v])) for v in graph})
    for v, sparse in sparseness.items():
        counts["label", labels[v][0]] += 1 / 4
        counts["details", labels[v], degree[v]] += 1 / 4
        counts["degree", degree[v]] += sparse / 8
        for radius, weight in ((1, 1 / 4), (2, 1 / 4), (3, 1 / 2)):
            counts[radius, colours[radius][v]] += sparse * weight
        if length := first_cycle(graph, v, sparseness):
            counts["cycle", length] += sparse / 8
        for ends in combinations(sorted(labels[u] for u in graph[v]), 2):
            mixed = any(end[0] != labels[v][0] for end in ends)
            counts["mixed" if mixed else "path", labels[v], ends] += sparse * (4 if mixed else 0.25)
        if sparse == 1:
            continue
        for u in graph[v]:
            counts["edge", labels[v], labels[u]] += (1 - sparse) / 4 / degree[v]
        own, theirs = log2(1 + degree[v]), np.mean([log2(1 + degree[u]) for u in graph[v]])
        for point in ((own, theirs), (8 * own, 8 * theirs, 24 * nx.clustering(graph, v))):
            for cell in product(*((floor(x), floor(x) + 1) for x in point)):
                nearness = prod(1 - abs(x - at) for x, at in zip(point, cell, strict=True))
                counts["role", labels[v][0], cell] += (1 - sparse) * nearness
    scaled = Counter({key: v * min(1, (len(graph) / 64) ** -0.85) for key, v in counts.items()})
    for key, value in scaled.items():
        if isinstance(key, tuple) and key[0] == "mixed":
            scaled[key] = min(value, 4 + (value - 4) / 4)
    return scaled


def test_labels_and_structure_follow_the_definition():
    rng, sizes = np.random.default_rng(0), [(8, 9), (12, 30), (25, 27), (30, 60), (150, 200)]
    graphs = [nx.gnm_random_graph(*size, seed) for size in sizes for seed in (0, 1)]
    labels = [[("CCO"[rng.integers(3)], int(rng.integers(2))) for _ in g] for g in graphs]
    pairs = list(zip(graphs, labels, strict=True))
    maps = [defined_map(*pair) for pair in pairs]
    batch = GraphBatch.from_graphs(
        [compact(g) | {"node_labels": list(map(list, own))} for g, own in pairs]
    )
    expected = [[(a & b).total() / (a | b).total() for b in maps] for a in maps]
    np.testing.assert_allclose(METHOD.gram(batch), expected, atol=1e-5)


def test_node_order_changes_no_bit():
    graphs = awkward_graphs(5, edge_labels=2, attributes=3, edge_attributes=2, weights=True)
    rng = np.random.default_rng(0)
    graphs += [
        compact(nx.gnm_random_graph(200, 900, 0))
        | {"node_attributes": rng.random((200, 3)).tolist()}
    ]
    shuffled = [renumbered(graph, rng) for graph in graphs]
    maps = [METHOD.embed(GraphBatch.from_graphs(each)).to_bytes() for each in (graphs, shuffled)]
    assert maps[0] == maps[1]


def test_rings_that_colour_refinement_confuses_are_told_apart():
    decalin = nx.cycle_graph(10)
    decalin.add_edge(0, 5)
    bicyclopentyl = nx.disjoint_union(nx.cycle_graph(5), nx.cycle_graph(5))
    bicyclopentyl.add_edge(0, 5)
    prism, utility = nx.circular_ladder_graph(3), nx.complete_bipartite_graph(3, 3)
    assert score(compact(decalin), compact(bicyclopentyl)) < 0.95
    assert score(compact(prism), compact(utility)) < 0.95


def test_plain_labels_find_list_labels_by_their_first_entry(tmp_path):
    pytest.importorskip("rdkit")
    names = ["C", "CC", "CO", "CCC", "CCN", "COC", "CCO", "CCCO", "OCCO", "CC(C)O"]
    query = GraphBatch.from_graphs([{"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}])
    (path := tmp_path / "molecules.smi").write_text("\n".join(names))
    scores = METHOD.gram(query, GraphBatch.from_graphs(read_graphs(path)))
    assert names[scores.argmax()] == "CCO"


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("key", "shape"), [("node_attributes", (30, 4)), ("edge_weights", 60)])
def test_more_noise_scores_lower_at_any_scale(key, shape, scale):
    rng, graph = np.random.default_rng(0), compact(nx.gnm_random_graph(30, 60, 0))
    numbers, noise = scale * rng.lognormal(size=shape), rng.normal(size=shape)
    copies = [graph | {key: (numbers * np.exp(x * noise)).tolist()} for x in (0, 1e-3, 0.03, 1)]
    scores = [score(copies[0], copy) for copy in copies]
    assert 1 == scores[0] > scores[1] > 0.99 > scores[2] > 0.8 > scores[3]


def test_an_explanation_adds_up_and_matches_like_nodes():
    a = {"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}
    b = {"edges": [[0, 1], [1, 2], [2, 3]], "node_labels": ["O", "C", "C", "C"]}
    answer = explain(a, b, "multiscale")
    total = sum(part["contribution"] for part in answer["substructures"])
    assert total == pytest.approx(score(a, b))
    assert {(2, 0), (1, 1)} <= {(pair["a"], pair["b"]) for pair in answer["matching"]["pairs"]}
