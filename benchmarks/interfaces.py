"""The five operations through each interface, all giving results that can be compared."""

import base64
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cached_property, partial
from io import StringIO
from pathlib import Path

import grakel
import msgspec
import numpy as np
from typer.main import get_command

from benchmarks.suites.wl import as_neighbour_lists
from graphkin import Client
from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, fit_model
from graphkin_kernels.runtime.budget import STEPS_PER_SECOND
from graphkin_kernels.search import Index, Upserts
from graphkin_service.cli import app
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


class CommandLine:
    """Starts from files, and ends with printed JSON. It runs in this process, so that Python's own
    start, which the `routes` suite includes, does not hide the rest."""

    def __init__(self, server, inputs):
        def saved(name, graphs):
            path = server.folder / f"{name}.ndjson"
            path.write_bytes(msgspec.json.Encoder().encode_lines(graphs))
            return str(path)

        pair = saved("a", inputs.pair[:1]), saved("b", inputs.pair[1:])
        graphs, queries = saved("graphs", inputs.graphs), saved("queries", inputs.queries)
        commands = (
            ["similarity", *pair, "--model", "embedder"],
            ["embed", graphs, "--model", "embedder"],
            ["similarity", graphs, "--matrix", "--model", "embedder"],
            ["search", "known", queries, "--model", "embedder"],
            ["classify", "classifier", queries],
        )
        self._commands = dict(zip(OPERATIONS, commands, strict=True))
        self._options, self._program = ["--json", "--url", server.url], get_command(app)

    def run(self, operation):
        with redirect_stdout(StringIO()) as printed, redirect_stderr(StringIO()) as notes:
            arguments = self._commands[operation] + self._options
            assert not self._program(arguments, standalone_mode=False), notes.getvalue()
        return printed.getvalue()

    @staticmethod
    def numbers(text):
        match json.loads(text):
            case {"matrix": matrix}:
                return matrix
            case [{"similarity": _}, *_] as records:
                return [record["similarity"] for record in records]
            case [{"probabilities": _}, *_] as records:
                return [list(record["probabilities"].values()) for record in records]
            case records:
                return [
                    x for record in records for x in record.get("embedding") or record["values"]
                ]
