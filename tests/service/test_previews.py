"""Reading only the start of a file."""

import pytest

LINES = b'{"id": "a", "edges": [[0, 1]]}\n{"id": "b", "edges": [[0, 1]]}\n{"id": "c", "edges": 7}\n'


def test_a_limit_stops_before_a_later_fault(server):
    answer = server.call("POST", "/convert?filename=g.ndjson&limit=2", content=LINES)
    assert [graph["id"] for graph in answer["graphs"]] == ["a", "b"]
    server.call("POST", "/convert?filename=g.ndjson&limit=3", content=LINES, status=422)


@pytest.mark.parametrize(
    ("verb", "path", "limit"), [("POST", "/convert", 0), ("PUT", "/collections/cut/graphs", 1)]
)
def test_a_limit_of_nothing_or_on_an_upload_is_refused(server, verb, path, limit):
    query = f"?filename=g.ndjson&limit={limit}"
    assert server.call(verb, path + query, content=LINES, status=422)["field"] == "limit"
