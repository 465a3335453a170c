"""In the library, nothing given is ignored and nothing known is kept quiet."""

from typing import ClassVar

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone

from graphkin_kernels import (
    METHOD_NAMES,
    GraphBatch,
    GraphkinWarning,
    InvalidGraph,
    InvalidParameter,
    make_method,
)
from graphkin_kernels.estimators import GraphEmbedding, GraphKernel
from graphkin_kernels.graphs import GraphReader
from graphkin_kernels.graphs.vocabulary import label_vocabulary, warn_of_unknown_labels
from graphkin_kernels.methods import registry
from graphkin_kernels.methods.wl.subtree import WL
from graphkin_kernels.runtime.warnings import collect_warnings
from tests.graphs import PATH_ABA, random_graph, two_classes

TRAINING, TEST = two_classes(0, 20), two_classes(1, 10)
WEIGHTED = PATH_ABA | {"edge_weights": [2, 3]}


def chain(*elements):
    graph = nx.path_graph(len(elements))
    nx.set_node_attributes(graph, dict(enumerate(elements)), "element")
    return graph


@pytest.mark.parametrize(
    "read",
    [
        GraphBatch.from_graphs,
        lambda graphs, fields: GraphKernel(fields=fields).fit(graphs),
        lambda graphs, fields: GraphEmbedding(fields=fields).fit(graphs),
    ],
)
def test_keys_that_are_left_unread_or_asked_for_in_vain_are_python_warnings(read):
    graphs = [chain(*"CCO"), chain(*"NSF")]
    with pytest.warns(GraphkinWarning, match="node data under 'element' was not read"):
        read(graphs, None)
    with pytest.warns(GraphkinWarning) as caught:
        read(graphs, {"node_label": "elemnt"})
    assert "names 'elemnt', but the nodes have 'element'" in str(caught[0].message)
    with pytest.warns(GraphkinWarning, match="`fields` was not used"):
        read([PATH_ABA], {"node_label": "element"})
    with collect_warnings() as found:
        read(graphs, {"node_label": "element"})
    assert found == []


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(GraphkinWarning, match="wl did not read edge_weights") as caught:
        make_method("wl").gram(GraphBatch.from_graphs([WEIGHTED]))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "use",
    [
        lambda batch: make_method("wl").embed(batch),
        lambda batch: make_method("wl").gram(GraphBatch.from_graphs([PATH_ABA]), batch),
        lambda batch: GraphKernel().fit([PATH_ABA]).transform(batch),
        lambda batch: GraphEmbedding().fit([PATH_ABA]).transform(batch),
    ],
)
def test_unread_data_is_a_python_warning(use):
    with pytest.warns(GraphkinWarning, match="wl did not read edge_weights"):
        use(GraphBatch.from_graphs([WEIGHTED]))


@pytest.mark.parametrize("transformer", [GraphKernel, GraphEmbedding])
def test_a_graph_with_no_training_label_is_a_python_warning(transformer):
    foreign = PATH_ABA | {"node_labels": ["x", "y", "z"]}
    with pytest.warns(GraphkinWarning, match=r"graphs\[1\] shares no node label"):
        transformer().fit([PATH_ABA]).transform([PATH_ABA, foreign])


def test_estimates_and_empty_maps_are_python_warnings():
    batch = GraphBatch.from_graphs([random_graph(np.random.default_rng(0), nodes=(9, 9), labels=0)])
    with pytest.warns(GraphkinWarning, match="are estimates"):
        make_method("graphlet", samples=100).gram(batch)
    with pytest.warns(GraphkinWarning, match="no features"):
        make_method("edge_histogram").gram(GraphBatch.from_graphs([{"edges": [], "num_nodes": 1}]))


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("name", ["wl_oa", "descriptor_matching"])
def test_an_embedding_under_minima_has_the_kernels_dot_products(name, normalize):
    rng = np.random.default_rng(0)
    training = [random_graph(rng, nodes=(3, 8), attributes=1) for _ in range(15)]
    unseen = [random_graph(rng, nodes=(1, 20), attributes=1) for _ in range(15)]
    kernel, embedding = (kind(name, normalize=normalize) for kind in (GraphKernel, GraphEmbedding))
    rows = embedding.fit_transform(training)
    np.testing.assert_allclose((rows @ rows.T).toarray(), kernel.fit_transform(training))
    products = embedding.transform(unseen) @ rows.T
    np.testing.assert_allclose(products.toarray(), kernel.transform(unseen))


