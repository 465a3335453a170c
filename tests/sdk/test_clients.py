"""Every call, through Client and through AsyncClient, against a real server."""

import asyncio
import ssl
import subprocess
import threading
import tracemalloc
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import networkx as nx
import numpy as np
import pytest
import scipy.sparse

import graphkin
from graphkin import AsyncClient, Client
from graphkin.sdk import chunks, clients
from graphkin_kernels import GraphBatch, make_method
from tests.graphs import PATH_ABA, TRIANGLE_ABA, two_classes
from tests.servers import Graphkin, free_port

GRAPHS = two_classes(2, 30)
BATCH = GraphBatch.from_graphs(GRAPHS)


@pytest.fixture(scope="module")
def cramped_server(tmp_path_factory):
    limits = {"max_graphs": 7, "max_body_bytes": 2500, "max_answer_numbers": 200}
    with Graphkin(tmp_path_factory.mktemp("cramped"), **limits) as running:
        yield running


def test_both_clients_have_the_same_calls():
    def calls(kind):
        return {name for name in vars(kind) if not name.startswith("_")} - {"close", "aclose"}

    assert calls(Client) == calls(AsyncClient)


def test_similarity_takes_graphs_of_many_kinds(client):
    assert client.similarity(PATH_ABA, TRIANGLE_ABA, method={"name": "wl", "iterations": 1}) == 0.6
    path = nx.path_graph(4)
    matrices = [nx.to_numpy_array(path), nx.to_scipy_sparse_array(path)]
    spellings = [path, *matrices, {"edges": np.array(path.edges)}]
    np.testing.assert_array_equal(client.similarity_matrix(spellings), np.ones((4, 4)))
    for one in spellings:
        assert client.embed(one).shape[0] == 1
    nx.set_node_attributes(path, "C", "element")
    carbons = {"edges": list(path.edges), "node_labels": ["C"] * 4}
    assert client.similarity(path, carbons, fields={"node_label": "element"}) == 1


def test_a_body_sent_in_pieces_arrives_whole(client, monkeypatch):
    monkeypatch.setattr(clients, "_WRITE_BYTES", 7)
    assert client.similarity(PATH_ABA, TRIANGLE_ABA, method={"name": "wl", "iterations": 1}) == 0.6


def test_explain_answers_in_the_callers_node_ids(client):
    a, b = nx.path_graph(["x", "y", "z"]), nx.star_graph(["hub", "left", "right"])
    answer = client.explain(a, b, method="wl_oa")
    assert {"a": "y", "b": "hub", "similarity": 1} in answer["matching"]["pairs"]
    assert sum(part["contribution"] for part in answer["substructures"]) == pytest.approx(1)
    short = client.explain(a, b, method="wl_oa", max_substructures=1, max_nodes=1)
    assert (len(short["matching"]["pairs"]), len(short["substructures"])) == (1, 2)
    assert client.explain(a, b, method="wl_oa", normalize=False)["similarity"] == 12
    with pytest.raises(graphkin.InvalidRequest, match=r"use one of .*wl_oa") as refusal:
        client.explain(a, b, method="graphlet")
    assert (refusal.value.status, refusal.value.code) == (422, "no_explanation")


def test_drawings(client, name):
    (drawing,) = client.layout(nx.star_graph(["hub", "x", "y", "z"]), max_nodes=2)
    assert ([node["id"] for node in drawing["nodes"]], drawing["num_nodes"]) == (["hub", "x"], 4)
    client.upsert(name, GRAPHS)
    placed = client.collection_map(name, method="wl", max_graphs=5)
    assert (placed["count"], len(placed["points"]), placed["method"]["name"]) == (30, 5, "wl")


def test_embeddings_from_separate_calls_line_up(client):
    first, second = (client.embed(part, method="wl") for part in (GRAPHS[:20], GRAPHS[20:]))
    expected = make_method("wl").gram(BATCH, normalize=False)[:20, 20:]
    assert scipy.sparse.issparse(first)
    np.testing.assert_array_equal((first @ second.T).toarray(), expected)
    aligned = second.compact(first.features).toarray()
    np.testing.assert_array_equal(first.compact().toarray() @ aligned.T, expected)
    folded = client.embed(GRAPHS, method="wl", dimensions=32)
    np.testing.assert_array_equal(folded, make_method("wl").embed(BATCH).folded(32).values)


