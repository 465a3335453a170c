"""Scores and embeddings over HTTP."""

import base64
import gzip
import json

import numpy as np
import pytest

from graphkin_kernels import METHOD_NAMES, GraphBatch, make_method
from tests.graphs import PATH_ABA, TRIANGLE_ABA, awkward_graphs

PAIR = {"a": PATH_ABA, "b": TRIANGLE_ABA}
GRAPHS = awkward_graphs(5, 10, edge_labels=2, attributes=2, weights=True)


def unpack(array):
    data = base64.b64decode(array["data"])
    return np.frombuffer(data, np.dtype(array["dtype"]).newbyteorder("<")).reshape(array["shape"])


def test_similarity_fills_in_the_method(server):
    answer = server.post("/similarity", **PAIR, method={"name": "wl", "iterations": 1})
    assert answer["similarity"] == 0.6
    assert answer["method"] == make_method("wl", iterations=1).parameters
    assert answer["warnings"] == []
    assert server.post("/similarity", **PAIR)["method"]["name"] == "multiscale"
    assert server.post("/similarity", **PAIR, method="wl_oa", normalize=False)["similarity"] == 4


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_every_method_answers_as_the_library_does(server, method):
    batch = GraphBatch.from_graphs(GRAPHS)
    blank = make_method(method)
    answer = server.post("/similarity/matrix", graphs=GRAPHS, method=method)
    np.testing.assert_allclose(answer["matrix"], blank.fit(batch).gram(batch), atol=1e-9)
    assert answer.get("fitted_on_request", False) == blank.needs_fit(batch)

    pair = batch.take([0, 1])
    answer = server.post("/similarity", a=GRAPHS[0], b=GRAPHS[1], method=method)
    assert answer["similarity"] == pytest.approx(blank.fit(pair).gram(pair)[0, 1], abs=1e-9)
    assert ("distance" in answer) == blank.fit(pair).comparator.has_distance

    if blank.needs_fit(batch):
        refusal = server.post("/embed", graphs=GRAPHS, method=method, status=422)
        assert (refusal["code"], "PUT /models" in refusal["detail"]) == ("not_fitted", True)
    elif not blank.has_embedding:
        assert (
            server.post("/embed", graphs=GRAPHS, method=method, status=422)["code"]
            == "no_embedding"
        )
    else:
        first, second = (server.post("/embed", graphs=GRAPHS, method=method) for _ in range(2))
        assert second["cache"] == {"hits": len(GRAPHS), "misses": 0}
        assert second["embeddings"] == first["embeddings"]
        rows = [row["values"] if isinstance(row, dict) else row for row in first["embeddings"]]
        np.testing.assert_allclose(np.concatenate(rows), blank.embed(batch).values.ravel())


def test_hopeless_work_is_refused_with_a_cheaper_setting(server):
    star = {"edges": [[0, leaf] for leaf in range(1, 3001)]}
    path = {"edges": [[at, at + 1] for at in range(49_999)], "node_attributes": [*range(50_000)]}
    for graph, method, cure in (
        (star, {"name": "graphlet", "size": 5}, "sample"),
        (path, "wwl", "sliced_wwl"),
    ):
        refusal = server.post("/similarity", a=graph, b=graph, method=method, status=422)
        assert (refusal["code"], cure in refusal["detail"]) == ("too_expensive", True)


def test_a_matrix_against_others_in_base64(server):
    method = {"name": "wl", "metric": "containment"}
    whole = np.array(server.post("/similarity/matrix", graphs=GRAPHS, method=method)["matrix"])
    body = {"graphs": GRAPHS[:4], "others": GRAPHS[4:], "method": method, "encoding": "base64"}
    np.testing.assert_array_equal(
        unpack(server.post("/similarity/matrix", **body)["matrix"]), whole[:4, 4:]
    )


def test_embeddings_in_both_encodings_normalised_and_folded(server):
    plain = server.post("/embed", graphs=GRAPHS, normalize=True)
    packed = server.post("/embed", graphs=GRAPHS, normalize=True, encoding="base64")
    for row, other in zip(plain["embeddings"], packed["embeddings"], strict=True):
        assert row == {key: unpack(array).tolist() for key, array in other.items()}
        assert np.linalg.norm(row["values"]) == pytest.approx(1)
    folded = server.post("/embed", graphs=GRAPHS, normalize=True, dimensions=64)
    np.testing.assert_allclose(np.linalg.norm(folded["embeddings"], axis=1), np.ones(len(GRAPHS)))
    assert np.shape(folded["embeddings"]) == (len(GRAPHS), 64)
    assert (plain["comparator"], folded["comparator"]) == ("tanimoto", "dot")
    assert folded["feature_version"] != plain["feature_version"]


def test_no_graphs_give_empty_answers(server):
    assert server.post("/embed", graphs=[], normalize=True)["embeddings"] == []
    assert server.post("/similarity/matrix", graphs=[])["matrix"] == []
    assert server.post("/similarity/matrix", graphs=[PATH_ABA], others=[])["matrix"] == [[]]


