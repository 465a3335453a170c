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


def outline_features(graph, sparseness):
    degree, counts = graph.degree, Counter()
    gaps = (
        (degree[u] - degree[v]) ** 2 / (degree[u] + degree[v]) / degree[v]
        for v in graph
        for u in graph[v]
    )
    share = np.clip(2 - 4 * sum(gaps) / len(graph), 0, 1) * np.clip(len(graph) / 64 - 1, 0, 1)
    shared = {v: {u: len(set(graph[u]) & set(graph[v])) for u in graph[v]} for v in graph}
    outlines = {
        "degrees": {v: (degree[v], max((degree[u] for u in graph[v]), default=0)) for v in graph},
        "triangles": {v: tuple(sorted(shared[v].values())) for v in graph},
    }
    for (kind, outline), (v, u) in product(outlines.items(), graph.to_directed().edges):
        own = (1 - sparseness[v]) * np.clip((20 - degree[v]) / 8, 0, 1) / degree[v]
        counts[kind, outline[v], outline[u], shared[v][u]] += share * own
    return counts


def defined_map(graph, labels):
    """For a simple undirected graph with list labels, and with its own `whole` feature."""
    degree, counts = graph.degree, defaultdict(float, {"node": len(graph), id(graph): 1 / 32})
    sparseness = {v: np.clip((24 - sum(1 + degree[u] for u in graph[v])) / 8, 0, 1) for v in graph}
    colours = [{v: labels[v][0] for v in graph}]
    for _ in range(3):
        last = colours[-1]
        colours.append({v: (last[v], *sorted(last[u] for u in graph[v])) for v in graph})
    counts.update(outline_features(graph, sparseness))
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
        fine = (8 * own, 8 * theirs, 24 * nx.clustering(graph, v))
        for point, weight in (((own, theirs), 2), (fine, 1)):
            for cell in product(*((floor(x), floor(x) + 1) for x in point)):
                nearness = prod(1 - abs(x - at) for x, at in zip(point, cell, strict=True))
                counts["role", labels[v][0], cell] += (1 - sparse) * nearness * weight
    scaled = Counter({key: v * min(1, (len(graph) / 64) ** -0.85) for key, v in counts.items()})
    for key, value in scaled.items():
        if isinstance(key, tuple) and key[0] == "mixed":
            scaled[key] = min(value, 4 + (value - 4) / 4)
    return scaled


def test_labels_and_structure_follow_the_definition():
    rng, sizes = np.random.default_rng(0), [(8, 9), (12, 30), (25, 27), (30, 60), (150, 200)]
    graphs = [nx.gnm_random_graph(*size, seed) for size in sizes for seed in (0, 1)]
    even = [(100, 6, 0.1), (150, 14, 0.3), (64, 2, 0.2), (65, 2, 0.2)]
    graphs += [nx.watts_strogatz_graph(*shape, seed) for shape in even for seed in (0, 1)]
    labels = [[("CCO"[rng.integers(3)], int(rng.integers(2))) for _ in g] for g in graphs]
    pairs = list(zip(graphs, labels, strict=True))
    maps = [defined_map(*pair) for pair in pairs]
    batch = GraphBatch.from_graphs(
        [compact(g) | {"node_labels": list(map(list, own))} for g, own in pairs]
    )
    expected = [[(a & b).total() / (a | b).total() for b in maps] for a in maps]
    np.testing.assert_allclose(METHOD.gram(batch), expected, atol=1e-5)


def typical_size(values):
    return (np.abs(values).sum() / np.sqrt(np.abs(values)).sum()) ** 2


