"""What a search, a duplicates job or a build refuses, and that it stops when told to."""

import re
from contextlib import closing

import numpy as np
import pytest

from graphkin_kernels import DenseVectors, GraphBatch, TooExpensive, limits, make_method
from graphkin_kernels.compare.dense import Euclidean
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.search import Deletes, Index, Range, Segment, Upserts, find_duplicates
from graphkin_kernels.search.searcher import Terms
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.api.schemas.search import SearchRequest
from graphkin_service.engine import Engine
from graphkin_service.errors import TooLarge
from graphkin_service.services import collections
from graphkin_service.services import search as queries
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, random_graphs
from tests.servers import Graphkin

WL, WALK = make_method("wl"), make_method("walk", mode="implicit")
SMALL = random_graphs(0, 101, nodes=(4, 9))


def path(nodes, labels=None):
    return {"edges": [[n, n + 1] for n in range(nodes - 1)], "node_labels": labels or [0] * nodes}


def rows_of(method, graphs):
    return method.represent(GraphBatch.from_graphs(graphs))


def index_of(method, graphs):
    ids, fields = [f"{n:04}" for n in range(len(graphs))], [{"n": n} for n in range(len(graphs))]
    return Index(method.comparator).updated([Upserts.of(ids, rows_of(method, graphs), fields)])


def named(graphs):
    return [graph | {"id": f"g{number}"} for number, graph in enumerate(graphs)]


def test_memory_that_a_comparison_is_refused_is_refused_to_a_search():
    small, giant = rows_of(WALK, SMALL[:1]), rows_of(WALK, [path(3000)])
    index = index_of(WALK, [*SMALL, path(3000)])
    with limits(memory=1e8):
        with pytest.raises(TooExpensive) as compared:
            WALK.compare(giant, small)
        need = re.escape(re.search("need about .* GB,", str(compared.value))[0])
        with pytest.raises(TooExpensive, match=f"{need}.*; send a smaller query"):
            index_of(WALK, SMALL).search(giant)
        with pytest.raises(TooExpensive, match=f"{need}.* graph '0101' .*; filter out or delete"):
            index.search(small)
        with pytest.raises(TooExpensive, match=f"{need}.* graph '0101' .*; delete that graph"):
            find_duplicates(index, 0.9)
        expected = index_of(WALK, SMALL).search(small)
        assert index.search(small, where={"n": Range(lte=100)}) == expected
        assert index.updated([Deletes(["0101"])]).search(small) == expected


def test_a_transport_too_large_for_memory_is_refused():
    rng = np.random.default_rng(0)
    graphs = [path(n) | {"node_attributes": rng.normal(size=(n, 2)).tolist()} for n in (5, 900)]
    method = make_method("wwl").fit(GraphBatch.from_graphs(graphs))
    index, query = index_of(method, graphs), rows_of(method, graphs[1:])
    with limits(memory=1e6), pytest.raises(TooExpensive, match="this search would need"):
        index.search(query)


def test_graphs_that_need_too_much_memory_only_together_are_searched():
    method = make_method("shortest_path", mode="implicit")
    graphs = [path(nodes) for nodes in range(200, 240)]
    index, query = index_of(method, graphs), rows_of(method, [path(3)])
    (scores,) = method.compare(query, rows_of(method, graphs))
    with limits(memory=1e7):
        with pytest.raises(TooExpensive):
            method.compare(query, rows_of(method, graphs))
        found = index.search(query, 40)
    assert [hit.similarity for hit in found.neighbours[0]] == pytest.approx(np.sort(scores)[::-1])


@pytest.mark.parametrize("place", [0, 1, 50, 101])
def test_one_costly_graph_counts_wherever_it_stands(place):
    method = make_method("marginalized")
    index = index_of(method, [*SMALL[:place], path(6000), *SMALL[place:]])
    with limits(seconds=2), pytest.raises(TooExpensive, match=f"would take.* graph '{place:04}'"):
        index.search(rows_of(method, SMALL[:1]))


