"""A fitted model: immutable, self-contained, and served by our own compiled code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Floats, all_finite
from graphkin_kernels.errors import GraphkinError, InvalidModel, InvalidParameter, TooExpensive
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.lazy import lazy
from graphkin_kernels.learn import storage
from graphkin_kernels.learn.blending import probabilities_of
from graphkin_kernels.learn.parts import Part, Represent, Scorer
from graphkin_kernels.learn.settings import Task
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import Representation
from graphkin_kernels.threads import map_threads

_CELLS_PER_CHUNK = 4_000_000  # of a matrix of new graphs against kept ones
_MOST_PER_CHUNK = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    method: Method
    """What embeds, compares and searches for this model: its weightiest method, fitted."""
    task: Task | None
    classes: tuple[Any, ...]
    report: dict[str, Any]
    carried: frozenset[Data]
    """The kinds of data that the training graphs had."""
    widths: Mapping[str, int]
    graphs: GraphBatch
    """The training graphs that the parts compare with."""
    parts: tuple[Part, ...] = ()
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    bias: Floats = field(default_factory=lambda: np.zeros(1))
    represent_graphs: Represent | None = None
    """Spares the short-lived model of one fold from representing `graphs` a second time."""

    def __repr__(self) -> str:
        return f"<Model for {self.task or 'embedding'} with {len(self.parts)} predictors>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    @lazy
    def version(self) -> str:
        """A digest of the whole content."""
        return storage.checksum_in(self.to_bytes())

    def to_bytes(self) -> bytes:
        return storage.write(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Check a saved model and make it ready to serve, which represents the graphs it keeps."""
        model = cls(**storage.read(data))
        vars(model)["version"] = storage.checksum_in(data)
        try:
            if model.parts:
                model._sums(_probe(model.widths))
        except TooExpensive:
            raise
        except (GraphkinError, ValueError, IndexError) as error:
            problem = f"its parts do not fit together ({error})"
            raise InvalidModel("model", problem, storage.CURE) from error
        return model

    def classify(self, batch: GraphBatch) -> tuple[list[Any], Floats]:
        """Each graph's likeliest class, and its probabilities in the order of `classes`."""
        self._require_task("classification")
        probabilities = probabilities_of(self._sums(batch))
        return [self.classes[at] for at in probabilities.argmax(axis=1).tolist()], probabilities

    def predict(self, batch: GraphBatch) -> Floats:
        self._require_task("regression")
        return self._sums(batch)[:, 0]

    def warnings(self, batch: GraphBatch) -> list[str]:
        """Name the data in these graphs that the model leaves unread, or expects and misses."""
        if not self.parts:
            return self.method.warnings(batch)
        unread, lacking = batch.carried - self._reads, self._reads - batch.carried
        if not len(batch.edges):
            lacking &= {"node_labels", "node_attributes"}
        return [f"the model did not read {kind}" for kind in sorted(unread)] + [
            f"the model learnt from {kind}, which these graphs lack" for kind in sorted(lacking)
        ]

    @lazy
    def _reads(self) -> frozenset[Data]:
        methods = [method for part in self.parts for method in part.methods]
        return self.carried.intersection(
            kind for method in methods for kind in method._read_when_fitted()
        )

    @lazy
    def _scorers(self) -> list[Scorer]:
        kept = self.represent_graphs or _representing(self.graphs)
        return [part.scorer(kept) for part in self.parts]

    def _require_task(self, task: Task) -> None:
        if self.task is None:
            problem = "it was fitted without a predictor"
            raise InvalidParameter("model", problem, "fit one on graphs that have targets")
        if self.task != task:
            cure = "use predict" if self.task == "regression" else "use classify"
            raise InvalidParameter("model", f"it was fitted for {self.task}", cure)

    def _sums(self, batch: GraphBatch) -> Floats:
        # Data that no training graph had would only turn known features into unknown ones.
        batch = batch.restricted(self.carried)
        batch.check_widths(self.widths, "the model's")
        sums = np.empty((len(batch), len(self.bias)))
        sums[:] = self.bias
        scorers = self._scorers
        size = min(_CELLS_PER_CHUNK // (len(self.graphs) + 1) + 1, _MOST_PER_CHUNK)

        def add_up(start: int) -> None:
            new = _representing(batch.take(slice(start, start + size)))
            for weight, scorer in zip(self.weights.tolist(), scorers, strict=True):
                sums[start : start + size] += weight * scorer(new)

        map_threads(add_up, range(0, len(batch), size))
        if not all_finite(sums):
            problem = "its scores for these graphs overflow"
            raise InvalidParameter("model", problem, "send graphs like those it was fitted on")
        return sums


def _probe(widths: Mapping[str, int]) -> GraphBatch:
    """A graph that any model with these widths of attributes can read."""
    counts = {"node_attributes": 2, "edge_attributes": 1}
    numbers = {kind: [[0.0] * widths[kind]] * counts[kind] for kind in counts if widths[kind]}
    return GraphBatch.from_graphs([{"edges": [[0, 1]], **numbers}])


def _representing(batch: GraphBatch) -> Represent:
    """Methods that differ only in their metric share one representation."""
    made: dict[str, Representation] = {}

    def represent(method: Method) -> Representation:
        if method.feature_version not in made:
            made[method.feature_version] = method.represent(batch)
        return made[method.feature_version]

    return represent