def test_collections(client, name):
    awkward = [PATH_ABA | {"id": each} for each in ("a/..", "./", "", "../a", "a/b?c#%", 1e-7)]
    done = client.upsert(name, GRAPHS + awkward)
    assert (done.upserted, done.ids[-1]) == (36, 1e-7)
    for graph in awkward:
        assert client.graph(name, graph["id"]) == graph
        client.delete_graph(name, graph["id"])
    assert [graph["id"] for graph in client.graphs(name)] == list(range(30))
    assert client.collection(name)["count"] == 30
    assert name in [each["name"] for each in client.collections()]
    (found,) = client.search(name, [GRAPHS[3]], k=2)
    assert (len(found), found[0]) == (2, graphkin.Neighbour(3, 1.0, "sparse"))
    client.upsert(name, [GRAPHS[3] | {"id": "copy"}])
    client.build_index(name, method="wl")
    assert "wl" in [index["method"]["name"] for index in client.collection(name)["indexes"]]
    (others,) = client.search(name, GRAPHS[3], filter={"target": "sparse"}, exclude_self=True, k=30)
    assert (others[0].id, len(others)) == ("copy", 15)
    twins = client.duplicates(name, 0.99)
    assert [{pair["a"], pair["b"]} for pair in twins["pairs"]] == [{3, "copy"}]
    assert [set(cluster["ids"]) for cluster in twins["clusters"]] == [{3, "copy"}]
    client.delete_collection(name)
    with pytest.raises(graphkin.NotFound):
        client.collection(name)


@pytest.mark.parametrize("note", ["text", None])
def test_metadata_is_sent_alike_with_and_without_nulls(client, name, note):
    metadata = {"made": date(2020, 1, 2), "tags": {"x"}, "mass": np.float32(0.5), "note": note}
    client.upsert(name, [PATH_ABA | {"id": 1, "metadata": metadata}])
    sent = {"made": "2020-01-02", "tags": ["x"], "mass": 0.5, "note": note}
    assert client.graph(name, 1)["metadata"] == sent


def test_models_and_jobs(client, name, tmp_path):
    client.upsert(name, GRAPHS)
    fitted = client.fit(name, name, method="wl", predictor="svm")
    assert client.model(name)["version"] == fitted["version"]
    predictions = client.classify(name, GRAPHS)
    assert np.mean([p.label == g["target"] for p, g in zip(predictions, GRAPHS, strict=True)]) > 0.8
    client.export_model(name, tmp_path / "model")
    client.delete_model(name)
    assert client.import_model(name, tmp_path / "model")["version"] == fitted["version"]
    assert name in [model["name"] for model in client.models()]

    sized = [{"edges": graph["edges"], "target": len(graph["edges"]) + 0.5} for graph in GRAPHS]
    client.fit(name, graphs=sized, method="edge_histogram", predictor="random_forest")
    assert np.corrcoef(client.predict(name, sized), BATCH.edge_counts)[0, 1] > 0.9

    job = client.evaluate(name, method="wl", predictor="random_forest", repeats=100, wait=False)
    with pytest.raises(TimeoutError):
        client.wait(job["id"], timeout=0)
    assert client.cancel(job["id"])["status"] == client.job(job["id"])["status"] == "cancelled"
    assert job["id"] in [each["id"] for each in client.jobs()]
    with pytest.raises(graphkin.JobFailed, match="cancelled"):
        client.wait(job["id"])
    client.delete_job(job["id"])
    assert job["id"] not in [each["id"] for each in client.jobs()]


def test_the_warnings_of_a_fit_reach_the_caller(server, name):
    with Client(server.url) as client, pytest.warns(graphkin.ServiceWarning, match="no target"):
        client.fit(name, graphs=[*GRAPHS, PATH_ABA], method="wl", predictor="knn")


def test_about_the_service(client):
    assert client.ready()
    assert client.info()["limits"]["max_graphs"] > 0
    assert "wl" in [method["name"] for method in client.methods()]


