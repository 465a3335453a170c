"""What every method promises. Registering a method runs it through all of this.

Settings that take another path through a method's code are listed in `variants/*.json`.
"""

import json
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load, save

from graphkin_kernels import METHOD_NAMES, GraphBatch, GraphkinError, InvalidModel, make_method
from graphkin_kernels.representations import Cacheable
from tests.graphs import awkward_graphs, random_graphs, renumbered

EVERYTHING = {"edge_labels": 2, "attributes": 2, "edge_attributes": 1, "weights": True}
GRAPHS = {
    "bare": random_graphs(1, 10, labels=0),
    "labelled": awkward_graphs(2, edge_labels=2),
    "everything": awkward_graphs(3, **EVERYTHING),
}
DEGENERATE = [
    {"edges": [], "num_nodes": 1},
    {"edges": [], "num_nodes": 4},
    {"edges": [[0, 0]], "num_nodes": 1},
    {"edges": [[0, 1], [2, 3]], "num_nodes": 5},
    {"edges": [[0, 1]], "num_nodes": 2, "directed": True},
    {"edges": [[0, 1], [0, 1]], "num_nodes": 2, "multigraph": True},
    {"edges": [[0, 1]], "num_nodes": 2, "node_labels": ["never seen", None], "edge_labels": [[7]]},
]
SETTINGS = [json.dumps({"name": name}) for name in METHOD_NAMES] + [
    json.dumps(setting)
    for path in sorted((Path(__file__).parent / "variants").glob("*.json"))
    for setting in json.loads(path.read_text())
]
CLOSE = {"rtol": 1e-6, "atol": 1e-9}


@cache
def fitted(setting, kind):
    batch = GraphBatch.from_graphs(GRAPHS[kind])
    method = make_method(**json.loads(setting)).fit(batch)
    return method, batch, method.gram(batch, normalize=False)


@pytest.fixture(
    params=SETTINGS, ids=lambda setting: "-".join(map(str, json.loads(setting).values()))
)
def setting(request):
    return request.param


@pytest.fixture(params=GRAPHS)
def kind(request):
    return request.param


def test_gram_matrices_are_symmetric_and_semidefinite_where_promised(setting, kind):
    method, batch, raw = fitted(setting, kind)
    normalized = method.gram(batch)
    assert np.isfinite(raw).all()
    np.testing.assert_allclose(np.diag(normalized), 1, **CLOSE)
    assert normalized.max() <= 1
    for gram in (raw, normalized):
        if method.comparator.symmetric:
            np.testing.assert_allclose(gram, gram.T, **CLOSE)
        if method.positive_semidefinite:
            eigenvalues = np.linalg.eigvalsh(gram)
            assert eigenvalues[0] >= -1e-8 * eigenvalues[-1]


def test_node_numbering_and_edge_order_change_nothing(setting, kind):
    method, batch, raw = fitted(setting, kind)
    if method.is_sampled:
        pytest.skip("samples depend on the numbering")
    rng = np.random.default_rng(0)
    graphs = GRAPHS[kind]
    if method.reads_node_ids:  # each node takes its id along
        graphs = [graph | {"node_ids": list(range(graph["num_nodes"]))} for graph in graphs]
    shuffled = GraphBatch.from_graphs([renumbered(graph, rng) for graph in graphs])
    np.testing.assert_allclose(method.gram(shuffled, batch, normalize=False), raw, **CLOSE)
    np.testing.assert_allclose(method.fit(shuffled).gram(shuffled, normalize=False), raw, **CLOSE)
    if method.has_embedding:
        np.testing.assert_allclose(
            method.embed(shuffled).values, method.embed(batch).values, **CLOSE
        )


def test_a_batch_equals_one_graph_at_a_time(setting, kind):
    method, batch, raw = fitted(setting, kind)
    normalized = method.gram(batch)
    against = method.comparator.against(method.represent(batch), normalize=True)
    for row, graph in enumerate(GRAPHS[kind][:6]):
        alone = GraphBatch.from_graphs([graph])
        np.testing.assert_allclose(method.gram(alone, batch, normalize=False)[0], raw[row], **CLOSE)
        np.testing.assert_allclose(against(method.represent(alone))[0], normalized[row], **CLOSE)


def test_degenerate_graphs_get_finite_scores(setting):
    method, labelled, _ = fitted(setting, "labelled")
    batch = GraphBatch.from_graphs(DEGENERATE)
    assert np.isfinite(method.gram(batch, labelled)).all()
    np.testing.assert_allclose(np.diag(method.gram(batch)), 1, **CLOSE)
    assert method.gram(batch.take([]), batch).shape == (0, len(batch))
    for row in range(len(batch)):
        alone = batch.take([row])
        np.testing.assert_allclose(method.fit(alone).gram(alone, alone), 1, **CLOSE)


def test_extreme_numbers_give_an_answer_or_an_error_and_never_nan(setting):
    graph = {
        "edges": [[0, 1], [1, 2], [2, 3]],
        "node_attributes": [[1.7e308], [-1.7e308], [5e-324], [0]],
        "edge_weights": [1.7e308, -1, 0],
    }
    batch = GraphBatch.from_graphs([graph, graph | {"edge_weights": [1e-300, 1e300, 2]}])
    for graphs in (batch, batch.take([1])):
        try:
            gram = make_method(**json.loads(setting)).fit(graphs).gram(graphs)
        except GraphkinError:
            continue
        assert np.isfinite(gram).all()


def test_state_survives_saving_and_damage_is_refused(setting, kind):
    method, batch, raw = fitted(setting, kind)
    blank = make_method(**json.loads(json.dumps(method.parameters)))
    state = load(save(dict(method.state)))
    loaded = blank.with_state(state)
    assert loaded.feature_version == method.feature_version
    np.testing.assert_array_equal(loaded.gram(batch, normalize=False), raw)
    for key, array in state.items():
        with pytest.raises(InvalidModel):
            blank.with_state(state | {key: array[None]})


def test_representations_survive_the_cache(setting, kind):
    method, batch, _ = fitted(setting, kind)
    rows = method.represent(batch)
    assert isinstance(rows, method.representation)
    if isinstance(rows, Cacheable):
        restored = type(rows).from_bytes(rows.to_bytes())
        np.testing.assert_array_equal(method.compare(restored, None), method.compare(rows, None))


def test_blocks_sum_to_the_whole(setting):
    method, batch, raw = fitted(setting, "labelled")
    parts = [block.gram(batch, normalize=False) for block in method.blocks()]
    np.testing.assert_allclose(sum(parts), raw, **CLOSE)


def embed_all():
    methods = [fitted(setting, "everything")[:2] for setting in SETTINGS]
    return [
        (method.feature_version, vars(method.embed(batch)))
        for method, batch in methods
        if method.has_embedding
    ]


def test_another_process_gives_the_same_ids_and_values():
    ours = embed_all()
    program = f"""
import pickle, runpy, sys
sys.stdout.buffer.write(pickle.dumps(runpy.run_path({__file__!r})["embed_all"]()))
"""
    theirs = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[2])
    np.testing.assert_equal(pickle.loads(theirs), ours)
    assert all(fields["ids"].max(initial=0) < 2**53 for _, fields in ours if "ids" in fields)
