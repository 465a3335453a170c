"""Whatever a request gives is used or refused, on every route."""

import json
import re

import pytest

from graphkin_service.api.app import create_app
from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.guards.calls import PAIR

DOCUMENT = create_app().openapi()
OPERATIONS = {
    f"{verb.upper()} {path}": operation
    for path, operations in DOCUMENT["paths"].items()
    for verb, operation in operations.items()
}
LINES = {"content-type": "application/x-ndjson"}


def example_body(route):
    content = OPERATIONS[route].get("requestBody", {}).get("content", {})
    if "application/json" not in content:
        return None
    kind = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
    return DOCUMENT["components"]["schemas"][kind]["examples"][0]


def query_names(route):
    """But for lists, which are given once for each item."""
    in_query = [each for each in OPERATIONS[route].get("parameters", ()) if each["in"] == "query"]
    return [each["name"] for each in in_query if each["schema"].get("type") != "array"]


def refusal(server, route, query="", **options):
    verb, path = re.sub(r"\{\w+\}", "absent", route).split()
    return server.call(verb, f"{path}?{query}", status=422, **options)


@pytest.mark.parametrize("route", OPERATIONS)
def test_an_unknown_query_parameter_is_refused(server, route):
    for unknown in ("colour", "name", "id", "engine", *(example_body(route) or ())):
        problem = refusal(server, route, f"{unknown}=1", body=example_body(route))
        assert (problem["code"], problem["field"]) == ("invalid_parameter", unknown)


@pytest.mark.parametrize("route", [r for r in OPERATIONS if query_names(r)])
def test_a_repeated_query_parameter_is_refused(server, route):
    for parameter in query_names(route):
        file = "&filename=a" * ("filename" in query_names(route) and parameter != "filename")
        problem = refusal(server, route, f"{parameter}=1&{parameter}=1{file}", headers=LINES)
        assert problem["detail"] == f"{parameter}: it is in the query twice; give it once"


@pytest.mark.parametrize("route", [r for r in OPERATIONS if "requestBody" not in OPERATIONS[r]])
def test_a_body_is_refused_where_none_is_taken(server, route):
    for content in (b'{"limit": 1}', iter([b'{"limit": 1}'])):
        assert refusal(server, route, content=content)["field"] == "body"


@pytest.mark.parametrize("route", [r for r in OPERATIONS if example_body(r)])
def test_an_unknown_or_repeated_key_is_refused(server, route):
    body = example_body(route)
    assert refusal(server, route, body=body | {"colour": 1})["field"] == "colour"
    key = next(iter(body))
    for padding in ("", " " * 100_000):
        twice = f"{json.dumps({key: body[key]})[:-1]},{padding}{json.dumps(body)[1:]}"
        assert f"'{key}' is there twice" in refusal(server, route, content=twice)["detail"]


def test_a_key_repeated_within_a_setting_is_refused(server):
    content = '{"collection": "c", "graphs": [], "filter": {"n": {"gte": 1}, "n": {"lte": 2}}}'
    problem = server.call("POST", "/search", content=content, status=422)
    assert problem["detail"] == "filter: the key 'n' is there twice; give it once"


def test_a_label_that_is_spelt_like_a_key_is_no_repeat(server):
    graph = {"edges": [[0, 1]], "node_labels": ["a", "b"], "metadata": {"a": 1, "b": 2}}
    assert server.post("/similarity", a=graph, b=graph)["similarity"] == 1


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/metrics", "/info"])
def test_an_empty_query_and_an_empty_body_give_nothing(server, path):
    for options in ({"content": iter([])}, {"headers": {"content-length": "0"}}):
        assert server.http.request("GET", f"{path}?", **options).status_code == 200


def test_a_link_to_the_page_may_carry_anything(server):
    assert server.http.get("/?utm_source=mail").status_code == 200


def test_a_delete_that_is_not_understood_deletes_nothing(server, name):
    server.upsert(name, [PATH_ABA | {"target": 1}, TRIANGLE_ABA | {"target": 2}])
    path, wanted = f"/collections/{name}", {"target": 1}
    server.call("DELETE", path, params={"filter": json.dumps(wanted)}, status=422)
    server.call("DELETE", path, {"filter": wanted}, status=422)
    problem = server.call("DELETE", f"{path}/", follow_redirects=True, status=404)
    assert "no route ends in a slash" in problem["detail"]
    assert server.call("GET", path)["count"] == 2


def test_lines_take_replace_and_fields_from_the_query(server, name):
    def put(element, status=None, **query):
        line = json.dumps({"id": 1, "nodes": [{"id": 0, "element": element}], "edges": []})
        query["fields"] = '{"node_label": "element"}'
        return server.call("PUT", path, content=line, headers=LINES, params=query, status=status)

    path = f"/collections/{name}/graphs"
    put("C", replace="false")
    assert put("N", 422, replace="false")["code"] == "id_taken"
    assert put("N", 422, replace="perhaps")["field"] == "replace"
    assert server.call("GET", f"{path}/1")["node_labels"] == ["C"]
    put("N", replace="true")
    assert server.call("GET", f"{path}/1")["node_labels"] == ["N"]


def test_an_upsert_without_lines_is_no_success(server, name):
    path = f"/collections/{name}"
    problem = server.call("PUT", f"{path}/graphs", content="\n", headers=LINES, status=422)
    assert problem["detail"] == "body: it is empty; send one graph a line"
    server.call("GET", path, status=404)


def test_a_key_in_the_query_is_sent_to_the_body(server):
    problem = server.call("POST", "/similarity?method=wl", PAIR, status=422)
    assert problem["detail"].endswith("send a JSON body, and put it there")
