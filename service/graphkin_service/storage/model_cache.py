"""The stored models that were used last, kept loaded."""

import threading

from cachetools import LRUCache

from graphkin_kernels import limits
from graphkin_kernels.errors import brief
from graphkin_kernels.learn import Model
from graphkin_service.errors import NotFound
from graphkin_service.storage.base import Store

_MODELS_IN_MEMORY = 16


class ModelCache:
    def __init__(self, store: Store, loading_seconds: float) -> None:
        self._store, self._loading_seconds = store, loading_seconds
        self._by_version: LRUCache[str, Model] = LRUCache(_MODELS_IN_MEMORY)
        self._lock = threading.Lock()

    def get(self, name: str) -> Model:
        """The model that the store holds under `name` now, so that any refit is seen at once."""
        version = self._store.model_version(name)
        with self._lock:
            model = self._by_version.get(version or "")
        if model is None:
            data = self._store.model_data(name)
            if data is None:
                raise no_model(name)
            # Loading represents the graphs that the model keeps, which its fit was allowed to do.
            with limits(seconds=self._loading_seconds):
                model = Model.from_bytes(data)
            with self._lock:
                self._by_version[model.version] = model
        return model


def no_model(name: str) -> NotFound:
    """The error for a model that is not stored."""
    cure = "fit it with PUT /models/{name} and wait for its job, or see GET /models"
    return NotFound("model", f"no model is called {brief(name)}", cure)
