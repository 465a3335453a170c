"""Each route's call through each interface. All of a route's calls give the same list."""

import json
import time
from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import msgspec

from graphkin import Client, read_graphs
from graphkin_kernels import GraphBatch, make_method, search
from graphkin_kernels.explain import explain
from graphkin_kernels.learn import Evaluation, Fit, evaluate, fit_model

_FILTER, _FILTER_OPTION = {"size": {"gte": 30}}, "--filter=size>=30"
_TRAINING_GRAPHS = 200
_lines = msgspec.json.Encoder().encode_lines


class Calls(NamedTuple):
    library: Callable | None
    http: Callable
    sdk: Callable
    command: list[str] | None = None
    printed: Callable | None = None
    """Finds the list in the JSON that the command prints."""
    prints_lines: bool = False
    """The command has no `--json`, and `printed` is given the JSON of each line."""
    prepare: Callable = lambda: None


def each(key, within=None):
    return lambda items: [item[key] for item in (items[within] if within else items)]


class Routes:
    """The server holds `graphs` as the collection c. The library starts from ready indexes."""

    NAMES = (
        *("convert", "load", "load_again", "search", "match", "edit_script", "count", "keys"),
        *("listing", "dump", "patch", "delete", "duplicates", "clusters", "diverse", "outliers"),
        *("fit", "evaluate", "classify", "contributions", "layout", "collection_map"),
    )
    OF_ONE_SIZE = ("edit_script", "fit", "evaluate", "contributions", "layout")
    """These do not depend on the collection."""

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

    def convert(self):
        """From a table of SMILES, or else from a table of edges."""
        path, edges = self._server.folder / "table.csv", each("edges")
        if "smiles" in self._graphs[0]["metadata"]:
            rows = ["smiles", *(graph["metadata"]["smiles"] for graph in self._graphs)]
        else:
            pairs = ((graph["id"], *edge) for graph in self._graphs for edge in graph["edges"])
            rows = ["graph_id,source,target", *(f"{name},{a},{b}" for name, a, b in pairs)]
        path.write_text("\n".join(rows))
        upload = {"content": path.read_bytes(), "params": {"filename": path.name}}
        return Calls(
            lambda: list(map(len, edges(read_graphs(path)))),
            lambda: list(
                map(len, edges(self._server.call("POST", "/convert", **upload)["graphs"]))
            ),
            lambda: list(map(len, edges(self._client.convert(path)))),
            ["convert", str(path)],
            lambda graphs: list(map(len, edges(graphs))),
            prints_lines=True,
        )

    def load(self):
        def empty():
            self._client.upsert("new", self._graphs[:1])
            self._client.delete_collection("new")

        return self._loading("new", "upserted")._replace(prepare=empty, printed=each("loaded"))

    def load_again(self):
        return self._loading("c", "unchanged")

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
            list,
            prints_lines=True,
        )

    def keys(self):
        return Calls(
            None,
            lambda: each("key")(self._pages("/collections/c/keys", "keys")),
            lambda: each("key")(self._client.keys("c")),
            ["keys", "c"],
            each("key"),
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

    def dump(self):
        """Each call's graphs are decoded, to compare their ids."""

        def sdk():
            self._client.dump("c", file := BytesIO())
            return each("id")(map(json.loads, file.getvalue().splitlines()))

        return Calls(
            None,
            lambda: each("id")(self._pages("/collections/c/graphs", "graphs")),
            sdk,
            ["dump", "c"],
            each("id"),
            prints_lines=True,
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

    def delete(self):
        """From a new collection, whose metadata has yet to be indexed."""
        path, query = "/collections/doomed/graphs", {"filter": json.dumps(_FILTER)}

        def refill():
            self._client.upsert("doomed", self._graphs[:1])
            self._client.delete_collection("doomed")
            self._client.upsert("doomed", self._graphs)

        def gone(_):
            return [len(self._graphs) - self._client.collection("doomed")["count"]]

        return Calls(
            None,
            lambda: [self._server.call("DELETE", path, params=query)["deleted"]],
            lambda: [self._client.delete_graphs("doomed", filter=_FILTER)],
            ["delete", "graphs", "doomed", _FILTER_OPTION, "--yes"],
            gone,
            prints_lines=True,
            prepare=refill,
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

    def evaluate(self):
        batch = GraphBatch.from_graphs(self._training)

        def scores(report):
            return report["scores"][report["scoring"]]["folds"]

        return Calls(
            lambda: scores(evaluate(batch, Evaluation())),
            lambda: scores(self._job("POST", "/evaluate", collection="training")["result"]),
            lambda: scores(self._client.evaluate("training")),
            ["evaluate", "--collection=training"],
            scores,
        )

    def classify(self):
        model = self._served_model()
        body, labels = {"model": "m", "graphs": self._graphs}, each("label", "predictions")
        return Calls(
            lambda: model.classify(self._batch)[0],
            lambda: labels(self._server.post("/classify", **body)),
            lambda: [found.label for found in self._client.classify("m", self._graphs)],
            ["classify", "m", self._file("graphs", self._graphs)],
            each("label"),
        )

    def contributions(self):
        model, queries = self._served_model(), self._queries
        body, values = {"model": "m", "graphs": queries, "explain": True}, each("contributions")
        batch = GraphBatch.from_graphs(queries)
        return Calls(
            lambda: values(model.assess(batch, explain=True)),
            lambda: values(self._server.post("/classify", **body)["predictions"]),
            lambda: [
                one.contributions for one in self._client.classify("m", queries, explain=True)
            ],
            ["classify", "m", self._file("queries", queries), "--explain"],
            values,
        )

    def layout(self):
        queries, nodes = self._queries, each("nodes")
        return Calls(
            None,
            lambda: nodes(self._server.post("/layout", graphs=queries)["drawings"]),
            lambda: nodes(self._client.layout(queries)),
        )

    def collection_map(self):
        return Calls(
            None,
            lambda: self._server.post("/map", collection="c")["points"],
            lambda: self._client.collection_map("c")["points"],
        )

    def _loading(self, name, counted):
        headers = {"content-type": "application/x-ndjson"}
        options = {"content": _lines(self._graphs), "headers": headers}
        return Calls(
            None,
            lambda: [self._server.call("PUT", f"/collections/{name}/graphs", **options)[counted]],
            lambda: [getattr(self._client.upsert(name, self._graphs), counted)],
            ["load", name, self._file("graphs", self._graphs)],
            each(counted),
        )

    def _served_model(self):
        model = fit_model(GraphBatch.from_graphs(self._training), Fit())
        self._server.call("PUT", "/models/m/import", content=model.to_bytes())
        return model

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
