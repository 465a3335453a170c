"""The interface of a method: how it is fitted, represents graphs and compares them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from operator import add
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from graphkin_kernels.arrays import Array, Floats, Hashes, Ints, all_finite
from graphkin_kernels.compare.base import Comparator, mirror_rows
from graphkin_kernels.compare.blocks import Table, tabulate
from graphkin_kernels.compare.dense import Euclidean
from graphkin_kernels.compare.folding import FOLDINGS, fold
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.errors import (
    InvalidGraph,
    InvalidParameter,
    NoEmbedding,
    NotFitted,
)
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, Data
from graphkin_kernels.graphs.digests import digest_runs
from graphkin_kernels.graphs.vocabulary import with_first_entries
from graphkin_kernels.methods import rarity
from graphkin_kernels.methods.cost import Cost, estimated
from graphkin_kernels.methods.parameters import Parameterised, Positive, State
from graphkin_kernels.representations import (
    Cacheable,
    DenseVectors,
    Embeddings,
    Representation,
    SparseMaps,
    empty_map_warnings,
)
from graphkin_kernels.runtime.budget import Account, checkpoint, remote_for, require
from graphkin_kernels.runtime.threads import map_threads, split_ranges
from graphkin_kernels.runtime.warnings import warn

__all__ = ["Cost", "CountMethod", "EuclideanMethod", "Handling", "Method", "NodeColours"]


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
    key_factors: Sequence[np.uint64] = ()
    """For each of `depths`, a feature's key over its colour, where they are not the same."""


