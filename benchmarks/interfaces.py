"""The five operations through each interface, all giving results that can be compared."""

import base64
import json
import re
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import grakel
import msgspec
import numpy as np

from benchmarks.suites.wl import as_neighbour_lists
from graphkin import Client
from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, fit_model
from graphkin_kernels.runtime.budget import STEPS_PER_SECOND
from graphkin_kernels.search import Index, Upserts
from tests.graphs import to_grakel

OPERATIONS = ("pair", "embed", "matrix", "search", "classify")
_PEERS = {
    "vertex_histogram": (grakel.VertexHistogram, as_neighbour_lists),
    "wl": (partial(grakel.WeisfeilerLehman, n_iter=3), as_neighbour_lists),
    "wl_oa": (partial(grakel.WeisfeilerLehmanOptimalAssignment, n_iter=3), to_grakel),
    "shortest_path": (grakel.ShortestPath, to_grakel),
}
_ONE_MARGIN = {"predictor": "svm", "tuning": {"C": [1]}, "inner_folds": 2}


class Library:
    """Starts from ready batches. A copy of one lacks the neighbour lists that a run has built."""

    def __init__(self, name, inputs):
        self.name = name
        self._graphs, self._known, self._queries = map(GraphBatch.from_graphs, inputs[1:])
        self._pair = [GraphBatch.from_graphs([graph]) for graph in inputs.pair]

    @cached_property
    def embedder(self):
        return fit_model(self._known, Fit(method=self.name, predictor="none"))

    @cached_property
    def classifier(self):
        return fit_model(self._known, Fit(method=self.name, **_ONE_MARGIN))

    @cached_property
    def _index(self):
        method, ids = self.embedder.method, list(map(str, range(len(self._known))))
        return Index(method.comparator).updated([Upserts.of(ids, method.represent(self._known))])

    def pair(self):
        return self.embedder.method.gram(*map(replace, self._pair))

    def embed(self):
        return self.embedder.method.embed(replace(self._graphs)).values

    def matrix(self):
        return self.embedder.method.gram(replace(self._graphs))

    def search(self):
        found = self._index.search(self.embedder.method.represent(replace(self._queries)))
        return [hit.similarity for hits in found.neighbours for hit in hits]

    def classify(self):
        return self.classifier.classify(replace(self._queries))[1]

    def estimate(self, operation):
        """The core-seconds that the method expects, where it says."""
        if operation not in ("embed", "matrix"):
            return np.nan
        method, graphs = self.embedder.method, self._graphs
        method = method.plan(graphs) if operation == "matrix" else method
        steps = method.cost(graphs).total_steps
        if operation == "matrix":
            steps += method.comparator.steps(method.represent(graphs), None)
        return steps / STEPS_PER_SECOND


def grakel_work(name, inputs, operation):
    """The same work in GraKeL from its own ready input, if it has a kernel that scores as ours."""
    graphs = {"pair": inputs.pair, "matrix": inputs.graphs}.get(operation)
    if name not in _PEERS or not graphs:
        return None
    if "edge_labels" in graphs[0] or graphs[0]["num_nodes"] >= 10_000:
        return None  # it would ignore those labels, and take minutes for such a graph
    kernel, convert = _PEERS[name]
    ready = list(map(convert, graphs))
    cell = (0, 1) if operation == "pair" else ...
    return lambda: kernel(normalize=True).fit_transform(ready)[cell]


class Http:
    """Starts from ready bytes, and ends with the answer's bytes."""

    def __init__(self, server, inputs):
        self._server, (a, b) = server, inputs.pair
        packed = {"model": "embedder", "graphs": inputs.graphs, "encoding": "base64"}
        requests = {
            "/similarity": {"model": "embedder", "a": a, "b": b},
            "/embed": packed,
            "/similarity/matrix": packed,
            "/search": {"model": "embedder", "collection": "known", "graphs": inputs.queries},
            "/classify": {"model": "classifier", "graphs": inputs.queries},
        }
        self.paths = dict(zip(OPERATIONS, requests, strict=True))
        self.bodies = dict(
            zip(OPERATIONS, map(msgspec.json.encode, requests.values()), strict=True)
        )

    def send(self, operation):
        path, body = self.paths[operation], self.bodies[operation]
        return self._server.http.post(path, content=body).raise_for_status().content

    def peak(self, work):
        """What the server's resident memory rises by, as Linux counts it."""
        folder = Path(f"/proc/{self._server.process.pid}")

        def highest():
            return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1])

        (folder / "clear_refs").write_text("5")  # resets that mark
        before = highest()
        work()
        return highest() - before

    @staticmethod
    def numbers(content):
        def unpacked(array):
            return np.frombuffer(base64.b64decode(array.get("values", array)["data"]))

        match json.loads(content):
            case {"similarity": similarity}:
                return similarity
            case {"embeddings": rows}:
                return np.concatenate(list(map(unpacked, rows)))
            case {"matrix": matrix}:
                return unpacked(matrix)
            case {"results": results}:
                return [hit["similarity"] for hits in results for hit in hits]
            case {"predictions": predictions}:
                return [list(each["probabilities"].values()) for each in predictions]


class Sdk:
    """Starts from dicts."""

    def __init__(self, server, inputs):
        self._client, self._inputs = Client(server.url), inputs

    def pair(self):
        return self._client.similarity(*self._inputs.pair, model="embedder")

    def embed(self):
        rows = self._client.embed(self._inputs.graphs, model="embedder")
        return rows if isinstance(rows, np.ndarray) else rows.data

    def matrix(self):
        return self._client.similarity_matrix(self._inputs.graphs, model="embedder")

    def search(self):
        found = self._client.search("known", self._inputs.queries, model="embedder")
        return [hit.similarity for hits in found for hit in hits]

    def classify(self):
        predictions = self._client.classify("classifier", self._inputs.queries)
        return [list(each.probabilities.values()) for each in predictions]