@pytest.mark.parametrize("labels", [0, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {"name": "marginalized"},
        {"name": "geometric_walk"},
        {"name": "graphhopper"},
        {"name": "walk", "mode": "implicit"},
        {"name": "shortest_path", "mode": "implicit"},
    ],
)
def test_an_exact_search_is_estimated_as_the_comparison_is(parameters, labels):
    width = 3 if parameters["name"] == "graphhopper" else labels  # or it would have a feature map
    graphs = random_graphs(0, 60, nodes=(3, 30), labels=labels, attributes=width)
    method = make_method(**parameters).fit(GraphBatch.from_graphs(graphs))
    rows, (segment,) = rows_of(method, graphs), index_of(method, graphs).segments
    steps = segment.searcher.steps(rows.take(slice(5)), Terms(segment.alive, 10, exact=True))
    assert steps == pytest.approx(method.comparator.steps(rows.take(slice(5)), rows), rel=0.1)


def test_duplicates_are_estimated_as_a_whole_before_any_is_sought():
    graphs, rounds = random_graphs(0, 2000, nodes=(4, 9)), []
    index, rows = index_of(WALK, graphs), rows_of(WALK, graphs)
    seconds = WALK.comparator.steps(rows, rows) / 1e9
    with limits(seconds=seconds / 1.5), pytest.raises(TooExpensive) as refusal:
        find_duplicates(index, 0.99, exact=True, progress=rounds.append)
    assert rounds == []
    assert (
        refusal.value.cure
        == "take fewer graphs with a filter, or leave out `exact`, or use a method such as wl"
    )


def test_no_cure_is_one_that_cannot_help():
    method = make_method("wl", metric="tanimoto")
    index = index_of(method, SMALL)
    works = {
        "send a smaller query": lambda: index.search(query.take([0]), exact=True),
        "send fewer queries": lambda: index.search(query),
        "take fewer graphs with a filter": lambda: find_duplicates(index, 1),
        "raise min_similarity, or take fewer graphs with a filter": lambda: find_duplicates(
            index, 0.5
        ),
    }
    query = rows_of(method, SMALL)
    for cure, work in works.items():
        with limits(seconds=1e-8), pytest.raises(TooExpensive) as refusal:
            work()
        assert refusal.value.cure == cure


