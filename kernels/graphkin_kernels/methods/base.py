"""The interface of a method: frozen parameters, fitted state, a representation, a comparator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import xxhash
from pydantic import BaseModel, ConfigDict, Field, model_validator

from graphkin_kernels.arrays import Array, Floats, Hashes, all_finite
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.blocks import Table, tabulate
from graphkin_kernels.compare.dense import Euclidean
from graphkin_kernels.compare.folding import FOLDINGS, fold
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.errors import (
    InvalidGraph,
    InvalidModel,
    InvalidParameter,
    NoEmbedding,
    NotFitted,
)
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, Data
from graphkin_kernels.representations import (
    Cacheable,
    DenseVectors,
    Embeddings,
    Representation,
    SparseMaps,
    empty_map_warnings,
)
from graphkin_kernels.runtime.budget import Account, remote_for, require
from graphkin_kernels.runtime.threads import cut_ranges, map_threads, split_ranges
from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import warn

State = Mapping[str, Array]
Iterations = Annotated[int, Field(ge=0, le=100, strict=True, description="The depth")]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True, description="Fixes all random draws")]
Positive = Annotated[float, Field(gt=0, le=1e100)]

_ITEMS_PER_ESTIMATE = 30_000


class Cost(NamedTuple):
    """An estimate for each graph. Making it must take next to no time, whatever the graphs."""

    steps: Floats
    """About a nanosecond of one core each."""
    memory: Floats | float = 0.0
    """Bytes of the graph's representation, held for the whole batch at once."""
    scratch: float = 0.0
    """Bytes needed only while the most demanding graph is worked on."""

    @property
    def total_steps(self) -> float:
        return float(self.steps.sum())

    @property
    def held_bytes(self) -> float:
        return float(self.memory.sum() if isinstance(self.memory, np.ndarray) else self.memory)

    @property
    def total_bytes(self) -> float:
        return self.held_bytes + self.scratch


def estimated(estimate: Callable[[GraphBatch], Cost], batch: GraphBatch) -> Cost:
    """On threads, as some estimates search the graphs. The chunks are the same on any machine."""
    if len(batch.node_labels) + len(batch.edges) < 2 * _ITEMS_PER_ESTIMATE:
        return estimate(batch)
    ranges = cut_ranges(batch.node_counts + batch.edge_counts, _ITEMS_PER_ESTIMATE)
    costs = map_threads(lambda rows: estimate(batch.take(slice(*rows))), ranges)
    return Cost(
        np.concatenate([cost.steps for cost in costs]),
        sum(cost.held_bytes for cost in costs),
        max(cost.scratch for cost in costs),
    )


class Handling(NamedTuple):
    """What a method does with the awkward parts of a graph, in a phrase each."""

    direction: str
    loops: str
    parallel_edges: str
    negative_weights: str = "weights are not read"


class NodeColours(NamedTuple):
    """The colours that a method counts, node by node, from which its scores can be explained."""

    colours: Hashes
    """By node, map and depth. Within a map, nodes alike at one depth are alike at those before."""
    depths: Sequence[int]
    """Those that are counted; one listed twice makes two features of each colour."""
    weight: float = 1.0
    """What one node adds to a feature."""
    plain_maps: int = 1
    """How many of the first maps read labels alone; the rest read numbers too."""


