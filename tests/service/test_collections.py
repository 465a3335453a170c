"""Collections over HTTP."""

import gzip
import json
from urllib.parse import quote

import pytest

from tests.graphs import PATH_ABA, TRIANGLE_ABA


def test_graphs_come_back_as_sent_whatever_their_ids(server, name):
    ids = ["a/b/", "...", "50% ?#", "é\n", "\x00", 7, 2.5, 10**30, ""]
    graphs = [PATH_ABA | {"id": each, "target": 1.0, "metadata": {"k": [None]}} for each in ids]
    assert server.upsert(name, graphs)["ids"] == ids
    for graph in graphs:
        path = f"/collections/{name}/graphs/" + quote(str(graph["id"]), safe="").replace(".", "%2E")
        assert server.call("GET", path) == graph
        server.call("DELETE", path, status=204)
        server.call("DELETE", path, status=404)
    assert server.call("GET", f"/collections/{name}")["count"] == 0


def test_an_upsert_replaces_by_id_and_references_see_it(server, name):
    reference = {"collection": name, "id": "1"}
    first = server.upsert(name, [PATH_ABA | {"id": 1}])
    assert server.post("/similarity", a=reference, b=PATH_ABA)["similarity"] == 1
    second = server.upsert(name, [TRIANGLE_ABA | {"id": 1.0}])
    assert server.post("/similarity", a=reference, b=TRIANGLE_ABA)["similarity"] == 1
    described = server.call("GET", f"/collections/{name}")
    assert described["count"] == 1
    assert described["revision"] == second["revision"] > first["revision"]
    assert (
        server.post("/embed", graphs=[reference | {"id": 2}], status=404)["field"] == "graphs[0].id"
    )


def test_without_replace_a_taken_id_refuses_the_whole_request(server, name):
    for _ in range(2):
        server.upsert(name, [PATH_ABA | {"id": 1}], replace=False)
    graphs = [PATH_ABA | {"id": 2}, TRIANGLE_ABA | {"id": 1.0}]
    refusal = server.upsert(name, graphs, replace=False, status=422)
    assert (refusal["code"], refusal["field"]) == ("id_taken", "graphs[1].id")
    assert server.call("GET", f"/collections/{name}/graphs")["graphs"] == [PATH_ABA | {"id": 1}]


def test_ids_from_content_never_lose_a_graph(server, name):
    graphs = [PATH_ABA, PATH_ABA | {"target": 1}, PATH_ABA | {"metadata": {"a": 1}}, PATH_ABA]
    answer = server.upsert(name, graphs)
    assert (answer["upserted"], len(set(answer["ids"])), len(answer["warnings"])) == (3, 3, 1)
    assert server.upsert(name, [PATH_ABA | {"edges": [[2, 1], [0, 1]]}])["ids"] == answer["ids"][:1]
    assert server.call("GET", f"/collections/{name}")["count"] == 3


def test_an_upsert_counts_what_it_replaced_and_names_repeats_without_ids(server, name):
    def told(*graphs, **options):
        answer = server.upsert(name, graphs, **options)
        return answer["replaced"], answer["unchanged"], [w[:46] for w in answer["warnings"]]

    repeat = ["1 graphs without ids equal ones already stored"]
    assert told(PATH_ABA, PATH_ABA | {"id": 1}, PATH_ABA | {"id": 2}) == (0, 0, [])
    assert told(PATH_ABA | {"id": 1}, TRIANGLE_ABA | {"id": 2}, TRIANGLE_ABA) == (1, 1, [])
    assert told(PATH_ABA, PATH_ABA | {"target": 1}) == (0, 1, repeat)
    assert told(PATH_ABA | {"edges": [[2, 1], [0, 1]]}, replace=False) == (0, 1, repeat)
    (derived,) = server.upsert(name, [PATH_ABA])["ids"]
    assert told(PATH_ABA | {"id": derived, "target": "edited"}) == (1, 0, [])
    assert told(PATH_ABA) == (1, 0, [])


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (PATH_ABA | {"id": 1.0}, "graphs[1].id"),
        (PATH_ABA | {"id": "x" * 3000}, "graphs[1].id"),
        ({"edges": [[0, 5]], "num_nodes": 2}, "graphs[1].edges[0]"),
        (PATH_ABA | {"metadata": {"a": json.loads("[" * 40 + "]" * 40)}}, "graphs[1].metadata"),
        (PATH_ABA | {"metadata": {"a": [float("nan")]}}, "graphs[1].metadata"),
        (PATH_ABA | {"node_attributes": [[1, 2]] * 3}, "graphs[*].node_attributes"),
    ],
)
def test_an_upsert_is_all_or_nothing(server, name, bad, field):
    server.upsert(name, [PATH_ABA | {"id": "old", "node_attributes": [1, 2, 3]}])
    content = json.dumps({"graphs": [PATH_ABA | {"id": "1"}, bad]})
    path = f"/collections/{name}/graphs"
    assert server.call("PUT", path, content=content, status=422)["field"] == field
    assert [graph["id"] for graph in server.call("GET", path)["graphs"]] == ["old"]


