"""Listing, counting and the report of keys, through real servers on both stores."""

import json
import random
from collections import Counter
from contextlib import closing
from datetime import date

import pytest

from graphkin import Client, InvalidRequest, NotFound
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.cli.in_process import local_client
from graphkin_service.engine import Engine
from graphkin_service.services import collections, listing
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA
from tests.search.plain_filters import EVERY_KEY, holds, random_filter, random_record


def fields_of(graph):
    own = {"target": graph["target"]} if graph.get("target") is not None else {}
    return graph["metadata"] | own


def pages(client, name, limit, **options):
    cursor = ""
    while cursor is not None:
        yield (page := client.graph_page(name, cursor=cursor, limit=limit, **options))
        cursor = page["next_cursor"]


@pytest.fixture(params=["sqlite", "redis"])
def either(request, tmp_path):
    if request.param == "sqlite":
        opened = Client(request.getfixturevalue("server").url)
    else:
        opened = local_client(tmp_path, store_url=request.getfixturevalue("durable_redis").url)
    with opened as client:
        yield client


def test_filters_equal_their_plain_reading_under_random_writes(either, name):
    rng = random.Random(1)
    stored = {"every": PATH_ABA | {"id": "every", "metadata": EVERY_KEY}}
    either.upsert(name, list(stored.values()))

    def expected(where):
        return sorted(key for key, graph in stored.items() if holds(where, fields_of(graph)))

    for _ in range(8):
        written = {
            f"g{at}": PATH_ABA
            | {"id": f"g{at}", "target": rng.choice([None, 1, "a"]), "metadata": random_record(rng)}
            for at in rng.sample(range(80), rng.choice([10, 40]))
        }
        either.upsert(name, list(written.values()))
        stored |= written
        either.delete_graph(name, stored.pop(rng.choice(list(written)))["id"])
        patches = [
            {"id": key, "metadata": random_record(rng)}
            for key in rng.sample(sorted(stored.keys() - {"every"}), 2)
        ]
        either.patch(name, patches)
        for patch in patches:
            graph = stored[patch["id"]]
            removed = {key for key, value in patch["metadata"].items() if value is None}
            merged = (graph["metadata"] | patch["metadata"]).items()
            graph["metadata"] = {key: value for key, value in merged if key not in removed}
        gone = []
        while not 0 < len(gone) < len(stored) / 2 or "every" in gone:
            gone = expected(doomed := random_filter(rng))
        assert either.delete_graphs(name, filter=doomed) == len(gone)
        stored = {key: graph for key, graph in stored.items() if key not in gone}
        for _ in range(6):
            ids = expected(where := random_filter(rng))
            listed = list(pages(either, name, 25, filter=where))
            assert [graph["id"] for page in listed for graph in page["graphs"]] == ids, where
            assert {page["count"] for page in listed} == {len(ids)}
        assert either.count(name, filter=where) == len(ids)
        matches = either.match(name, {"edges": [[0, 1]]}, filter=where)["matches"]
        assert [match["id"] for match in matches] == ids
        counts = Counter(key for each in ids for key in fields_of(stored[each]) if "." not in key)
        reported = either.keys(name, filter=where)
        assert {key["key"]: key["count"] for key in reported if "." not in key["key"]} == counts


def test_keys_come_with_their_types_in_pages(server, name):
    first = {"day": "2024-03-01", "tags": ["a", "b", 1], "tool": {"name": "gcc"}, "x": None}
    graphs = [{"target": 1, "metadata": first}, {"metadata": {"day": "soon", "x": True}}]
    server.upsert(name, [PATH_ABA | graph for graph in graphs])
    page = server.call("GET", f"/collections/{name}/keys?limit=4")
    rest = server.call("GET", f"/collections/{name}/keys", params={"cursor": page["next_cursor"]})
    assert [tuple(key.values()) for key in page["keys"] + rest["keys"]] == [
        ("day", 2, {"text": 1, "date": 1}),
        ("tags", 1, {"text": 1, "number": 1, "list": 1}),
        ("target", 1, {"number": 1}),
        ("tool", 1, {"object": 1}),
        ("tool.name", 1, {"text": 1}),
        ("x", 2, {"boolean": 1, "null": 1}),
    ]
    with Client(server.url) as client:
        assert client.count(name) == 2
        assert client.count(name, filter={"day": {"gte": date(2024, 3, 1)}}) == 1


def test_what_cannot_be_listed_is_named(server, name):
    server.upsert(name, [PATH_ABA | {"target": 1}])
    for query, complaint in [
        ({"filter": "target=1"}, "write JSON"),
        ({"filter": ""}, "write JSON"),
        ({"filter": "null"}, "not an object"),
        ({"filter": '{"target": 1, "target": 2}'}, "twice"),
        ({"filter": '{"target": NaN}'}, "filter.target"),
        ({"filter": '{"traget": 1}'}, "did you mean 'target'"),
        ({"filter": "[" * 5000}, "filter"),
        ({"filter": json.dumps({"\ud800": 1})}, "filter"),
        ({"filter": '{"target": 1}', "cursor": "1-2-3"}, "cursor"),
    ]:
        for route in ("graphs", "keys"):
            problem = server.call("GET", f"/collections/{name}/{route}", params=query, status=422)
            assert complaint in problem["detail"], query
    with Client(server.url) as client:
        assert client.count(name, filter={"target": list(range(8000))}) == 1
        with pytest.raises(InvalidRequest, match="characters in a URL"):
            client.count(name, filter={"target": ["long name"] * 9000})
        with pytest.raises(NotFound):
            client.count(f"{name}-other", filter={"target": 1})


def test_a_graph_changed_after_it_was_selected_is_not_listed(tmp_path, monkeypatch):
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:

        def write(**targets):
            graphs = [PATH_ABA | {"id": key, "target": value} for key, value in targets.items()]
            collections.upsert(engine, "c", UpsertRequest(graphs=graphs))

        write(a=1, b=1)
        select = listing.select
        monkeypatch.setattr(listing, "select", lambda *a: (select(*a), write(a=2))[0])
        page = listing.matching_graphs(engine, "c", {"target": 1}, "", 10)
    assert [json.loads(bytes(graph))["id"] for graph in page["graphs"]] == ["b"]