class Method(BaseModel, ABC):
    """A way to compare graphs. Instances are immutable, so threads and caches can share them.

    A subclass declares its parameters as fields and fills in the hooks whose names start with an
    underscore. Hooks see only the data named by `use`: the rest is blanked out beforehand.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: str
    use: tuple[Data, ...] = Field(ALL_DATA, description="What to read; by default all that it can")

    added_parameters: ClassVar[Mapping[str, Any]] = {}
    """Each parameter gained since a release, with the JSON value that gives the earlier features.

    At that value it is no part of `feature_version`, and a stored model that lacks it is given it.
    So a method changes its features by gaining a parameter whose default is the new behaviour.
    """
    version: ClassVar[int] = 1
    """Part of `feature_version` and of model files."""
    reads: ClassVar[tuple[Data, ...]]
    handling: ClassVar[Handling]
    cheaper: ClassVar[str] = "send fewer or smaller graphs"
    """The cure for work past the budget."""

    @model_validator(mode="after")
    def _keep_readable(self) -> Self:
        vars(self)["use"] = tuple(k for k in ALL_DATA if k in self.use and k in self._readable())
        return self

    # What a method defines.

    def _readable(self) -> Sequence[Data]:
        """Override where the parameters narrow `reads`."""
        return self.reads

    def _unused_parameters(self) -> dict[str, str]:
        """The parameters that the others leave without effect, each with what would give it one."""
        return {}

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return False

    def _fit(self, batch: GraphBatch) -> State:
        """Called if `_needs_fit`. It passes its own cost to `_require` where that can be high."""
        raise NotImplementedError

    def _check_state(self, state: State) -> None:
        """Raise ValueError unless compiled code can safely use this loaded, non-empty state."""
        raise ValueError("this method has no state")

    @abstractmethod
    def _cost(self, batch: GraphBatch) -> Cost: ...

    @abstractmethod
    def _represent(self, batch: GraphBatch) -> Representation:
        """Called on several threads, with a chunk of the batch each."""

    def _plan(self, batch: GraphBatch, others: GraphBatch | None) -> Self:
        """Where there are several exact forms, the one that compares these graphs fastest."""
        return self

    @property
    @abstractmethod
    def representation(self) -> type[Representation]: ...

    @property
    @abstractmethod
    def comparator(self) -> Comparator[Any]: ...

    @property
    def positive_semidefinite(self) -> bool:
        return self.comparator.symmetric

    @property
    def is_sampled(self) -> bool:
        """Whether random samples of nodes make the result depend on their numbering."""
        return False

    def is_exact(self, batch: GraphBatch) -> bool:
        """False where the scores of these graphs are estimates, from random samples or features."""
        return not self.is_sampled

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        """Only for methods that count colours. `batch` is restricted to `use`."""
        raise NotImplementedError

    def blocks(self) -> list[Self]:
        """Methods with disjoint features whose unnormalised Gram matrices sum to this one's."""
        return [self]

    # What every method offers.

    @cached_property
    def state(self) -> State:
        """The arrays learnt by `fit`; empty without it."""
        return {}

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @cached_property
    def feature_version(self) -> str:
        """Equal for two methods only if their representations can be compared."""
        digest = xxhash.xxh3_128(repr((self.version, self._feature_parameters())).encode())
        for key, array in sorted(self.state.items()):
            digest.update(repr((key, array.dtype.str, array.shape)).encode() + array.tobytes())
        return f"{self.name}-{self.version}-{digest.hexdigest()}"

    def _feature_parameters(self) -> list[tuple[str, Any]]:
        left_out = [*self.added_parameters.items(), ("metric", self.parameters.get("metric"))]
        return sorted(item for item in self.parameters.items() if item not in left_out)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Method) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[str, Any]:
        return self.feature_version, self.parameters.get("metric")

    def refuse_unused(self) -> Self:
        """For parameters that a user has just given. Defaults pass, since answers echo them."""
        for key, cure in self._unused_parameters().items():
            if getattr(self, key) != type(self).model_fields[key].default:
                problem = "it has no effect with these parameters"
                raise InvalidParameter(key, problem, f"leave it out, or {cure}")
        return self

    def changed(self, **parameters: Any) -> Self:
        """A copy with other parameters and the same state, which must still suit them."""
        copy = self.model_validate(self.parameters | parameters)
        vars(copy)["state"] = self.state
        return copy

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy with other parameters, which are checked. It stays fitted if its features stay."""
        given = self.model_dump(mode="json", exclude_unset=True) | dict(update or {})
        copy = validated(type(self), given, "method").refuse_unused()
        if copy._feature_parameters() == self._feature_parameters():
            vars(copy)["state"] = self.state
        return copy

    def with_state(self, state: State) -> Self:
        """A copy with state that was saved earlier, checked because it may come from anywhere."""
        state = {key: np.array(array, order="C") for key, array in state.items()}
        try:
            if not all(map(all_finite, state.values())):
                raise ValueError("it holds numbers that are not finite")
            if state:
                self._check_state(state)
        except (ValueError, KeyError, TypeError, IndexError) as error:
            problem = f"does not suit {self.name} ({error})"
            raise InvalidModel("state", problem, "fit or export the model again") from error
        return self._holding(state)

    def _holding(self, state: State) -> Self:
        copy = self.changed()
        vars(copy)["state"] = state
        return copy

    def needs_fit(self, batch: GraphBatch) -> bool:
        """Whether `fit` must come before these graphs can be represented."""
        return not self.state and self._needs_fit(batch.restricted(self.use))

    def fit(self, batch: GraphBatch) -> Self:
        """A new method holding whatever this one must learn from graphs; often nothing."""
        batch, blank = batch.restricted(self.use), self._holding({})
        if not blank._needs_fit(batch):
            return blank
        if not len(batch):
            raise InvalidGraph("graphs", "there is nothing to fit on", "give at least one graph")
        with self._account(), np.errstate(all="ignore"):
            state = {key: np.array(array, order="C") for key, array in blank._fit(batch).items()}
        for array in state.values():
            self._check_finite(array)
        return self._holding(state)

    def cost(self, batch: GraphBatch) -> Cost:
        """The estimated cost of `represent`."""
        return estimated(self._cost, self._prepared(batch))

    def represent(self, batch: GraphBatch, cost: Cost | None = None) -> Representation:
        """A caller who has already asked for the batch's `cost` may pass it on."""
        batch = self._prepared(batch)
        cost = cost or estimated(self._cost, batch)
        self._require(steps := cost.total_steps, cost.total_bytes)
        chunks = [slice(*rows) for rows in split_ranges(cost.steps, steps)]
        with self._account():
            if remote := remote_for(steps):
                parts = list(remote.map(self._represent_finite, list(map(batch.take, chunks))))
            else:
                parts = map_threads(lambda rows: self._represent_finite(batch.take(rows)), chunks)
        return self.representation.concatenate(parts)

    def _represent_finite(self, batch: GraphBatch) -> Representation:
        rows = self._represent(batch)
        if isinstance(rows, Cacheable):
            self._check_finite(rows.values)
        return rows

    @property
    def has_embedding(self) -> bool:
        return self.representation in (SparseMaps, DenseVectors)

    def require_embedding(self, dimensions: int | None = None) -> None:
        if not self.has_embedding:
            raise NoEmbedding(
                "method",
                f"{self.name} with these parameters compares graphs in pairs and has no embedding",
                "use its explicit or approximate form if it has one, or a method such as wl",
            )
        if dimensions is not None and self.representation is not SparseMaps:
            raise InvalidParameter("dimensions", f"{self.name} is dense already", "leave it out")
        if dimensions is not None and not 1 <= dimensions <= 2**20:
            raise InvalidParameter("dimensions", "not a valid value", f"use 1 to {2**20}")

    def embed(
        self, batch: GraphBatch, *, normalize: bool = False, dimensions: int | None = None
    ) -> Embeddings:
        """A vector for each graph: sparse for count maps, otherwise dense.

        `normalize` scales each to length 1. `dimensions` folds count maps into dense vectors of
        that length, whose dot products estimate the method's scores.
        """
        self.require_embedding(dimensions)
        rows = self.represent_and_warn(batch, normalize=normalize)
        assert isinstance(rows, Embeddings)
        return self.as_embeddings(rows, normalize=normalize, dimensions=dimensions)

    def as_embeddings(
        self, rows: Embeddings, *, normalize: bool, dimensions: int | None
    ) -> Embeddings:
        """`embed` for graphs that are already represented."""
        metric = self.parameters.get("metric", "dot")
        if dimensions and isinstance(rows, SparseMaps):
            if normalize:
                rows = rows.normalized() if metric == "dot" else rows.filled()
            rows = fold(rows, metric, dimensions)
        elif normalize and metric != "dot":
            warn(f"maps of length 1 do not keep {metric} scores; for those, leave out `normalize`")
        return rows.normalized() if normalize else rows

    def embedding_version(self, dimensions: int | None = None) -> str:
        """Equal for two calls of `embed` only if their vectors can be compared."""
        folding = FOLDINGS[self.parameters.get("metric", "dot")]
        return self.feature_version + (f"-{folding}-{dimensions}" if dimensions else "")

    def represent_and_warn(self, batch: GraphBatch, *, normalize: bool) -> Representation:
        """`represent`, giving as Python warnings all that a user should know of the result."""
        rows = self.represent(batch)
        warn(*self.warnings(batch), *empty_map_warnings(rows) if normalize else ())
        return rows

    def plan(self, batch: GraphBatch, others: GraphBatch | None = None) -> Self:
        """This method in the form that is fastest for comparing these graphs."""
        if type(self)._plan is Method._plan:
            return self
        return self._plan(self._prepared(batch), None if others is None else self._prepared(others))

    def gram(
        self, batch: GraphBatch, others: GraphBatch | None = None, *, normalize: bool = True
    ) -> Floats:
        """Similarities, with a row per graph of `batch` and a column per graph of `others`."""
        if others is not None:
            batch.check_widths(others.widths, "the others")
        method = self.plan(batch, others)
        left = method.represent_and_warn(batch, normalize=normalize)
        right = None if others is None else method.represent_and_warn(others, normalize=normalize)
        return method.compare(left, right, normalize=normalize)

    def compare(
        self, left: Representation, right: Representation | None, *, normalize: bool = True
    ) -> Floats:
        """`gram` for graphs that are already represented."""
        return self._tabulate(partial(self.comparator.matrix, normalize=normalize), left, right)

    def distances(self, left: Representation, right: Representation | None) -> Floats:
        """Only where the comparator `has_distance`."""
        return self._tabulate(self.comparator.distances, left, right)

    def warnings(self, batch: GraphBatch) -> list[str]:
        """Name the data in these graphs that the method leaves unread, and say if it estimates."""
        unread = sorted(batch.carried.difference(self._read_when_fitted()), key=ALL_DATA.index)
        warnings = [f"{self.name} did not read {kind}" for kind in unread]
        if not self.is_exact(batch):
            warnings.append(f"the scores of {self.name} are estimates here, not exact values")
        return warnings

    def _read_when_fitted(self) -> Sequence[Data]:
        """Override where the state narrows `use`, as when no training graph had attributes."""
        return self.use

    def _prepared(self, batch: GraphBatch) -> GraphBatch:
        batch = batch.restricted(self.use)
        if not self.state and self._needs_fit(batch):
            raise NotFitted("method", f"{self.name} needs fitting here", "call fit(batch) first")
        return batch

    def _require(self, steps: float, memory: float = 0.0) -> None:
        require(steps, memory, work=f"{self.name} on these graphs", cure=self.cheaper)

    def _account(self) -> Account:
        return Account(work=f"{self.name} on these graphs", cure=self.cheaper)

    def _tabulate(self, table: Table, left: Representation, right: Representation | None) -> Floats:
        comparator, cells = self.comparator, len(left) * len(left if right is None else right)
        steps = comparator.steps(left, right)
        self._require(steps, 8 * cells + comparator.scratch(left, right))
        with self._account():
            return tabulate(table, left, right, steps=steps, symmetric=comparator.symmetric)

    def _check_finite(self, values: Array) -> None:
        if not all_finite(values):
            raise InvalidGraph(
                "graphs",
                f"the numbers overflow in {self.name}",
                "scale huge attributes or weights down and tiny ones up, or use fewer iterations",
            )


class CountMethod(Method):
    """A method whose representation is a sparse map of counts, under any of the four metrics."""

    metric: Metric = "dot"

    @property
    def representation(self) -> type[Representation]:
        return SparseMaps

    @property
    def comparator(self) -> Comparator[Any]:
        return Overlap(self.metric)


class EuclideanMethod(Method):
    """A method whose representation is a dense vector, compared by exp(-gamma * distance²)."""

    gamma: Positive

    @property
    def representation(self) -> type[Representation]:
        return DenseVectors

    @property
    def comparator(self) -> Comparator[Any]:
        return Euclidean(self.gamma)


def expect(state: State, key: str, dtype: type[np.generic], *shape: int | None) -> tuple[int, ...]:
    """For `_check_state`: the shape of an array that must have this type and these known sizes."""
    array = state[key]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"{key} has the wrong type or shape")
    return array.shape
