"""odd_st, tck_st and wl_context against their definitions."""

from collections import Counter

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, InvalidParameter, TooExpensive, make_method
from graphkin_kernels.runtime.budget import limits
from tests.graphs import PATH_ABA, TRIANGLE_ABA, arcs, awkward_graphs, gram_of
from tests.kernels.grams import raw_gram

GRAPHS = awkward_graphs(0, 20, nodes=(1, 10), density=0.3, labels=2)


def unfoldings(graph, depth):
    """For each root and radius: the root's tree, and each reached node's tree."""
    steps = [(source, target) for source, target, _ in arcs(graph)]
    for root in range(graph["num_nodes"]):
        levels = {root: 0}
        for radius in range(depth + 1):
            rim = {v for u, v in steps if levels.get(u) == radius - 1} - set(levels)
            if radius and not rim:
                break
            levels |= dict.fromkeys(rim, radius)
            trees = {}
            for node in sorted(levels, key=levels.get, reverse=True):
                below = [trees[v] for u, v in steps if u == node and levels.get(v) == levels[u] + 1]
                trees[node] = (graph["node_labels"][node], *sorted(below))
            yield trees[root], trees.values()


def size(tree):
    return 1 + sum(map(size, tree[1:]))


def height(tree):
    return max((1 + height(child) for child in tree[1:]), default=0)


def in_context(tree, parent=None):
    """Every subtree of the unfolded tree, once per route to it."""
    yield tree, parent
    for child in tree[1:]:
        yield from in_context(child, tree)


def subtree_map(graph, decay, block, plain, contexts):
    counts = Counter()
    for whole, trees in unfoldings(graph, 3):
        for feature in [(tree,) for tree in trees] * plain + list(in_context(whole)) * contexts:
            if block in (None, height(feature[0])):
                counts[feature] += decay ** (size(feature[0]) / 2)
    return counts


def test_the_hand_checked_values():
    pair = [PATH_ABA, TRIANGLE_ABA]
    assert raw_gram(pair, "odd_st", iterations=1).tolist() == [[30, 34], [34, 50]]
    assert raw_gram(pair, "tck_st", iterations=1).tolist() == [[18, 10], [10, 22]]


@pytest.mark.parametrize(("decay", "block"), [(1, None), (0.6, None), (1.3, 2), (1, 0)])
@pytest.mark.parametrize(
    ("name", "options"), [("odd_st", {}), ("tck_st", {}), ("tck_st", {"with_plain": True})]
)
def test_maps_follow_the_definition(name, options, decay, block):
    kinds = name == "odd_st" or bool(options), name == "tck_st"
    expected = gram_of([subtree_map(graph, decay, block, *kinds) for graph in GRAPHS])
    gram = raw_gram(GRAPHS, name, decay=decay, block=block, **options)
    np.testing.assert_allclose(gram, expected, rtol=1e-12)


def test_lambda_is_another_name_for_decay():
    assert make_method("odd_st", **{"lambda": 0.5}) == make_method("odd_st", decay=0.5)


def ladder(rungs):
    """Layers of two nodes, each fully joined to the next: subtrees double with each."""
    ends = [(a, b) for a in range(2) for b in range(2)]
    return {"edges": [[2 * rung + a, 2 * rung + 2 + b] for rung in range(rungs) for a, b in ends]}


def test_subtrees_larger_than_64_bits_can_count_are_no_trouble_at_decay_1():
    batch = GraphBatch.from_graphs([ladder(70)])
    # The routes from an end node to the two nodes at the far end.
    assert make_method("tck_st", iterations=70).embed(batch).values.max() > 2.0**70


@pytest.mark.parametrize("options", [{"decay": 1.8}, {"decay": 0.5, "block": 12}])
def test_weights_out_of_range_are_refused(options):
    with pytest.raises(InvalidParameter, match="nearer 1"):
        raw_gram([ladder(14)], "odd_st", iterations=12, **options)


def test_a_huge_hub_is_refused_and_the_cure_works():
    batch = GraphBatch.from_graphs([{"edges": [[0, leaf] for leaf in range(1, 100_001)]}])
    with limits(seconds=30):
        with pytest.raises(TooExpensive, match="fewer iterations"):
            make_method("odd_st").embed(batch)
        counts = make_method("odd_st", iterations=1).embed(batch).values
    assert sorted(counts) == [1, 100_000, 300_001]


@pytest.mark.parametrize("depth", [0, 3])
def test_wl_context_reweights_the_wl_rounds(depth):
    rounds = [raw_gram(GRAPHS, "wl", block=block) for block in range(depth + 1)]
    expected = sum(rounds[1:]) + rounds[-1]
    np.testing.assert_array_equal(raw_gram(GRAPHS, "wl_context", iterations=depth), expected)
    both = raw_gram(GRAPHS, "wl_context", iterations=depth, with_plain=True)
    np.testing.assert_array_equal(both, expected + sum(rounds))