@pytest.mark.slow
def test_copies_are_named_as_the_cause_of_too_many_pairs():
    copies = rows_of(WL, [PATH_ABA]).take(np.zeros(100_000, int))
    index = Index(WL.comparator).updated([Upserts.of(list(map(str, range(100_000))), copies)])
    with limits(memory=2**32), pytest.raises(TooExpensive) as refusal:
        find_duplicates(index, 0.9)
    assert re.match(r"collection: at least \d+ graphs, such as '\d+', score 1", str(refusal.value))
    assert refusal.value.cure.startswith("delete the copies")

    in_fives = index_of(WL, [path(3, [n // 5] * 3) for n in range(500)])
    with pytest.raises(TooExpensive, match="all found so far score 1; delete the copies"):
        find_duplicates(in_fives, 0.9, most_pairs=100)
    with pytest.raises(TooExpensive, match=r"this alike; raise it$"):
        find_duplicates(index_of(WL, SMALL), 0.1, most_pairs=100)


class TestWorkThatEstimatesMiss:
    """Where all rows tie, none can be skipped, and a query takes many times its estimate."""

    @pytest.fixture
    def tied(self):
        rows = rows_of(WL, [path(60, list(range(60)))]).take(np.zeros(5000, int))
        index = Index(WL.comparator).updated([Upserts.of(list(map(str, range(5000))), rows)])
        return index, rows_of(WL, [path(59, list(range(59)))] * 200)

    def test_it_is_counted(self, tied):
        index, queries = tied
        with limits(seconds=0.05), pytest.raises(TooExpensive, match=r"took more work.*fewer q"):
            index.search(queries)

    def test_it_is_cancelled_within_one_scan(self, tied):
        index, queries = tied
        asked = []
        with limits(cancelled=lambda: asked.append(1)):
            index.search(queries.take(slice(20)))
        few = len(asked)
        with limits(cancelled=lambda: asked.append(1)):
            index.search(queries)
        # Each query takes over a million steps, and the question is due every ten million.
        assert len(asked) - 2 * few >= 180 + 10


def test_training_a_dense_index_can_be_cancelled():
    rows = DenseVectors(np.random.default_rng(0).normal(size=(4100, 1000)))
    answers = iter([False] * 5)
    with limits(cancelled=lambda: next(answers, True)), pytest.raises(Cancelled) as stopped:
        Index(Euclidean(1.0)).updated([Upserts.of(list(map(str, range(4100))), rows)])
    assert stopped.traceback[-2].name == "_centroids"


class TestBuilds:
    @pytest.fixture
    def loaded(self, tmp_path):
        def engine_with(graphs, **settings):
            engine = Engine(Settings(data_dir=tmp_path, **settings))
            collections.upsert(engine, "c", UpsertRequest(graphs=named(graphs)))
            return closing(engine)

        return engine_with

    @pytest.mark.parametrize("order", [1, -1])
    def test_large_graphs_are_not_taken_for_typical(self, loaded, order):
        large = [path(40_000, list(range(40_000)))] * 2
        seconds = 2 * WL.cost(GraphBatch.from_graphs([*large, *SMALL * 20])).total_steps / 1e9
        graphs = [*large, *SMALL * 20][::order]
        with loaded(graphs, index_bytes=2**24, max_request_seconds=seconds) as engine:
            assert len(engine.indexes.current("c", WL).index) == 2022

    @pytest.mark.parametrize("order", [1, -1])
    def test_too_much_work_is_refused_in_any_order(self, loaded, order):
        graphs = [*[path(20_000)] * 9, *SMALL * 20][::order]
        seconds = 0.9 * WL.cost(GraphBatch.from_graphs(graphs)).total_steps / 1e9
        request = SearchRequest(collection="c", graphs=[PATH_ABA], method="wl")
        with loaded(graphs, max_request_seconds=seconds) as engine:
            with pytest.raises(TooExpensive, match=r"indexing .*; build it as a job"):
                queries.search(engine, request)
            with limits(seconds=seconds), pytest.raises(TooExpensive) as in_a_job:
                engine.indexes.build("c", WL, lambda done: None)
        assert in_a_job.value.cure == "use a cheaper method or setting"

    def test_work_that_is_sure_to_be_too_much_is_not_begun(self, loaded):
        seconds, done = 0.9 * WL.cost(GraphBatch.from_graphs(SMALL * 50)).total_steps / 1e9, []
        with loaded(SMALL * 50) as engine, limits(seconds=seconds), pytest.raises(TooExpensive):
            engine.indexes.build("c", WL, done.append)
        assert done == []

    def test_graphs_of_many_isolated_nodes_are_indexed_a_few_at_a_time(self, loaded):
        graphs = [{"edges": [], "num_nodes": 100_000}] * 30
        with loaded(graphs, index_bytes=10**6) as engine, limits(memory=5e7):
            assert len(engine.indexes.current("c", WL).index) == 30

    def test_a_graph_that_is_too_large_alone_is_named(self, loaded):
        with loaded([*SMALL, {"edges": [], "num_nodes": 10**6}]) as engine, limits(memory=1e7):
            complaint = "its graph 'g101' cannot be indexed: .*; delete that graph"
            with pytest.raises(TooExpensive, match=complaint):
                engine.indexes.current("c", WL)

    def test_a_build_stops_once_it_fits_neither_disk_nor_memory(self, loaded, monkeypatch):
        monkeypatch.setattr("graphkin_kernels.search.changes.SEGMENT_ROWS", 200)
        built, build = [], Segment.build
        monkeypatch.setattr(Segment, "build", lambda *a: built.append(1) or build(*a))
        with (
            loaded(SMALL * 50, index_bytes=10**5, index_disk_bytes=10**5) as engine,
            pytest.raises(TooLarge, match="GRAPHKIN_INDEX_DISK_BYTES"),
        ):
            engine.indexes.build("c", WL, lambda done: None)
        assert 1 <= len(built) <= 10  # of 26


def test_the_service_refuses_as_the_library_does(tmp_path):
    with Graphkin(tmp_path, max_request_seconds=2, max_job_seconds=2) as server:
        server.upsert("c", named(SMALL))
        body = {"collection": "c", "graphs": [path(20_000)], "method": WALK.parameters}
        assert server.post("/search", **body, status=422)["code"] == "too_expensive"
        server.upsert("c", [path(6000) | {"id": "g1-long"}])
        body = {"collection": "c", "graphs": SMALL[:1], "method": "marginalized"}
        assert "'g1-long' is too large" in server.post("/search", **body, status=422)["detail"]
        body = {"min_similarity": 0.9, "method": "marginalized"}
        job = server.finished(server.post("/collections/c/duplicates", status=202, **body))
        assert "'g1-long' is too large" in job["error"]["detail"]