def defined_number_map(graph, columns, presence):
    """For an unlabelled graph of at most 64 nodes, with a row of `columns` for each."""
    counts, width = Counter(), columns.shape[1]
    differences = np.array([columns[v] - columns[list(graph[v])].mean(0) for v in graph])
    typical = [typical_size(column) for column in columns.T]

    def clearness(value, floor):
        return min(abs(value) / floor, 1) ** 2

    for v, c in product(graph, range(width)):
        least_difference = max(typical[c] / 16, typical_size(differences[:, c]) / 2)
        for context, value, least, octaves, weight in (
            ("value", columns[v, c], typical[c] / 3, 1, 4),
            (graph.degree[v], differences[v, c], least_difference, 4, 8),
        ):
            position = log2(abs(value) or 1) / octaves
            for cell in (floor(position), floor(position) + 1):
                share = clearness(value, least) * (1 - abs(position - cell))
                counts[context, c, value > 0, cell] += presence * weight * share / width
    for v, chain in product(graph, range(8)):
        cells = []
        for turn in range(6 * chain, 6 * chain + 6):
            value, shift = columns[v, turn % width], turn * (5**0.5 - 1) / 2 % 1
            clear = clearness(value, typical[turn % width] / 3) > (1 + shift) / 2
            cells.append(clear and (value > 0, floor(log2(abs(value)) / 2 + shift)))
        counts["chain", chain, *cells[:3]] += presence / 8
        counts["chain", chain, *cells] += presence
    return counts


@pytest.mark.parametrize("key", ["node_attributes", "edge_weights"])
def test_numbers_follow_the_definition(key):
    rng, graphs, maps = np.random.default_rng(0), [], []
    for seed, scale in product(range(3), (1, 3, 1e-3)):
        graph = nx.connected_watts_strogatz_graph(12 + seed, 4, 0.5, seed=seed)
        if key == "node_attributes":
            shape = len(graph), 5
            numbers = scale * rng.normal(size=shape) * (rng.random(shape) < 0.7)
            maps.append(defined_number_map(graph, numbers, 1))
        else:
            numbers = scale * rng.normal(size=len(graph.edges))
            at = [numbers[[v in edge for edge in graph.edges]] for v in graph]
            columns = np.array([[own.mean(), abs(own).max()] * 2 for own in at])
            maps.append(defined_number_map(graph, columns, 1 / 4))
        graphs.append(compact(graph) | {key: numbers.tolist()})
    method, batch = METHOD.changed(metric="intersection"), GraphBatch.from_graphs(graphs)
    of_structure = method.gram(batch.restricted(()), normalize=False)
    expected = [[(a & b).total() for b in maps] for a in maps]
    np.testing.assert_allclose(
        method.gram(batch, normalize=False) - of_structure, expected, 2e-5, 1e-4
    )


def test_simple_graphs_map_alike_beside_any_other():
    rng, graph = np.random.default_rng(0), compact(nx.gnm_random_graph(20, 25, 0))
    graph |= {"edge_labels": rng.integers(2, size=25).tolist()}
    alone = METHOD.embed(GraphBatch.from_graphs([graph])).to_bytes()[0]
    for other in ({"edges": [[0, 0]]}, {"edges": [[0, 1]], "directed": True}):
        assert METHOD.embed(GraphBatch.from_graphs([graph, other])).to_bytes()[0] == alone


def test_noise_on_mostly_zero_attributes_costs_less_than_other_attributes():
    rng, graph = np.random.default_rng(0), compact(nx.gnm_random_graph(60, 120, 0))
    first, other = 1.0 * (rng.random((2, 60, 16)) < 0.2)
    noisy = first + rng.normal(0, 0.02, first.shape)
    first, noisy, other = (graph | {"node_attributes": x.tolist()} for x in (first, noisy, other))
    assert score(first, noisy) > 0.9 > 0.7 > score(first, other)


def test_node_order_changes_no_bit():
    graphs = awkward_graphs(5, edge_labels=2, attributes=3, edge_attributes=2, weights=True)
    rng = np.random.default_rng(0)
    graphs += [
        compact(nx.gnm_random_graph(200, 900, 0))
        | {"node_attributes": rng.random((200, 3)).tolist()}
    ]
    graphs.append(graphs[-1] | compact(nx.watts_strogatz_graph(200, 6, 0.1, 0)))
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


def test_rarity_shifts_weight_from_mixed_paths_and_explanations_follow():
    a, b = ({"edges": [[0, 1], [1, 2]], "node_labels": [["C", 1], ["C", 2], [x, 1]]} for x in "CO")
    batch = GraphBatch.from_graphs([a, b])
    rare = METHOD.changed(weighting="rarity").fit(batch)
    factors = rare.embed(batch).values / METHOD.embed(batch).values
    assert set(np.log2(factors).round()) == {-2, 0, 2, 3}
    total = sum(part["contribution"] for part in explain(a, b, rare)["substructures"])
    assert total == pytest.approx(rare.gram(batch)[0, 1])