def test_node_link_graphs_are_stored_compact_with_their_node_ids(server, name):
    graph = {
        "graph": {"id": "g", "target": "t"},
        "nodes": [{"id": "x", "kind": "a"}, {"id": "y", "kind": "b"}],
        "links": [{"source": "y", "target": "x"}],
    }
    server.upsert(name, [graph], fields={"node_label": "kind"})
    assert server.call("GET", f"/collections/{name}/graphs/g") == {
        "id": "g",
        "target": "t",
        "num_nodes": 2,
        "node_ids": ["x", "y"],
        "node_labels": ["a", "b"],
        "edges": [[1, 0]],
    }


def test_gzipped_ndjson(server, name):
    lines = [json.dumps(PATH_ABA | {"id": 0}), "", '{"id": 1, "nodes": [{"kind": "a"}]}', ""]
    headers = {"content-type": "application/x-ndjson", "content-encoding": "gzip"}
    path = f"/collections/{name}/graphs"

    def put(lines, **options):
        content = gzip.compress("\r\n".join(lines).encode("utf-8-sig"))
        return server.call("PUT", path, content=content, headers=headers, **options)

    assert put(lines, params={"fields": '{"node_label": "kind"}'})["ids"] == [0, 1]
    assert server.call("GET", f"{path}/1")["node_labels"] == ["a"]
    assert put([*lines, "{broken"], status=422)["field"] == "graphs[2]"


def test_listings_go_through_everything_once(server, name):
    server.upsert(name, [PATH_ABA | {"id": number} for number in range(25)])
    for number in range(5, 15):
        server.call("DELETE", f"/collections/{name}/graphs/{number}")
    server.upsert(f"{name}.other", [])

    def pages(path, key):
        cursor = ""
        while cursor is not None:
            page = server.call("GET", path, params={"cursor": cursor, "limit": 5})
            yield page[key]
            cursor = page["next_cursor"]

    ids = [
        [graph["id"] for graph in page] for page in pages(f"/collections/{name}/graphs", "graphs")
    ]
    assert ids == [list(range(start, start + 5)) for start in (0, 15, 20)]
    names = [each["name"] for page in pages("/collections", "collections") for each in page]
    assert names == sorted({*names, name, f"{name}.other"})
    assert server.call("GET", "/collections?limit=0", status=422)["field"] == "limit"


def test_a_cursor_outlives_writes_but_not_its_collection(server, name):
    path, graphs = f"/collections/{name}/graphs", [PATH_ABA | {"id": n} for n in range(3)]
    server.upsert(name, graphs)
    cursor = server.call("GET", path, params={"limit": 1})["next_cursor"]
    server.call("DELETE", f"{path}/1")
    assert server.call("GET", path, params={"cursor": cursor})["graphs"] == graphs[2:]
    server.call("DELETE", f"/collections/{name}")
    server.upsert(name, graphs)
    for stale in (cursor, "1", "1-2-é"):
        assert server.call("GET", path, params={"cursor": stale}, status=422)["field"] == "cursor"


def test_deleting_a_collection(server, name):
    server.upsert(name, [PATH_ABA | {"id": 1}])
    server.call("DELETE", f"/collections/{name}", status=204)
    server.call("GET", f"/collections/{name}", status=404)
    server.upsert(name, [PATH_ABA | {"id": 2}])
    server.call("GET", f"/collections/{name}/graphs/1", status=404)
    assert server.upsert("no spaces", [], status=422)["field"] == "name"


@pytest.mark.parametrize("nodes", [3, 30_000])
def test_a_graph_is_stored_as_the_same_bytes_however_it_was_written(server, name, nodes):
    edges, path = [[node, node // 2] for node in range(nodes)], f"/collections/{name}/graphs"
    graph = {"edges": edges, "id": "a b"}
    floats = graph | {"edges": [list(map(float, edge)) for edge in edges]}
    tight = {"separators": (",", ":")}
    for sent, layout in ((graph, tight), (graph, {}), (graph, {"indent": "\t"}), (floats, {})):
        content = json.dumps({"graphs": [sent], "replace": False}, **layout)
        server.call("PUT", path, content=content.replace("\n", "\r\n"))
        assert server.http.get(f"{path}/a b").text == json.dumps(graph, **tight)
