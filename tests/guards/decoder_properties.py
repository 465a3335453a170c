"""Properties of the graph decoder. test_decoder.py runs this with numba's bounds checks on."""

import json
from contextlib import suppress
from itertools import pairwise

import msgspec
import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphkin_kernels import GraphBatch, GraphkinError, limits
from graphkin_kernels.graphs.io.compact import Edges
from graphkin_kernels.graphs.io.edge_text import parse_edges
from graphkin_kernels.graphs.json_text import depth_of, item_bounds, split_list
from graphkin_kernels.graphs.labels import canonical, hash_labels
from graphkin_kernels.hashing import hash_text
from graphkin_kernels.numeric.points import squared_distances

seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 9),
    st.sampled_from([2**31 - 2, 2**31, 2**64]),
    st.floats(),
    st.text('a"\\,[]{}é', max_size=4),
)
flips = st.integers(0, 1)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab]", max_size=2), inner),
    max_leaves=6,
)


@st.composite
def graphs(draw):
    nodes = draw(st.integers(1, 6))
    node = st.integers(0, nodes - 1)
    edges = draw(st.lists(st.lists(node, min_size=2, max_size=2), max_size=9))
    return {
        "num_nodes": nodes,
        "edges": edges,
        "directed": draw(st.booleans()),
        "multigraph": draw(st.booleans()),
        "node_labels": list(range(nodes)),
        "node_attributes": [[1.0, 2.0] for _ in range(nodes)],
        "edge_weights": [2.0] * len(edges),
        "edge_attributes": [[0.5] for _ in edges],
    }


def as_node_link(graph):
    nodes = [{"id": node, "attributes": [1.0, 2.0]} for node in range(graph["num_nodes"])]
    links = [{"source": source, "target": target} for source, target in graph["edges"]]
    return {"nodes": nodes, "links": links}


def decoded(text):
    with limits(nodes=10_000):
        batch = GraphBatch.from_graphs(msgspec.Raw(text))
    assert len(batch.digests()) == len(batch)
    assert len(batch.incoming.neighbours) == len(batch.outgoing.neighbours)
    assert (batch.edges < np.repeat(batch.node_counts, batch.edge_counts)[:, None]).all()
    assert np.isfinite(batch.node_attributes).all()
    assert np.isfinite(batch.edge_weights).all()
    return batch


@seeded
@given(st.lists(graphs(), max_size=3))
def valid_graphs_keep_their_edges(drawn):
    batch = decoded(json.dumps(drawn))
    for at, graph in enumerate(drawn):
        edges = [tuple(edge if graph["directed"] else sorted(edge)) for edge in graph["edges"]]
        expected = sorted(edges if graph["multigraph"] else set(edges))
        assert list(map(tuple, batch.take([at]).edges.tolist())) == expected


@settings(seeded, max_examples=400)
@given(st.lists(graphs() | graphs().map(as_node_link), min_size=1, max_size=2), st.data())
def damaged_graphs_are_read_or_refused(drawn, data):
    holder, key = drawn, 0
    while isinstance(part := holder[key], list | dict) and part and data.draw(st.integers(0, 5)):
        keys = list(part) if isinstance(part, dict) else range(len(part))
        holder, key = part, data.draw(st.sampled_from(keys))
    if data.draw(st.booleans()):
        holder[key] = data.draw(values)
    else:
        del holder[key]
    with suppress(GraphkinError):
        decoded(json.dumps(drawn))


def depth(value):
    inside = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, inside), default=0) if isinstance(value, list | dict) else 0


@seeded
@given(st.lists(values, min_size=1, max_size=4))
def splitting_agrees_with_a_parser(items):
    text = json.dumps(items).encode()
    bounds = pairwise(item_bounds(text, len(items)))
    assert [text[start + 1 : stop].strip() for start, stop in bounds] == [
        json.dumps(x).encode() for x in items
    ]
    split = split_list(memoryview(text))
    assert (split.items, split.depth, depth_of(text)) == (len(items), depth(items), depth(items))
    for end in range(1, len(text)):
        assert split_list(memoryview(text[:end])) is None


@st.composite
def edge_texts(draw):
    """Mostly valid, in any layout; otherwise with a few characters put in or taken out."""
    node = st.integers(0, 120) | st.sampled_from([2**31 - 2, 2**31 - 1, 2**64])
    edges = draw(st.lists(st.tuples(node, node), max_size=3))
    text = json.dumps(edges, indent=draw(st.sampled_from([None, 1, "\t\r"])))
    for _ in range(draw(st.sampled_from([0, 0, 1, 2]))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.text("[],01 .e\0\v", max_size=2)) + text[at + draw(flips) :]
    return text.encode()


@settings(seeded, max_examples=600)
@given(st.lists(edge_texts(), max_size=2))
def edges_are_read_as_a_parser_reads_them(texts):
    listed = parse_edges(list(map(msgspec.Raw, texts)))
    try:
        expected = [msgspec.json.decode(text, type=Edges) for text in texts]
    except msgspec.DecodeError:
        assert listed is None
        return
    runs = [listed.edges[start:stop].tolist() for start, stop in pairwise(listed.offsets)]
    assert [list(map(tuple, run)) for run in runs] == expected
    assert listed.implied_nodes.tolist() == [np.max(run, initial=-1) + 1 for run in expected]


labels = scalars.filter(lambda value: value == value and value not in (np.inf, -np.inf))


@seeded
@given(st.lists(labels | st.tuples(labels, labels) | st.just("\udc80"), max_size=30))
def labels_hash_together_as_they_do_alone(drawn):
    alone = [0 if label is None else hash_text(canonical(label)) for label in drawn]
    assert hash_labels(drawn, {}).tolist() == alone


def bounds_are_checked():
    with suppress(IndexError):
        squared_distances(np.zeros((2, 1)), np.zeros((1, 1)), np.zeros((4, 1))[:1])
        return False
    return True


if __name__ == "__main__":
    assert bounds_are_checked()
    valid_graphs_keep_their_edges()
    damaged_graphs_are_read_or_refused()
    splitting_agrees_with_a_parser()
    edges_are_read_as_a_parser_reads_them()
    labels_hash_together_as_they_do_alone()