class Method(Parameterised, ABC):
    """A way to compare graphs. Instances are immutable, so threads and caches can share them.

    A subclass declares its parameters as fields and fills in the hooks whose names start with an
    underscore. Hooks see only the data named by `use`: the rest is blanked out beforehand.
    """

    use: tuple[Data, ...] = Field(ALL_DATA, description="What to read; by default all that it can")

    reads: ClassVar[tuple[Data, ...]]
    """The kinds of data that it can read."""
    reads_node_ids: ClassVar[bool] = False
    """Whether it calls `batch.node_id_hashes()`, so that caches must tell ids apart."""
    reads_first_entries: ClassVar[bool] = False
    """Whether a node label that is a list has something in common with its first entry."""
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

    def _needs_fit(self, batch: GraphBatch) -> bool:
        """Whether these graphs can be represented only after `_fit`."""
        return False

    def _fit(self, batch: GraphBatch) -> State:
        """The arrays learnt from `batch`. Where that is costly, call `require` first."""
        raise NotImplementedError

    @abstractmethod
    def _cost(self, batch: GraphBatch) -> Cost:
        """What `_represent` would cost for each graph of `batch`."""

    @abstractmethod
    def _represent(self, batch: GraphBatch) -> Representation:
        """A row for each graph. It is called on several threads, with a chunk each."""

    def _plan(self, batch: GraphBatch, others: GraphBatch | None) -> Self:
        """Where there are several exact forms, the one that compares these graphs fastest."""
        return self

    @property
    @abstractmethod
    def representation(self) -> type[Representation]:
        """The class that `_represent` returns."""

    @property
    @abstractmethod
    def comparator(self) -> Comparator[Any]:
        """What scores one representation against another."""

    @property
    def positive_semidefinite(self) -> bool:
        """Whether its Gram matrices are, which the contract tests then check."""
        return self.comparator.symmetric

    @property
    def is_sampled(self) -> bool:
        """Whether random samples of nodes make the result depend on their numbering."""
        return False

    def is_exact(self, batch: GraphBatch) -> bool:
        """False where the scores of these graphs are estimates, from random samples or features."""
        return not self.is_sampled

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        """The colours of the batch's nodes. A method that counts colours is explained by them."""
        raise NotImplementedError

    @property
    def explainer(self) -> str | None:
        """As "module:function", what gives the `Findings` for a pair; None if nothing does."""
        counts_colours = type(self).node_colours is not Method.node_colours
        return "graphkin_kernels.explain.colours:by_colours" if counts_colours else None

    def blocks(self) -> list[Self]:
        """Methods with disjoint features whose unnormalised Gram matrices sum to this one's."""
        return [self]

    # What every method offers.

    def needs_fit(self, batch: GraphBatch) -> bool:
        """Whether `fit` must come before these graphs can be represented."""
        return not self.state and self._needs_fit(batch.restricted(self.use))

    def fit(self, batch: GraphBatch) -> Self:
        """A copy that holds what this method must learn from `batch`, which is often nothing."""
        batch, blank = batch.restricted(self.use), self._holding({})
        if not blank._needs_fit(batch):
            return blank
        _require_graphs(batch)
        with self._account(), np.errstate(all="ignore"):
            state = {key: np.array(array, order="C") for key, array in blank._fit(batch).items()}
        for array in state.values():
            self._check_finite(array)
        return self._holding(state)

    def cost(self, batch: GraphBatch) -> Cost:
        """The estimated cost of `represent(batch)`."""
        return self._estimate(self._prepared(batch))

    def _estimate(self, batch: GraphBatch) -> Cost:
        return estimated(self._cost, batch)

    def represent(self, batch: GraphBatch, cost: Cost | None = None) -> Representation:
        """A row for each graph, for `compare` or an index. Pass its `cost` if you have it."""
        batch = self._prepared(batch)
        cost = cost or self._estimate(batch)
        self.require(steps := cost.total_steps, cost.total_bytes)
        chunks = [slice(*rows) for rows in split_ranges(cost.steps, steps)]
        with self._account():
            if remote := remote_for(steps):
                parts = list(remote.map(self._represent_finite, list(map(batch.take, chunks))))
            elif len(chunks) == 1:
                checkpoint()
                return self._represent_finite(batch)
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
        """Raise unless `embed` can be called with these `dimensions`."""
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
        metric: Metric = getattr(self, "metric", "dot")
        if dimensions and isinstance(rows, SparseMaps):
            if normalize:
                rows = rows.normalized() if metric == "dot" else rows.filled()
            rows = fold(rows, metric, dimensions)
        elif normalize and metric != "dot":
            warn(f"maps of length 1 do not keep {metric} scores; for those, leave out `normalize`")
        return rows.normalized() if normalize else rows

    def embedding_version(self, dimensions: int | None = None) -> str:
        """Equal for two calls of `embed` only if their vectors can be compared."""
        folding = FOLDINGS[getattr(self, "metric", "dot")]
        return self.feature_version + (f"-{folding}-{dimensions}" if dimensions else "")

    def represent_and_warn(self, batch: GraphBatch, *, normalize: bool) -> Representation:
        """`represent`, giving as Python warnings all that a user should know of the result."""
        rows = self.represent(batch)
        warn(*self.warnings(batch), *empty_map_warnings(rows) if normalize else ())
        return rows

    def plan(self, batch: GraphBatch, others: GraphBatch | None = None) -> Self:
        """This method in its fastest form for comparing `batch` with `others`, or with itself."""
        if type(self)._plan is Method._plan:
            return self
        return self._plan(self._prepared(batch), None if others is None else self._prepared(others))

    def gram(
        self, batch: GraphBatch, others: GraphBatch | None = None, *, normalize: bool = True
    ) -> Floats:
        """Similarities, with a row per graph of `batch` and a column per graph of `others`.

        Without `others`, `batch` is compared with itself. `normalize` scales the scores so that a
        graph scores 1 against itself.
        """
        method, left, right = self._sides(batch, others, normalize)
        return method.compare(left, right, normalize=normalize)

    def distance_matrix(
        self, batch: GraphBatch, others: GraphBatch | None = None, *, normalize: bool = True
    ) -> Floats:
        """Like `gram`, but distances: the method's own, or else ones derived from its scores.

        Without `others` the matrix is exactly symmetric, with zeros on its diagonal.
        """
        method, left, right = self._sides(batch, others, normalize)
        return method.distances(left, right, normalize=normalize)

    def _sides(
        self, batch: GraphBatch, others: GraphBatch | None, normalize: bool
    ) -> tuple[Self, Representation, Representation | None]:
        if others is not None:
            batch.check_widths(others.widths, "the others")
        method = self.plan(batch, others)
        left = method.represent_and_warn(batch, normalize=normalize)
        right = None if others is None else method.represent_and_warn(others, normalize=normalize)
        return method, left, right

    def compare(
        self, left: Representation, right: Representation | None, *, normalize: bool = True
    ) -> Floats:
        """`gram` for rows from `represent`. With None as `right`, `left` faces itself."""
        return self._tabulate(partial(self.comparator.matrix, normalize=normalize), left, right)

    def score_pair(
        self, left: Representation, right: Representation, *, normalize: bool = True
    ) -> dict[str, Any]:
        """For one row on each side: `similarity`, and what the comparator adds, as `distance`."""
        comparator = self.comparator
        self.require(comparator.steps(left, right), comparator.scratch(left, right))
        with self._account():
            return comparator.score_pair(left, right, normalize=normalize)

    def digests(self, batch: GraphBatch) -> list[bytes]:
        """For each graph, a cache key that covers all that this method may read of it."""
        digests = batch.digests()
        if not self.reads_node_ids:
            return digests
        ids = digest_runs(batch.node_id_hashes(), batch.node_offsets)
        return list(map(add, digests, ids))

    def distances(
        self, left: Representation, right: Representation | None, *, normalize: bool = True
    ) -> Floats:
        """`distance_matrix` for rows from `represent`."""
        comparator = self.comparator
        derived = partial(comparator.derived_distances, normalize=normalize)
        table = comparator.distances if comparator.has_distance else derived
        matrix = self._tabulate(table, left, right)
        if right is None:  # SciPy's `squareform` forgives no rounding
            mirror_rows(matrix, 0, len(matrix))
            np.fill_diagonal(matrix, 0)
        return matrix

    def warnings(self, batch: GraphBatch) -> list[str]:
        """Messages that name the data in `batch` left unread, and say if scores are estimates."""
        unread = sorted(batch.carried.difference(self.read_when_fitted()), key=ALL_DATA.index)
        warnings = [f"{self.name} did not read {kind}" for kind in unread]
        if not self.is_exact(batch):
            warnings.append(f"the scores of {self.name} are estimates here, not exact values")
        return warnings

    def with_matched_labels(self, batch: GraphBatch) -> GraphBatch:
        """`batch` with node labels that are equal wherever this method finds them alike.

        These are the graphs to give an index, which warns of queries that share no label.
        """
        batch = batch.restricted(self.use)
        return with_first_entries(batch) if self.reads_first_entries else batch

    def read_when_fitted(self) -> Sequence[Data]:
        """The data that it reads: `use`, less any that its training graphs lacked."""
        return self.use

    def _prepared(self, batch: GraphBatch) -> GraphBatch:
        batch = batch.restricted(self.use)
        if self.needs_fit(batch):
            raise NotFitted("method", f"{self.name} needs fitting here", "call fit(batch) first")
        return batch

    def require(self, steps: float, memory: float = 0.0) -> None:
        """Raise `TooExpensive` if this many steps, or bytes of memory, are past the budget."""
        require(steps, memory, work=f"{self.name} on these graphs", cure=self.cheaper)

    def _account(self) -> Account:
        return Account(work=f"{self.name} on these graphs", cure=self.cheaper)

    def _tabulate(self, table: Table, left: Representation, right: Representation | None) -> Floats:
        comparator, cells = self.comparator, len(left) * len(left if right is None else right)
        steps = comparator.steps(left, right)
        self.require(steps, 8 * cells + comparator.scratch(left, right))
        with self._account():
            return tabulate(table, left, right, steps=steps, symmetric=comparator.symmetric)

    def _check_finite(self, values: Array) -> None:
        if not all_finite(values):
            raise InvalidGraph(
                "graphs",
                f"the numbers overflow in {self.name}",
                "scale huge attributes or weights down and tiny ones up, or use fewer iterations",
            )