def test_warnings_and_nan_reach_the_caller(client):
    with pytest.warns(graphkin.ServiceWarning, match="edge_weights") as caught:
        client.embed([PATH_ABA | {"edge_weights": [2, 3]}], method="wl")
    assert "graphkin/sdk" not in caught[0].filename
    with pytest.raises(graphkin.InvalidGraph, match=r"b\.edge_weights\[1\]"):
        client.similarity(PATH_ABA, PATH_ABA | {"edge_weights": np.array([2, np.nan])})
    with pytest.raises(graphkin.ConversionError, match=r"graphs\[1\]"):
        client.embed([PATH_ABA, object()])


def test_batches_are_split_to_the_limits_of_the_server(connect, cramped_server, name):
    client, method = connect(cramped_server.url), make_method("wl")
    gram = method.gram(BATCH)
    np.testing.assert_array_equal(client.similarity_matrix(GRAPHS, method="wl"), gram)
    np.testing.assert_array_equal(
        client.similarity_matrix(GRAPHS[:1], GRAPHS, method="wl"), gram[:1]
    )
    np.testing.assert_array_equal(
        client.embed(GRAPHS, method="wl").data, method.embed(BATCH).values
    )
    with pytest.raises(graphkin.TooLarge, match="fit a model"):
        client.similarity_matrix(GRAPHS, method="gap")

    broken = [*GRAPHS[:25], {"edges": [[0, 9]], "num_nodes": 2}, *GRAPHS[25:]]
    with pytest.raises(graphkin.InvalidGraph, match=r"graphs\[25\]\.edges\[0\]") as failure:
        client.upsert(name, iter(broken))
    assert failure.value.graph_index == 25
    assert 18 < failure.value.upserted == client.collection(name)["count"] <= 25
    with pytest.raises(graphkin.InvalidGraph, match=r"others\[25\]"):
        client.similarity_matrix(GRAPHS[:2], broken)


def test_an_upsert_streams_in_constant_memory(server, name, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", 200)

    def peak(count):
        graphs = (PATH_ABA | {"id": at, "metadata": {"note": "x" * 2000}} for at in range(count))
        tracemalloc.start()
        assert client.upsert(name, graphs).upserted == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    with Client(server.url) as client:
        peak(1)
        assert peak(8000) < 2 * peak(800)


def test_only_what_is_safe_is_retried(connect):
    """A stand-in for a proxy whose service is restarting."""
    seen = []

    class Flaky(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append(self.path)
            self.send_response(503 if len(seen) % 2 else 200)
            self.end_headers()
            self.wfile.write(b'{"similarity": 0.5}')

        do_POST = do_PUT = answer

    with HTTPServer(("127.0.0.1", 0), Flaky) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        client = connect(f"127.0.0.1:{proxy.server_port}")
        assert client.similarity(PATH_ABA, PATH_ABA) == 0.5
        with pytest.raises(graphkin.Unavailable):
            client.fit("m", "c")
        proxy.shutdown()
    assert seen == ["/similarity", "/similarity", "/models/m"]
    nobody = connect(f"127.0.0.1:{free_port()}", retries=0)
    assert not nobody.ready()
    with pytest.raises(graphkin.Unavailable, match="graphkin serve"):
        nobody.info()


def test_an_untrusted_certificate_is_refused(tmp_path):
    pem = tmp_path / "own.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*request, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as site:
        site.socket = context.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.handle_request, daemon=True).start()
        client = Client(f"https://127.0.0.1:{site.server_port}", retries=0)
        with client, pytest.raises(graphkin.Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            client.info()


def test_cancelling_an_async_call_stops_its_requests():
    async def main():
        asked = asyncio.Queue()

        async def never_done(request):
            asked.put_nowait(request)
            state = {"status": "running", "kind": "fit", "progress": 0, "result": None}
            return httpx.Response(200, json=state)

        async with AsyncClient(transport=httpx.MockTransport(never_done)) as client:
            waiting = asyncio.create_task(client.wait("job"))
            await asked.get()
            waiting.cancel()
            await asyncio.wait([waiting])
            before = asked.qsize()
            await asyncio.sleep(0.3)
            return asked.qsize() - before

    assert asyncio.run(main()) == 0
