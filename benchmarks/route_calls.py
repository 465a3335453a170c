"""Each route's call through each interface. All of a route's calls give the same list."""

import json
import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from graphkin import Client
from graphkin_kernels import GraphBatch, make_method, search
from graphkin_kernels.explain import explain
from graphkin_kernels.learn import Fit, fit_model

_FILTER, _FILTER_OPTION = {"size": {"gte": 30}}, "--filter=size>=30"
_TRAINING_GRAPHS = 200
_lines = msgspec.json.Encoder().encode_lines


class Calls(NamedTuple):
    library: Callable | None
    http: Callable
    sdk: Callable
    command: list[str]
    printed: Callable
    """Finds the list in the JSON that the command prints."""


def each(key, within=None):
    return lambda items: [item[key] for item in (items[within] if within else items)]


class Routes:
    """The server holds `graphs` as the collection c. The library starts from ready indexes."""

    NAMES = (
        *("load_again", "search", "match", "edit_script", "count", "listing", "patch"),
        *("duplicates", "clusters", "diverse", "outliers", "fit", "classify"),
    )

    def __init__(self, server, graphs, queries, pattern):
        self._server, self._client = server, Client(server.url)
        self._graphs, self._queries, self._pattern = graphs, queries, pattern
        self._ids, self._training = each("id")(graphs), graphs[:_TRAINING_GRAPHS]
        self._method, self._batch = make_method(), GraphBatch.from_graphs(graphs)
        rows, fields = self._method.represent(self._batch), each("metadata")(graphs)
        upserts = search.Upserts.of(self._ids, rows, fields)
        self._index = search.Index(self._method.comparator).updated([upserts])
        self._client.upsert("c", graphs)
        self._client.upsert("training", self._training)

    def load_again(self):
        headers = {"content-type": "application/x-ndjson"}
        options = {"content": _lines(self._graphs), "headers": headers}
        return Calls(
            None,
            lambda: [self._server.call("PUT", "/collections/c/graphs", **options)["unchanged"]],
            lambda: [self._client.upsert("c", self._graphs).unchanged],
            ["load", "c", self._file("graphs", self._graphs)],
            each("unchanged"),
        )

    def search(self):
        queries, batch = self._queries, GraphBatch.from_graphs(self._queries)

        def ids(results):
            return [hit["id"] if type(hit) is dict else hit.id for hits in results for hit in hits]

        return Calls(
            lambda: ids(self._index.search(self._method.represent(batch)).neighbours),
            lambda: ids(self._server.post("/search", collection="c", graphs=queries)["results"]),
            lambda: ids(self._client.search("c", queries)),
            ["search", "c", self._file("queries", queries)],
            each("id"),
        )

    def match(self):
        index, pattern = search.match_index(self._batch, ids=self._ids), self._pattern
        body = {"collection": "c", "pattern": pattern, "limit": 100}
        return Calls(
            lambda: [found.id for found in search.find_matches(index, pattern, limit=100).matches],
            lambda: each("id", "matches")(self._server.post("/match", **body)),
            lambda: each("id", "matches")(self._client.match("c", pattern, limit=100)),
            ["match", "c", self._file("pattern", [pattern]), "--limit=100"],
            each("id", "matches"),
        )

    def edit_script(self):
        (a, b), edits = self._queries[:2], each("description", "edits")
        return Calls(
            lambda: edits(explain(a, b, "edit_distance")),
            lambda: edits(self._server.post("/explain", a=a, b=b, method="edit_distance")),
            lambda: edits(self._client.explain(a, b, method="edit_distance")),
            ["diff", self._file("a", [a]), self._file("b", [b])],
            edits,
        )

    def count(self):
        query = {"limit": 0, "filter": json.dumps(_FILTER)}
        return Calls(
            lambda: [sum(int(rows.sum()) for rows in self._index.allowed(_FILTER))],
            lambda: [self._server.call("GET", "/collections/c/graphs", params=query)["count"]],
            lambda: [self._client.count("c", filter=_FILTER)],
            ["count", "c", _FILTER_OPTION],
            lambda count: [count],
        )

    def listing(self):
        path, where = "/collections/c/graphs", json.dumps(_FILTER)
        return Calls(
            None,
            lambda: each("id")(self._pages(path, "graphs", filter=where)),
            lambda: each("id")(self._client.graphs("c", filter=_FILTER)),
            ["list", "graphs", "c", _FILTER_OPTION],
            each("id"),
        )

    def patch(self):
        """After the first call it changes nothing, as when one is run again."""
        body = {"graphs": [{"id": name, "metadata": {"seen": True}} for name in self._ids]}
        return Calls(
            None,
            lambda: [self._server.call("PATCH", "/collections/c/graphs", body)["unchanged"]],
            lambda: [self._client.patch("c", body["graphs"])["unchanged"]],
            ["patch", "c", self._file("patches", body["graphs"])],
            each("unchanged"),
        )

    def duplicates(self):
        def http():
            job = self._job("POST", "/collections/c/duplicates", min_similarity=0.9)
            return [len(list(self._pages(f"/collections/c/duplicates/{job['id']}/pairs", "pairs")))]

        return Calls(
            lambda: [len(search.find_duplicates(self._index, 0.9).similarities)],
            http,
            lambda: [len(self._client.duplicates("c", 0.9)["pairs"])],
            ["duplicates", "c"],
            lambda found: [len(found["pairs"])],
        )

    def clusters(self):
        def http():
            job = self._job("POST", "/collections/c/clusters")
            path = f"/collections/c/clusters/{job['id']}/clusters"
            return each("size")(self._pages(path, "clusters"))

        return Calls(
            lambda: list(map(len, search.find_clusters(self._index, 0.5).groups())),
            http,
            lambda: each("size", "clusters")(self._client.clusters("c")),
            ["clusters", "c"],
            each("size", "clusters"),
        )

    def diverse(self):
        return self._ranking("diverse", search.pick_diverse, 100)

    def outliers(self):
        return self._ranking("outliers", search.find_outliers, 10)

    def fit(self):
        batch = GraphBatch.from_graphs(self._training)
        return Calls(
            lambda: list(fit_model(batch, Fit()).classes),
            lambda: self._job("PUT", "/models/m", collection="training")["result"]["classes"],
            lambda: self._client.fit("m", "training")["classes"],
            ["fit", "m", "--collection=training"],
            lambda model: model["classes"],
        )

    def classify(self):
        model = fit_model(GraphBatch.from_graphs(self._training), Fit())
        self._server.call("PUT", "/models/m/import", content=model.to_bytes())
        body, labels = {"model": "m", "graphs": self._graphs}, each("label", "predictions")
        return Calls(
            lambda: model.classify(self._batch)[0],
            lambda: labels(self._server.post("/classify", **body)),
            lambda: [found.label for found in self._client.classify("m", self._graphs)],
            ["classify", "m", self._file("graphs", self._graphs)],
            each("label"),
        )

    def _ranking(self, name, function, k):
        return Calls(
            lambda: function(self._index, k).ids,
            lambda: self._job("POST", f"/collections/c/{name}", k=k)["result"]["ids"],
            lambda: getattr(self._client, name)("c", k)["ids"],
            [name, "c", "-k", str(k)],
            lambda found: found["ids"],
        )

    def _file(self, name, items):
        (path := self._server.folder / f"{name}.ndjson").write_bytes(_lines(items))
        return str(path)

    def _job(self, verb, path, **body):
        state = self._server.call(verb, path, body)
        while state["status"] in ("queued", "running"):
            time.sleep(0.005)
            state = self._server.call("GET", f"/jobs/{state['id']}")
        assert state["status"] == "succeeded", state
        return state

    def _pages(self, path, key, **query):
        query |= {"limit": 1000}
        while query.get("cursor", "") is not None:
            page = self._server.call("GET", path, params=query)
            query["cursor"] = page["next_cursor"]
            yield from page[key]
