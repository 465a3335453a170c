"""A filter that cannot be meant is refused, and an answer that says little carries a warning."""

from contextlib import closing

import numpy as np
import pytest

from graphkin_kernels import DenseVectors, GraphBatch, InvalidParameter, make_method
from graphkin_kernels.compare.dense import DenseDot
from graphkin_kernels.runtime.warnings import GraphkinWarning, collect_warnings
from graphkin_kernels.search import Deletes, Index, Range, Upserts, find_duplicates
from graphkin_kernels.search.labels import Labels
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.api.schemas.search import SearchRequest
from graphkin_service.engine import Engine
from graphkin_service.services import collections
from graphkin_service.services import search as queries
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, TRIANGLE_ABA, random_graphs

WL, QUERY = make_method("wl"), DenseVectors(np.ones((1, 1)))
ETHANOL = {"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}
FIELDS = [
    {"build": "O2", "target": 1, "MolWt": np.float32(46), "tool": {"name": "gcc"}, "note": None},
    {"build": "O0", "target": 0, "tags": []},
    {"gone": 1},
]


def filtered(where, deleted="2"):
    upserts = Upserts.of(list("012"), DenseVectors(np.ones((3, 1))), FIELDS)
    index = Index(DenseDot()).updated([upserts]).updated([Deletes([deleted])])
    index = Index.from_arrays(index.comparator, index.to_arrays())
    return [hit.id for hit in index.search(QUERY, where=where).neighbours[0]]


@pytest.mark.parametrize(
    ("where", "complaint"),
    [
        ({"biuld": ["O2"]}, "where.biuld: no graph has the key 'biuld'; did you mean 'build'?"),
        ({"biuld": [None]}, "did you mean 'build'?"),
        ({"molwt": Range(1, 2)}, "did you mean 'MolWt'?"),
        ({"gone": [1]}, "no graph has the key 'gone'"),
        ({"xyz": [1]}, "use one of 'MolWt', 'build', 'note', 'tags', 'target', 'tool'"),
        ({"build!": ["O0"]}, 'to leave out a value, write {"build": {"ne": "value"}}'),
        ({"target>": [1]}, '{"target": {"gt": 1}}'),
        ({"target <": [1]}, '{"target": {"lt": 1}}'),
        ({"metadata.build": ["O2"]}, "write 'build' alone"),
        ({"tool.nmae": ["gcc"]}, "did you mean 'tool.name'?"),
        ({"tool": ["gcc"]}, "'tool' holds only nested values"),
        ({"build": Range(gte=1)}, "no graph has a number under 'build'"),
        ({"target": Range(2, 1)}, "no number is at least 2 and at most 1"),
        ({"tool": {"name": "gcc"}}, "for a nested key write 'tool.name'"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(where, complaint):
    with pytest.raises(InvalidParameter) as refusal:
        filtered(where)
    assert complaint in str(refusal.value)


def test_a_filter_on_a_key_in_use_may_match_nothing():
    assert filtered({"build": ["O3"]}) == filtered({"note": ["x"]}) == filtered({"tags": [1]}) == []
    assert filtered({"note": [None]}) == ["0", "1"]
    assert filtered({"gone": [1]}, deleted="0") == ["2"]
    assert Index(DenseDot()).search(QUERY, where={"any": [1]}).neighbours == [[]]


def test_a_single_value_and_a_numpy_number_match():
    assert filtered({"build": "O2"}) == filtered({"MolWt": 46}) == ["0"]


@pytest.mark.parametrize("least", [80, np.nan])
def test_a_threshold_that_nothing_can_reach_is_refused(least):
    with pytest.raises(InvalidParameter, match="min_similarity"):
        Index(DenseDot()).search(QUERY, min_similarity=least)
    with pytest.raises(InvalidParameter, match="min_similarity"):
        find_duplicates(Index(DenseDot()), least)


def test_filters_are_refused_over_http(server, name):
    server.upsert(name, [PATH_ABA | {"target": 1, "metadata": {"build": "O2"}}])
    for wanted, complaint in [
        ({"biuld": "O2"}, "filter.biuld: no graph has the key 'biuld'; did you mean 'build'?"),
        ({"build!": "O0"}, "filter.build!: no graph has the key 'build!'; to leave out a value"),
        ({"target>": 1}, "filter.target>: no graph has the key 'target>'; write a range"),
        ({"build": {"gte": 1}}, "filter.build: no graph has a number"),
        ({"build": {"not": "O0"}}, "filter.build.not: unknown key; use ne"),
    ]:
        body = {"collection": name, "graphs": [PATH_ABA], "filter": wanted}
        assert server.post("/search", **body, status=422)["detail"].startswith(complaint)


def test_each_row_keeps_the_labels_of_its_graph():
    graphs = random_graphs(0, 200, nodes=(1, 30), labels=400) + random_graphs(0, 3, labels=0)
    batch, rows = GraphBatch.from_graphs(graphs), np.arange(202, 0, -2)
    parts = [Labels.of(batch.take(part)) for part in (slice(70), slice(70, None))]
    vocabulary, counts, codes = Labels.concatenate(parts).take(rows)
    assert vocabulary.tolist() == sorted(set(batch.take(rows).node_labels.tolist()))
    for row, held in zip(rows, np.split(vocabulary[codes], np.cumsum(counts)), strict=False):
        assert sorted(held) == sorted(set(batch.take([row]).node_labels))


def test_the_labels_of_an_index_follow_its_rows(monkeypatch):
    monkeypatch.setattr("graphkin_kernels.search.changes.SEGMENT_ROWS", 100)
    graphs = [{"edges": [[0, 1]], "node_labels": [n, n + 1000]} for n in range(450)]
    batch, ids = GraphBatch.from_graphs(graphs), list(map(str, range(450)))
    rows = WL.represent(batch)
    index = Index(WL.comparator).updated([Upserts.of(ids, rows, graphs=batch)])
    index = index.updated([Deletes(ids[1::2])]).compacted()
    index = Index.from_arrays(WL.comparator, index.to_arrays())
    assert sum(len(segment.labels.vocabulary) for segment in index.segments) == 450
    with collect_warnings() as warnings:
        index.search(rows.take(slice(0, None, 2)), graphs=batch.take(slice(0, None, 2)))
    assert warnings == []
    with pytest.warns(GraphkinWarning, match=r"graphs\[1\] and 224 more share no node label"):
        index.search(rows, graphs=batch)


@pytest.mark.parametrize(
    ("method", "warning"),
    [(WL, "every hit of .* scores 0"), (make_method("marginalized"), "shares no node label")],
)
def test_an_index_that_was_given_no_graphs_says_what_it_can(method, warning):
    rows = method.represent(GraphBatch.from_graphs([PATH_ABA, TRIANGLE_ABA, ETHANOL]))
    index = Index(method.comparator).updated([Upserts.of(["a", "b"], rows.take([0, 1]))])
    with pytest.warns(GraphkinWarning, match=warning):
        index.search(rows.take([2]))
    with collect_warnings() as warnings:
        index.search(rows.take([0]))
    assert warnings == []


def test_a_query_with_other_labels_is_warned_of(server, name):
    server.upsert(name, [PATH_ABA, TRIANGLE_ABA])

    def warnings(method="wl_attributed"):
        body = {"collection": name, "graphs": [PATH_ABA, ETHANOL], "method": method}
        return " ".join(server.post("/search", **body)["warnings"])

    assert warnings().startswith("graphs[1] shares no node label with the collection")
    assert "no node label" not in warnings({"name": "wl", "use": []})
    server.upsert(name, [{"edges": [], "node_labels": ["O"]}])
    assert warnings() == ""


def test_labels_and_keys_are_known_after_a_restart(tmp_path, monkeypatch):
    graphs = [PATH_ABA | {"id": n, "metadata": {"build": n}} for n in range(10)]
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        collections.upsert(engine, "c", UpsertRequest(graphs=graphs))
        engine.indexes.build("c", WL, lambda done: None)
    monkeypatch.delattr(Upserts, "of")  # so that only the saved index can serve
    search = {"collection": "c", "graphs": [ETHANOL], "method": "wl"}
    with closing(Engine(Settings(data_dir=tmp_path))) as engine, collect_warnings():
        (warning,) = queries.search(engine, SearchRequest(**search))["warnings"]
        assert "shares no node label" in warning
        with pytest.raises(InvalidParameter, match="did you mean 'build'"):
            queries.search(engine, SearchRequest(**search, filter={"biuld": 1}))


def test_sampled_scores_are_not_called_exact(server, name):
    server.upsert(name, random_graphs(0, 5, nodes=(6, 9), labels=0))
    options = {"method": {"name": "graphlet", "samples": 50}, "exact": True}
    answer = server.post("/search", collection=name, graphs=[{"edges": [[0, 1]]}], **options)
    job = server.post(f"/collections/{name}/duplicates", min_similarity=0.9, status=202, **options)
    for result in (answer, server.finished(job)["result"]):
        assert result["exact"] is False
        assert any("estimates its scores, so `exact` is false" in w for w in result["warnings"])
