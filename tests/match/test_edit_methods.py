"""`edit_distance` and `common_subgraph` as methods: scores, matrices, searches and explanations."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from graphkin_kernels import GraphkinWarning, InvalidParameter, limits, make_method
from graphkin_kernels.compiled import borrowing
from graphkin_kernels.errors import TooExpensive
from graphkin_kernels.explain import explain
from graphkin_kernels.match.edits import comparators
from graphkin_kernels.runtime import UNPROVEN, Account, collect_warnings
from graphkin_kernels.search import Deletes, Index, Upserts, find_duplicates
from tests.match.edit_definitions import (
    batch_of,
    brute_common,
    brute_distance,
    edges_of,
    labels_of,
    shuffled,
)
from tests.match.edit_samples import COSTS, KINDS, samples

METHODS = {
    "edits": {"name": "edit_distance"},
    "uneven": {"name": "edit_distance", "costs": COSTS["uneven"].model_dump()},
    "common": {"name": "common_subgraph"},
    "connected": {"name": "common_subgraph", "connected": True},
}


def named(graph, prefix):
    return graph | {"node_ids": [f"{prefix}{node}" for node in range(graph["num_nodes"])]}


def written(graph, source, target, label):
    ends = (source, target) if graph.get("directed") else sorted((source, target))
    return *ends, label


def contents(graph):
    ids = graph["node_ids"]
    edges = Counter(written(graph, ids[a], ids[b], label) for a, b, label in edges_of(graph))
    return dict(zip(ids, labels_of(graph), strict=True)), edges


def applied(graph, answer):
    """The nodes and edges that result from the edits, under the ids of the other graph."""
    nodes, edges = contents(graph)
    in_b = {pair["a"]: pair["b"] for pair in answer["matching"]["pairs"]}
    in_a = {b: a for a, b in in_b.items()}
    for edit in answer["edits"]:
        (verb, kind), a, b = edit["operation"].split("_"), edit["a"], edit["b"]
        if kind == "edge" and verb != "insert":
            edges[written(graph, *a, edit["a_label"])] -= 1
            assert min(edges.values()) >= 0
        if kind == "edge" and verb != "delete":
            ends = [in_a.get(end, end) for end in b]
            assert {*ends} <= nodes.keys()
            edges[written(graph, *ends, edit["b_label"])] += 1
        if kind == "node" and verb != "insert":
            assert nodes.pop(a) == edit["a_label"]
            assert verb == "relabel" or not any(a in edge[:2] for edge in +edges)
        if kind == "node" and verb != "delete":
            nodes[a or b] = edit["b_label"]
    renamed = (written(graph, in_b.get(u, u), in_b.get(v, v), x) for u, v, x in edges.elements())
    return {in_b.get(node, node): label for node, label in nodes.items()}, Counter(renamed)


@pytest.mark.parametrize("costs", ["unit", "uneven", "dear labels"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_edits_turn_one_graph_into_the_other_at_the_least_cost(kind, costs):
    method = make_method("edit_distance", costs=COSTS[costs])
    graphs = samples(kind, 6, (1, 4))
    for a, b in zip(graphs[::2], graphs[1::2], strict=True):
        a, b = named(a, "a"), named(b, "b")
        answer = explain(a, b, method)
        assert applied(a, answer) == contents(b)
        true = pytest.approx(brute_distance(a, b, COSTS[costs]))
        assert sum(edit["cost"] for edit in answer["edits"]) == true
        assert (answer["distance"], answer["lower_bound"], answer["exact"]) == (true, true, True)
        assert answer["edit_count"] == len(answer["edits"])


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_shared_edges_are_in_both_graphs_and_the_most(kind, connected):
    graphs = samples(kind, 6, (2, 5))
    for a, b in zip(graphs[::2], graphs[1::2], strict=True):
        a, b = named(a, "a"), named(b, "b")
        answer = explain(a, b, {"name": "common_subgraph", "connected": connected}, normalize=False)
        shared = answer["shared_edges"]
        assert len(shared) == answer["similarity"] == brute_common(a, b, connected)
        partners = {pair["a"]: pair["b"] for pair in answer["matching"]["pairs"]}
        assert all([partners[end] for end in edge["a"]] == edge["b"] for edge in shared)
        for side, graph in (("a", a), ("b", b)):
            listed = Counter(written(graph, *edge[side], edge["label"]) for edge in shared)
            assert listed <= contents(graph)[1]


def test_equal_ids_are_matched_where_that_costs_nothing():
    ring = nx.cycle_graph("abcdef")
    chain = nx.Graph([("c", "d"), ("f", "a"), ("e", "f"), ("b", "c"), ("d", "e")])
    (edit,) = explain(ring, chain, "edit_distance")["edits"]
    assert edit["description"] == "delete edge a -- b"


def test_a_shuffled_copy_of_a_large_regular_graph_is_at_distance_0():
    graph = {"num_nodes": 2000, "edges": list(map(list, nx.random_regular_graph(3, 2000, 0).edges))}
    copy = shuffled(graph, np.random.default_rng(0))
    assert make_method("edit_distance").distances(batch_of(graph), batch_of(copy)) == 0


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("kind", ["plain", "labelled", "all"])
def test_search_equals_a_full_scan_through_writes_and_filters(kind, method):
    method, batch = make_method(**method), batch_of(*samples(kind, 70, (1, 7)))
    ids, fields = [f"{at:02}" for at in range(70)], [{"odd": at % 2} for at in range(70)]
    index, rows = Index(method.comparator), method.represent(batch)
    for part in (slice(0, 60, 2), slice(60, 70), slice(1, 60, 2)):
        some = rows.take(np.arange(70)[part])
        index = index.updated([Upserts.of(ids[part], some, fields[part])])
    index = index.updated([Deletes(ids[:5])])
    queries = batch_of(*samples(kind, 3, (1, 6), seed=1))
    scan = method.gram(queries, batch)
    for k, floor, where in ((1, 0, None), (6, 0, {"odd": [1]}), (None, 0.2, None), (99, 0, None)):
        found = index.search(method.represent(queries), k, min_similarity=floor, where=where)
        assert found.exact
        for query, (scores, hits) in enumerate(zip(scan, found.neighbours, strict=True)):
            wanted = [at for at in range(5, 70) if scores[at] >= floor and (at % 2 or not where)]
            wanted = sorted(wanted, key=lambda at: -scores[at])[:k]
            assert [hit[:2] for hit in hits] == [(ids[at], scores[at]) for at in wanted]
            for hit in hits[:2]:
                pair = method.score_pair(queries.take([query]), rows.take([int(hit.id)]))
                assert {"similarity": hit.similarity, **hit.details} == pair
    near = np.triu(method.gram(batch.take(slice(5, None))) >= 0.5, 1)
    assert len(find_duplicates(index, 0.5).firsts) == near.sum()


def hard_index(method, count=30):
    batch = batch_of(*samples("plain", count + 1, (10, 11)))
    rows = batch.take(slice(count))
    index = Index(method.comparator).updated([Upserts.of(list(map(str, range(count))), rows)])
    return index, batch.take([count]), rows


@pytest.mark.parametrize("name", ["edit_distance", "common_subgraph"])
@pytest.mark.parametrize("exact", [False, True])
def test_a_search_with_too_little_effort_gives_bounds_and_says_so(name, exact):
    index, query, rows = hard_index(make_method(name, effort=1e-6))
    with pytest.warns(GraphkinWarning, match="ran out of effort"):
        found = index.search(query, 4, exact=exact)
    assert (found.exact, len(found.neighbours[0])) == (False, 4)
    for hit in found.neighbours[0]:
        true, told = make_method(name).score_pair(query, rows.take([int(hit.id)])), hit.details
        if name == "edit_distance":
            assert told["lower_bound"] <= true["distance"] <= told["distance"]
        else:
            assert told["common_edges"] <= true["common_edges"] <= told["upper_bound"]


@pytest.mark.parametrize("name", ["edit_distance", "common_subgraph"])
def test_a_long_search_ends_early_unless_it_must_be_exact_and_is_charged(name):
    index, query, _ = hard_index(make_method(name, effort=1e-4), 300)
    steps = []
    for exact in (False, True):
        with Account(work="", cure="") as account, collect_warnings() as warnings:
            index.search(query, 4, exact=exact)
        assert any("set `exact`" in warning for warning in warnings) != exact
        steps.append(account.steps)
    assert steps[0] < steps[1]
    with limits(seconds=steps[1] / 2e9), pytest.raises(TooExpensive):
        index.search(query, 4, exact=True)


def test_a_matrix_in_parts_equals_the_whole(monkeypatch):
    method, batch = make_method("edit_distance"), batch_of(*samples("all", 12, (1, 6)))
    whole = method.distances(batch, batch)
    monkeypatch.setattr(comparators, "_PAIRS_AT_ONCE", 30)
    np.testing.assert_array_equal(method.distances(batch, None), whole)


def test_other_machines_report_unproven_pairs():
    def elsewhere(work, items):
        with ThreadPoolExecutor(1) as pool:  # whose threads do not share our context
            return list(pool.map(pickle.loads(pickle.dumps(work)), items))

    method, batch = (
        make_method("edit_distance", effort=1e-6),
        batch_of(*samples("plain", 4, (9, 9))),
    )
    with limits(remote=SimpleNamespace(map=elsewhere, least_steps=0)), collect_warnings() as told:
        method.compare(batch, None)
    assert told == [UNPROVEN]


def test_atoms_can_be_compared_by_element_and_other_lists_never_are():
    def shared(a, b, **parameters):
        method = make_method("common_subgraph", **parameters)
        return method.gram(batch_of(a), batch_of(b), normalize=False).item()

    toluene, benzene = {"smiles": "Cc1ccccc1"}, {"smiles": "c1ccccc1"}
    assert (shared(toluene, benzene), shared(toluene, benzene, atoms="label")) == (6, 4)
    for first in ("one", 1):
        a, b = ({"edges": [[0, 1]], "node_labels": [[first, n, 0, 0, 0, 0]] * 2} for n in (1, 2))
        assert shared(a, b) == 0


def test_graphs_without_edges_are_alike_only_with_equal_labels():
    batch = batch_of(*({"edges": [], "node_labels": list(labels)} for labels in ("CO", "OC", "CN")))
    assert make_method("common_subgraph").gram(batch)[0].tolist() == [1, 1, 0]


def test_only_edit_distance_is_searched_by_distance():
    method, batch = make_method("common_subgraph"), batch_of({"edges": [[0, 1]]})
    with pytest.raises(InvalidParameter, match=r"max_distance: .*edit_distance"):
        Index(method.comparator).search(batch, max_distance=1)


@pytest.mark.filterwarnings("ignore")
def test_numba_still_leaves_out_reference_counts_when_asked():
    """A function without them cannot make an array."""
    with pytest.raises(Exception, match="NRT"):
        borrowing(lambda size: np.zeros(size).sum())(3)
