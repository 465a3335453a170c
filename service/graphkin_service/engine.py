"""The engine: the parts that every use case works with, and the steps that they share."""

import threading
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from graphkin_kernels import GraphBatch, Method, NotFitted, limits, make_method
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs.batch import GraphReader
from graphkin_kernels.graphs.io.compact import CompactGraph, StoredGraph
from graphkin_kernels.graphs.io.node_link import Fields
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.learn import Model
from graphkin_kernels.runtime.budget import require
from graphkin_kernels.runtime.warnings import collected_warnings
from graphkin_service.api.schemas.common import MethodChoice, Provenance
from graphkin_service.errors import NotFound, TooLarge
from graphkin_service.indexing.indexes import Indexes
from graphkin_service.jobs.runner import JobRunner
from graphkin_service.quick_lane import leave_quick_lane
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from graphkin_service.storage.base import no_collection
from graphkin_service.storage.cache import open_cache

_MODELS_IN_MEMORY = 16
_STEPS_PER_BYTE, _STEPS_PER_NUMBER = 100, 100  # to fetch and decode, and to encode


class Chosen(NamedTuple):
    """The method that a request asked for, directly or through a model."""

    method: Method
    model: Model | None = None
    fitted_on_request: bool = False

    def provenance(self, warnings: list[str]) -> Provenance:
        warnings = list(dict.fromkeys([*warnings, *collected_warnings()]))
        answer: Provenance = {"method": self.method.parameters, "warnings": warnings}
        if self.model:
            answer["model_version"] = self.model.version
        if self.fitted_on_request:
            answer["fitted_on_request"] = True
        return answer

    def require_fitted(self, batch: GraphBatch) -> None:
        if self.model is None and self.method.needs_fit(batch):
            name = self.method.name
            raise NotFitted(
                "method",
                f"{name} must be fitted before its results can be compared across requests",
                f'PUT /models/my-model with {{"collection": "...", "method": "{name}", '
                '"predictor": "none"}, then send "model": "my-model" instead of `method`',
            )


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.cache = open_cache(settings)
        self.store = open_store(settings)
        self.jobs = JobRunner(self.store, settings)
        self.indexes = Indexes(self.store, settings)
        self._default = Chosen(make_method())
        self._models: LRUCache[str, Model] = LRUCache(_MODELS_IN_MEMORY)
        self._models_lock = threading.Lock()

    def close(self) -> None:
        self.jobs.close()
        self.indexes.close()
        self.cache.close()
        self.store.close()

    def choose(self, request: MethodChoice) -> Chosen:
        if request.model is not None:
            model = self.model(request.model)
            return Chosen(model.method, model)
        return Chosen(request.method) if request.method else self._default

    def model(self, name: str) -> Model:
        """The version that the store holds now, so that a refit anywhere is seen at once."""
        version = self.store.model_version(name)
        with self._models_lock:
            model = self._models.get(version or "")
        if model is None:
            leave_quick_lane()
            data = self.store.model_data(name)
            if data is None:
                raise no_model(name)
            # Loading represents the graphs that the model keeps, which its fit was allowed to do.
            with limits(seconds=self.settings.max_job_seconds):
                model = Model.from_bytes(data)
            with self._models_lock:
                self._models[model.version] = model
        return model

    def reader(self, fields: Fields) -> GraphReader:
        fetched = 0

        def fetch(reference: StoredGraph) -> CompactGraph:
            """A few bytes can name a large graph many times, so these count as a body would."""
            nonlocal fetched
            graph = self.stored_graph(reference.collection, reference.id)
            fetched += len(graph)
            if fetched > self.settings.max_body_bytes:
                problem = (
                    f"the stored graphs pass the limit of {self.settings.max_body_bytes} bytes"
                )
                raise TooLarge("id", problem, "name fewer in one request")
            require(_STEPS_PER_BYTE * fetched, 0, work="reading stored graphs", cure="name fewer")
            return msgspec.json.decode(graph, type=CompactGraph)

        return GraphReader(fields, fetch, self._check_graph_count)

    def read(self, graphs: Any, fields: Fields) -> tuple[GraphReader, GraphBatch]:
        """Decode a request's `graphs`."""
        reader = self.reader(fields)
        reader.extend(graphs, "graphs")
        return reader, reader.batch()

    def _check_graph_count(self, count: int) -> None:
        if count > self.settings.max_graphs:
            problem = f"there are more than the limit of {self.settings.max_graphs}"
            raise TooLarge("graphs", problem, "send them in several requests")

    def check_answer_size(self, numbers: int) -> None:
        limit = self.settings.max_answer_numbers
        if numbers > limit:
            problem = f"the answer would hold {numbers} numbers, past the limit of {limit}"
            raise TooLarge("graphs", problem, "send fewer graphs at a time")
        require(_STEPS_PER_NUMBER * numbers, 0, work="writing the answer", cure="send fewer graphs")

    def stored_graph(self, collection: str, graph_id: Any) -> bytes:
        (graph,) = self.store.graphs(collection, [canonical(graph_id)])
        if graph is None:
            raise self.no_graph(collection, graph_id)
        return graph

    def no_graph(self, collection: str, graph_id: Any) -> NotFound:
        if self.store.collection(collection) is None:
            return no_collection(collection)
        problem = f"{brief(collection)} has no graph with the id {brief(graph_id)}"
        return NotFound("id", problem, "see GET /collections/{name}/graphs")


def no_model(name: str) -> NotFound:
    cure = "fit it with PUT /models/{name} and wait for its job, or see GET /models"
    return NotFound("model", f"no model is called {brief(name)}", cure)