def _require_graphs(batch: GraphBatch) -> None:
    if not len(batch):
        raise InvalidGraph("graphs", "there is nothing to fit on", "give at least one graph")


class CountMethod(Method):
    """A method whose representation is a sparse map of counts, under any of the four metrics.

    Weighting is laid over an unweighted copy, so a subclass's hooks never meet it or its state.
    """

    metric: Metric = "dot"
    weighting: Literal["none", "rarity"] = Field(
        "none", description="rarity: a feature weighs more, the fewer of the fitted graphs have it"
    )

    added_parameters: ClassVar[Mapping[str, Any]] = {"weighting": "none"}

    @property
    def representation(self) -> type[Representation]:
        return SparseMaps

    @property
    def comparator(self) -> Comparator[Any]:
        return Overlap(self.metric)

    def feature_weights(self, ids: Ints) -> Floats:
        """What the counts of these features are multiplied by."""
        return np.ones(len(ids)) if self.weighting == "none" else self.weight_table.weights(ids)

    @cached_property
    def weight_table(self) -> rarity.WeightTable:
        if rarity.STATE_KEYS[0] not in self.state:
            raise NotFitted("method", "rarity has to be learnt", "call fit(batch) first")
        return rarity.WeightTable(self.state)

    @cached_property
    def unweighted(self) -> Self:
        return self.changed(weighting="none")._holding(rarity.other_state(self.state))

    def needs_fit(self, batch: GraphBatch) -> bool:
        if self.weighting == "none":
            return super().needs_fit(batch)
        return rarity.STATE_KEYS[0] not in self.state or self.unweighted.needs_fit(batch)

    def fit(self, batch: GraphBatch) -> Self:
        if self.weighting == "none":
            return super().fit(batch)
        _require_graphs(batch)
        plain, sample = self.unweighted.fit(batch), rarity.sample_of(batch)
        cost = plain.cost(sample)
        self.require(cost.total_steps + rarity.STEPS_PER_BYTE * cost.held_bytes)
        with self._account():
            weights = rarity.learn_weights(sample, plain.represent)
        return plain.changed(weighting=self.weighting)._holding({**plain.state, **weights})

    def with_state(self, state: State) -> Self:
        if self.weighting == "none" or not state:
            return super().with_state(state)
        plain = self.unweighted.with_state(rarity.other_state(state))
        weights = {key: state[key] for key in state.keys() - plain.state.keys()}
        return self._holding({**plain.state, **self._checked(weights, rarity.check_weights)})

    def _estimate(self, batch: GraphBatch) -> Cost:
        if self.weighting == "none":
            return super()._estimate(batch)
        cost = self.unweighted._estimate(batch)
        weighing = rarity.STEPS_PER_BYTE * cost.held_bytes / max(cost.total_steps, 1)
        return cost._replace(steps=cost.steps * (1 + weighing))

    def _represent_finite(self, batch: GraphBatch) -> Representation:
        if self.weighting == "none":
            return super()._represent_finite(batch)
        maps = self.unweighted._represent_finite(batch)
        assert isinstance(maps, SparseMaps)
        return SparseMaps(maps.offsets, maps.ids, maps.values * self.feature_weights(maps.ids))


class EuclideanMethod(Method):
    """A method whose representation is a dense vector, compared by exp(-gamma * distance²)."""

    gamma: Positive

    @property
    def representation(self) -> type[Representation]:
        return DenseVectors

    @property
    def comparator(self) -> Comparator[Any]:
        return Euclidean(self.gamma)
