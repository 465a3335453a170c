"""Indexes on a real Dask cluster, against a service that holds the same collection by itself."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from types import SimpleNamespace

import distributed
import pytest

from graphkin_kernels import GraphBatch, make_method
from graphkin_service.engine import Engine
from graphkin_service.errors import Outdated
from graphkin_service.indexing.cluster_backend import cuts
from graphkin_service.indexing.indexed import Indexed
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, TRIANGLE_ABA, random_graphs
from tests.servers import DURABLE, DaskScheduler, DaskWorker, Graphkin, Redis, wait_until

NAME, BUDGET, WL = "spread", 2**20, make_method("wl")
RARE = {"edges": [[0, 1]], "node_labels": ["rare", "rare"]}
FOREIGN = {"edges": [[0, 1]], "node_labels": ["x", "y"]}
QUERIES = random_graphs(1, 4, nodes=(3, 7))


def stored(seed, ids):
    """Small graphs, so that many tie or are identical. Their notes take the index past BUDGET."""
    graphs = random_graphs(seed, len(ids), nodes=(4, 8))
    return [
        {**graph, "id": id, "metadata": {"lot": id % 7, "note": "n" * 1500}}
        for id, graph in zip(ids, graphs, strict=True)
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory, server):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        start = stack.enter_context
        store, scheduler = start(Redis(folder, **DURABLE)), start(DaskScheduler(folder))
        workers = [start(DaskWorker(folder, scheduler, nanny=False)) for _ in range(2)]
        settings = {"store_url": store.url, "scheduler": scheduler.address, "index_bytes": BUDGET}
        spread = start(Graphkin(folder, **settings, cluster_wait_seconds=2))
        dask = start(distributed.Client(scheduler.address, set_as_default=False))
        site = SimpleNamespace(
            spread=spread, alone=server, scheduler=scheduler, workers=workers, dask=dask
        )
        site.engine = lambda **more: closing(Engine(Settings(data_dir=folder, **settings | more)))
        rare = {**RARE, "id": "rare", "metadata": {"only_here": 1, "nested": {"a": 1}}}
        both(site, "PUT", "graphs", {"graphs": [rare, *stored(0, range(1100))]})
        yield site
        server.call("DELETE", f"/collections/{NAME}")


def both(site, verb, path, body=None, **options):
    """The answer to a call, which must be the same from both services."""
    path = path if path.startswith("/") else f"/collections/{NAME}/{path}"
    ours, theirs = (s.call(verb, path, body, **options) for s in (site.spread, site.alone))
    assert ours == theirs
    return ours


def search(site, graphs=QUERIES, status=None, **body):
    body = {"collection": NAME, "graphs": graphs, "method": "wl", **body}
    return both(site, "POST", "/search", body, status=status)


def match(site, pattern, **body):
    return both(site, "POST", "/match", {"collection": NAME, "pattern": pattern, **body})


def parts_by_worker(site):
    held = site.dask.has_what()
    return {address: {k for k in keys if k.startswith("index-")} for address, keys in held.items()}


def parts(site):
    return set().union(*parts_by_worker(site).values())


@pytest.mark.parametrize(
    "options",
    [
        {"k": 40},
        {"k": 2000, "min_similarity": 0.6},
        {"fuse": "max", "k": 25},
        {"fuse": "mean", "k": 25, "filter": {"lot": {"gte": 4}}},
        {"filter": {"$or": [{"only_here": 1}, {"lot": 3}]}},
        {"graphs": stored(0, range(3)), "exclude_self": True, "fuse": "max"},
    ],
)
def test_a_search_is_the_same(site, options):
    assert all(search(site, **options)["results"])
    assert all(parts_by_worker(site).values())
    assert not list(site.spread.folder.rglob("*.segment"))


def test_keys_and_labels_are_judged_over_all_parts(site):
    assert "did you mean 'only_here'" in search(site, filter={"only_her": 1}, status=422)["detail"]
    assert "nested.a" in search(site, filter={"nested": 1}, status=422)["detail"]
    assert search(site, filter={"lot": 99})["results"] == [[]] * len(QUERIES)
    assert search(site, [RARE])["warnings"] == []
    assert "graphs[1] shares no node label" in search(site, [RARE, FOREIGN])["warnings"][0]
    assert match(site, {**RARE, "node_labels": ["rare", 0]})["warnings"] == []
    assert "no node of these graphs" in match(site, FOREIGN)["warnings"][0]


def test_pages_of_matches_are_the_same(site):
    pattern, options, ids = {"edges": TRIANGLE_ABA["edges"]}, {"filter": {"lot": 2}}, []
    while options.get("cursor", True):
        page = match(site, pattern, limit=25, **options)
        ids += [each["id"] for each in page["matches"]]
        options["cursor"] = page["next_cursor"]
    assert len(set(ids)) == page["count"] > 50


@pytest.mark.parametrize(
    ("kind", "body", "listing"),
    [
        (
            "duplicates",
            {"method": "wl", "min_similarity": 0.6, "filter": {"lot": {"ne": 1}}},
            "pairs",
        ),
        ("duplicates", {"identical": True}, "pairs"),
        ("clusters", {"method": "wl", "min_similarity": 0.5}, "clusters"),
        ("diverse", {"method": "wl", "k": 5, "away_from_filter": {"lot": 1}}, None),
        ("outliers", {"method": "wl", "k": 5}, None),
    ],
)
def test_a_job_gives_the_same(site, kind, body, listing):
    def outcome(service):
        path = f"/collections/{NAME}/{kind}"
        job = service.finished(service.post(path, **body))
        assert job["status"] == "succeeded", (job, service.log.read_text())
        return job["result"], listing and service.call("GET", f"{path}/{job['id']}/{listing}")

    result, page = outcome(site.spread)
    assert (result, page) == outcome(site.alone)
    assert len(page[listing] if listing else result["ids"]) > 1


def test_a_write_is_seen_by_the_next_search(site):
    def best(graph):
        return search(site, [graph], k=1)["results"][0][0]["id"]

    before, changed = parts(site), {**TRIANGLE_ABA, "node_labels": [0, 1, "new"], "id": 5}
    both(site, "PUT", "graphs", {"graphs": [changed]})
    assert best(changed) == 5
    both(site, "DELETE", "graphs/5")
    both(site, "DELETE", "graphs/rare")
    assert best(changed) != 5
    assert "no graph has the key" in search(site, filter={"only_here": 1}, status=422)["detail"]

    both(site, "PUT", "graphs", {"graphs": stored(2, range(900, 1300))})
    assert len(search(site, k=2000)["results"][0]) == 1299
    wait_until(lambda: before - parts(site))


def test_a_search_does_not_wait_for_workers_that_are_busy(site):
    release = distributed.Event(client=site.dask)
    busy = [site.dask.submit(release.wait, workers=[w.address], pure=False) for w in site.workers]
    wait_until(lambda: all(site.dask.processing().values()))
    search(site)
    release.set()
    site.dask.gather(busy)


def test_replicas_share_parts_and_one_that_is_behind_never_answers_in_part(site):
    search(site)
    held, batch = parts(site), GraphBatch.from_graphs(QUERIES)
    with site.engine() as replica:
        earlier = replica.indexes.current(NAME, WL)
        assert set(earlier.parts) <= held
        both(site, "PUT", "graphs", {"graphs": stored(3, range(10, 50))})
        search(site)  # for which the parts drop those graphs
        with pytest.raises(Outdated):
            earlier.index.search(WL.represent(batch), 10, graphs=batch)
        later = replica.indexes.current(NAME, WL).index
        found = later.search(WL.represent(batch), None, graphs=batch)
        assert len(found.neighbours[0]) == 1299


def test_a_selection_by_filter_is_the_same(site):
    assert both(site, "GET", "graphs", params={"filter": json.dumps({"lot": 3})})["count"] > 100


def test_parts_go_when_any_replica_deletes_their_collection(site, name):
    before = parts(site)
    site.spread.upsert(name, stored(4, range(700)))
    with site.engine() as replica:
        its = set(replica.indexes.current(name, WL).parts)
        assert its <= parts(site) - before
        site.spread.call("DELETE", f"/collections/{name}")
        wait_until(lambda: not its & parts(site))


def test_an_index_within_the_budget_stays_in_the_service(site):
    with site.engine(index_bytes=4 * BUDGET) as engine:
        assert isinstance(engine.indexes.current(NAME, WL), Indexed)


def test_an_embedded_store_serves_only_workers_that_see_its_file(site, tmp_path):
    embedded = {"store_url": None, "data_dir": site.alone.folder / "graphkin-data"}
    settings = Settings(scheduler=site.scheduler.address, index_bytes=BUDGET, **embedded)
    with closing(Engine(settings)) as engine:
        indexed = engine.indexes.current(NAME, WL)
        assert set(indexed.parts) <= parts(site)
    with closing(Engine(settings)) as engine:
        engine.indexes._backend._settings = settings.model_copy(update={"data_dir": tmp_path})
        assert isinstance(engine.indexes.current(NAME, WL), Indexed)


def test_the_cuts_of_a_log_leave_few_entries_to_the_service():
    assert cuts(2 * 128 + 64 + 8 + 1, 128) == [0, 128, 256, 320, 328]
    assert all(0 <= revision - cuts(revision, 256)[-1] < 4 for revision in range(600))


def test_a_search_outlives_one_worker_but_fails_without_any(site):
    """Last, as it takes the cluster apart."""
    first, second = site.workers
    expected = search(site, k=2000)
    assert parts_by_worker(site)[first.address]
    with ThreadPoolExecutor(1) as thread:
        first.process.send_signal(signal.SIGSTOP)
        waiting = thread.submit(search, site, k=2000)
        assert not wait([waiting], 0.5).done
        first.kill()
        assert waiting.result() == expected
    both(site, "PUT", "graphs", {"graphs": [{**PATH_ABA, "id": 7}]})
    assert match(site, PATH_ABA, relation="identical")["count"] == 1

    second.kill()
    body = {"collection": NAME, "graphs": QUERIES, "method": "wl"}
    refusal = site.spread.post("/search", **body, status=503)
    assert refusal["code"] == "cluster_unavailable"
    assert "no workers" in refusal["detail"]