def test_warnings_name_unread_data_and_empty_maps(server):
    weighted = PATH_ABA | {"edge_weights": [2, 3]}
    assert server.post("/similarity", a=weighted, b=PATH_ABA, method="wl")["warnings"] == [
        "wl did not read edge_weights"
    ]
    dot = {"edges": [], "num_nodes": 1}
    answer = server.post("/similarity", a=dot, b=dot, method="edge_histogram")
    assert (answer["similarity"], "reserved feature" in answer["warnings"][0]) == (1, True)


def test_node_link_graphs_with_fields(server):
    nodes = [{"id": name, "element": label} for name, label in zip("xyz", "aba", strict=True)]
    links = [{"source": "y", "target": "x"}, {"source": "y", "target": "z"}]
    body = {"a": {"nodes": nodes, "links": links}, "b": PATH_ABA}
    assert server.post("/similarity", **body, fields={"node_label": "element"})["similarity"] == 1
    assert "'element'" in server.post("/similarity", **body)["warnings"][0]


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (json.dumps(PAIR), {"content-type": "application/x-www-form-urlencoded"}),
        (json.dumps(PAIR, indent=2).replace("\n", "\r\n").encode("utf-8-sig"), {}),
        (json.dumps(PAIR).encode("utf-16"), {}),
        (gzip.compress(json.dumps(PAIR).encode(), mtime=0), {"content-encoding": "gzip"}),
    ],
    ids=["curl", "notepad", "powershell", "gzip"],
)
def test_bodies_as_people_send_them(server, content, headers):
    answer = server.call("POST", "/similarity", content=content, headers=headers)
    assert answer == server.post("/similarity", **PAIR)


B = '"b": {"edges": [[0, 1]]}'
A = '"a": {"edges": [[0, 1]]}'
REFUSALS = [
    ("", "malformed_body", "body"),
    ("[]", "malformed_body", "body"),
    (f"{{{A}, {B}", "malformed_body", "body"),
    (f"{{{A}}}", "invalid_parameter", "b"),
    (f'{{{A}, "b": null}}', "invalid_graph", "b"),
    (f'{{{A}, {B}, "methd": "wl"}}', "invalid_parameter", "methd"),
    (f'{{{A}, {B}, "method": "nope"}}', "invalid_parameter", "method"),
    (f'{{{A}, {B}, "method": 3}}', "invalid_parameter", "method"),
    (
        f'{{{A}, {B}, "method": {{"name": "wl", "iterations": -1}}}}',
        "invalid_parameter",
        "method.iterations",
    ),
    (
        f'{{{A}, {B}, "method": {{"name": "wl", "use": ["x"]}}}}',
        "invalid_parameter",
        "method.use[0]",
    ),
    (f'{{{A}, {B}, "method": "wl", "model": "m"}}', "invalid_parameter", "method"),
    (f'{{{A}, {B}, "fields": {{"node_label": 1}}}}', "invalid_parameter", "fields.node_label"),
    (
        f'{{"a": {{"edges": [[0, 1]], "edge_weights": [NaN]}}, {B}}}',
        "invalid_graph",
        "a.edge_weights[0]",
    ),
    (
        f'{{"a": {{"edges": [[0, 1]], "edge_weights": [1e999]}}, {B}}}',
        "invalid_graph",
        "a.edge_weights[0]",
    ),
    (f'{{"a": {{"edges": [], "node_labels": ["\\ud800"]}}, {B}}}', "malformed_body", "body"),
    (f'{{"a": {{"edges": [], "num_nodes": 2000000000}}, {B}}}', "too_expensive", "a.num_nodes"),
    (f'{{"a": {{"collection": "c"}}, {B}}}', "invalid_graph", "a"),
    (f'{{"a": {"[" * 100_000}{"]" * 100_000}, {B}}}', "too_large", "body"),
]


@pytest.mark.parametrize(("content", "code", "field"), REFUSALS, ids=range(len(REFUSALS)))
def test_refusals_are_problem_documents(server, content, code, field):
    response = server.http.post("/similarity", content=content)
    problem = response.json()
    assert (response.status_code, problem["code"], problem["field"]) == (422, code, field)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["detail"].startswith(f"{field}: ")


def test_unknown_routes_and_things_are_problem_documents(server):
    assert server.call("GET", "/similarity", status=405)["code"] == "method_not_allowed"
    assert server.call("GET", "/nothing", status=404)["code"] == "not_found"
    assert server.post("/similarity", **PAIR, model="nobody", status=404)["field"] == "model"


def test_the_service_describes_itself(server):
    methods = server.call("GET", "/methods")["methods"]
    assert [method["name"] for method in methods] == list(METHOD_NAMES)
    assert all(method["description"] and method["loops"] for method in methods)
    assert server.call("GET", "/info")["limits"]["max_graphs"] >= 10_000
    assert server.call("GET", "/healthz") == {"status": "ok"}
    assert "cdn" not in server.http.get("/docs").text