def test_an_embedding_says_that_it_cannot_give_a_ratio():
    with pytest.warns(GraphkinWarning, match="tanimoto"):
        rows = GraphEmbedding("wl_attributed").fit_transform(TRAINING)
    expected = GraphKernel("wl_attributed", metric="intersection").fit_transform(TRAINING)
    np.testing.assert_allclose((rows @ rows.T).toarray(), expected)


def test_a_transformers_attributes_are_its_parameters():
    kernel = GraphKernel(iterations=1)
    kernel.iterations = 5
    assert clone(kernel).fit(TRAINING).method_.iterations == 5
    kernel.iteration = 4
    with pytest.raises(InvalidParameter, match="did you mean 'iterations'"):
        kernel.fit(TRAINING)
    with pytest.raises(InvalidParameter, match="fields"):
        GraphKernel(fields={"node_label": "x"}).fit(GraphBatch.from_graphs(TRAINING))


def test_a_copy_with_other_parameters_keeps_them():
    batch = GraphBatch.from_graphs(TRAINING)
    method = make_method("wl", metric="tanimoto").fit(batch)
    copy = method.model_copy(update={"iterations": 5}).fit(batch)
    assert copy == make_method("wl", metric="tanimoto", iterations=5) != method
    with pytest.raises(InvalidParameter, match="iterations"):
        method.model_copy(update={"iterations": -1})
    fitted = make_method("wegl").fit(batch)
    assert fitted.model_copy() == fitted
    assert fitted.model_copy(update={"iterations": 1}).needs_fit(batch)


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_a_copy_of_any_method_is_equal(name):
    assert make_method(name).model_copy().parameters == make_method(name).parameters


def test_a_method_gains_parameters_and_changes_its_features_without_breaking_models(monkeypatch):
    class LaterWL(WL):
        optional: int | None = None
        scheme: str = "new"
        added_parameters: ClassVar = {"optional": None, "scheme": "old"}

    saved = make_method("wl", iterations=2)
    monkeypatch.setattr(registry, "method_class", lambda name: LaterWL)
    opened = registry.stored_method(saved.parameters)
    assert (opened.scheme, opened.feature_version) == ("old", saved.feature_version)
    changed = [LaterWL(iterations=2), opened.changed(optional=1)]
    assert len({method.feature_version for method in [saved, *changed]}) == 3


def test_tiny_attributes_are_not_told_to_shrink():
    batch = GraphBatch.from_graphs([PATH_ABA | {"node_attributes": [1e-320, 2e-320, 3e-320]}])
    with pytest.raises(InvalidGraph, match="tiny ones up"):
        make_method("wegl").fit(batch)


def test_the_library_takes_the_objects_that_the_sdk_takes():
    path = GraphBatch.from_graphs([{"edges": [[0, 1], [1, 2]]}]).digests()
    matrix = nx.to_numpy_array(nx.path_graph(3))
    record = {"edge_index": np.array([[0, 1, 1, 2], [1, 0, 2, 1]]), "num_nodes": 3}
    assert GraphBatch.from_graphs([matrix, record]).digests() == path * 2
    with pytest.raises(InvalidGraph, match=r"graphs\[1\]: NoneType is not a graph; pass a dict"):
        GraphBatch.from_graphs([matrix, None])


def test_a_warning_of_unknown_labels_names_the_field_that_held_the_graph():
    reader = GraphReader()
    reader.add(PATH_ABA, "a")
    reader.add({"edges": [[0, 1]], "node_labels": ["x", "y"]}, "b")
    known = label_vocabulary(GraphBatch.from_graphs([PATH_ABA]))
    with pytest.warns(GraphkinWarning, match="^b shares no node label"):
        warn_of_unknown_labels(reader.batch().restricted(["node_labels"]), known, "the others")
