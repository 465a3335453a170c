"""The nodes of a graph as points, by diffusion: what wegl and gap have in common.

Diffusing, pooling, standardising and PCA are all linear in the inputs X, so together they are
the sum over depths j of S^j X P_j, less an offset. Fitting finds the tables P_j. Embedding then
diffuses only the few columns that PCA keeps, however large the alphabet is.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.diffusion import (
    Sparse,
    channel_diffusion,
    hash_rows,
    input_rows,
    multiply,
)
from graphkin_kernels.algorithms.one_hot import alphabet_of, columns_of, symbols_of
from graphkin_kernels.arrays import Floats, Hashes, Ints, offsets_of, sizes_of
from graphkin_kernels.compare.transport import check_magnitude
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, Data
from graphkin_kernels.methods.base import Cost, EuclideanMethod, Handling
from graphkin_kernels.methods.parameters import Iterations, Positive, Seed, State, expect
from graphkin_kernels.methods.scaling import ScaledMethod, standardising
from graphkin_kernels.representations import PointSets
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.threads import abandonable

_NODE_SYMBOLS, _EDGE_SYMBOLS = 256, 32
_DEGREE_BINS = np.unique(np.rint(2 ** np.arange(0, 28, 0.25))).astype(np.int64)
"""Exact up to 8, then four to a doubling, so that hubs of about one size share a column."""

# Fitting diffuses graphs of about this many nodes in all, and keeps some of those nodes.
_SAMPLED_NODES, _SAMPLED_POINTS, _SAMPLED_CELLS = 32_768, 8_192, 20_000_000
_COLUMNS_AT_ONCE = 32
_BRIEF_CELLS = 250_000  # PCA takes a small part of a second on so many

Count = Annotated[int, Field(ge=1, le=100_000, strict=True)]


class NodePoints(ScaledMethod, EuclideanMethod):
    """A method that sums up the points of a graph's nodes as one vector."""

    iterations: Iterations = 3
    pooling: Literal["concat", "avg", "final"] = Field(
        "concat", description="Join the depths side by side, take their mean, or keep the last"
    )
    virtual_node: bool = Field(True, description="Add a node that is joined to all others")
    degrees: bool = Field(
        True, description="Read degrees as labels too; if false, only where nodes carry nothing"
    )
    standardize: bool = Field(
        False, description="Give every pooled column variance 1, which makes rare labels count more"
    )
    components: Count | None = Field(32, description="The most that PCA keeps; null for no PCA")
    gamma: Positive = Field(0.5, description="Similarity is exp(-gamma * distance²)")
    seed: Seed = 0

    reads = ALL_DATA
    handling = Handling(
        direction="a node takes from its successors",
        loops="add to a node's own weight, once",
        parallel_edges="their weights add up",
        negative_weights="keep their sign; degrees sum magnitudes",
    )

    @abstractmethod
    def _fit_summary(self, batch: GraphBatch, sample: Floats) -> State:
        """Whatever else is learnt, given a sample of the training graphs' points."""

    def points(self, batch: GraphBatch) -> PointSets:
        """A point for each node in order, then one for the virtual node."""
        batch = self._prepared(batch).restricted(self.read_when_fitted())
        with np.errstate(all="ignore"):
            inputs, diffusion = self._inputs(batch), self._diffusion(batch)
            *tables, deepest = self.state["projection"]
            values = multiply(inputs, deepest)
            for table in reversed(tables):
                values = multiply(diffusion, values)
                values += multiply(inputs, table)
            values -= self.state["offset"]
        check_magnitude(values)
        return PointSets(offsets_of(batch.node_counts + self.virtual_node), values)

    def _cost(self, batch: GraphBatch) -> Cost:
        width = len(self.state["offset"])
        return self._diffusing_cost(batch, width)._replace(memory=8.0 * width * len(batch))

    def _diffusing_cost(self, batch: GraphBatch, width: int) -> Cost:
        entries = (5.0 + self.attribute_width) * batch.node_counts + 2.0 * batch.edge_counts
        channels = self._channel_count
        steps = entries * ((self.iterations + 1) * (6 + 0.3 * width) + 10 + 2 * channels)
        sizes = 32.0 * width * batch.node_counts + (40 + 8 * channels) * entries
        return Cost(steps, scratch=sizes.max(initial=0))

    # Inputs and edge channels

    def read_when_fitted(self) -> Sequence[Data]:
        if not self.state:
            return self.use
        unread = {
            "node_labels": not self.state["node_alphabet"].size,
            "edge_labels": not self.state["edge_alphabet"].any(),
            "edge_attributes": not self.state["edge_width"][0],
        }
        return [kind for kind in super().read_when_fitted() if not unread.get(kind)]

    @property
    def _input_width(self) -> int:
        alphabets = self.state["node_alphabet"], self.state["degree_alphabet"]
        return sum(map(len, alphabets)) + self.attribute_width

    @property
    def _channel_count(self) -> int:
        return len(self.state["edge_alphabet"]) + int(self.state["edge_width"][0])

    def _inputs(self, batch: GraphBatch) -> Sparse:
        """X: one-hot labels, one-hot degrees and standardised attributes."""
        labels, degrees = self.state["node_alphabet"], self.state["degree_alphabet"]
        symbols = symbols_of(batch.node_labels, batch.label_parts)
        # A degree never seen goes with the next larger one, or the largest.
        by_degree = degrees[:-1].searchsorted(_degree_bins(batch) if len(degrees) else degrees)
        return input_rows(
            batch.node_offsets,
            *columns_of(symbols, labels, share=len(labels) == _NODE_SYMBOLS),
            len(labels) + by_degree,
            self.scaled_attributes(batch),
            len(labels) + len(degrees),
            int(self.virtual_node),
        )

    def _diffusion(self, batch: GraphBatch) -> Sparse:
        """S, over a channel for each edge label and each edge attribute, all times the weight."""
        alphabet, width = self.state["edge_alphabet"], int(self.state["edge_width"][0])
        channels = np.zeros((len(batch.edges), self._channel_count))
        if len(alphabet) == 1:
            channels[:, 0] = 1
        else:
            symbols = symbols_of(batch.edge_labels, batch.label_parts)
            channels[columns_of(symbols, alphabet, share=True)] = 1
        channels[:, len(alphabet) :] = batch.attributes("edge_attributes", width)
        channels *= batch.edge_weights[:, None]
        return channel_diffusion(batch, channels, virtual_node=self.virtual_node)

    # Fitting

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return True

    def _scaling(self, values: Floats) -> tuple[Floats, Floats]:
        return standardising(np.sort(values, axis=0))  # so that node order changes no bit

    def _fit(self, batch: GraphBatch) -> State:
        state = dict(super()._fit(batch)) if super()._needs_fit(batch) else {}
        edge_width = batch.width("edge_attributes")
        batch.attributes("edge_attributes", edge_width)
        sampled = self._sampled_graphs(batch)
        state |= self._alphabets(batch, sampled) | {"edge_width": np.array([edge_width])}
        reader = self._holding(state)
        pooled = reader._pooled_sample(sampled)
        check_magnitude(pooled)
        mean = pooled.mean(axis=0)
        pooled -= mean

        def reduced() -> tuple[Floats, Floats]:
            projection = self._projection(pooled, mean)
            return projection, pooled @ projection

        projection, sample = abandonable(reduced) if pooled.size > _BRIEF_CELLS else reduced()
        tables = projection.reshape(-1, reader._input_width, projection.shape[1])
        tables = np.einsum("pj,pfd->jfd", self._pooling_weights, tables)
        state |= {"projection": tables, "offset": mean @ projection}
        return state | dict(self._fit_summary(batch, sample))

    def _sampled_graphs(self, batch: GraphBatch) -> GraphBatch:
        if len(batch.node_labels) <= _SAMPLED_NODES:
            return batch
        order = np.random.default_rng(self.seed).permutation(len(batch))
        enough = np.searchsorted(np.cumsum(batch.node_counts[order]), _SAMPLED_NODES) + 1
        return batch.take(order[: max(enough, 16)])

    def _alphabets(self, batch: GraphBatch, sampled: GraphBatch) -> dict[str, Any]:
        def alphabet(labels: Hashes, limit: int) -> Hashes:
            return alphabet_of(symbols_of(labels, batch.label_parts).hashes, limit)

        none = np.zeros(0, np.uint64)
        labelled = "node_labels" in batch.carried
        by_degree = self.degrees or not (labelled or "node_attributes" in batch.carried)
        edge_labels = alphabet(sampled.edge_labels, _EDGE_SYMBOLS)
        return {
            "node_alphabet": alphabet(sampled.node_labels, _NODE_SYMBOLS) if labelled else none,
            "degree_alphabet": np.unique(_degree_bins(sampled)) if by_degree else none,
            "edge_alphabet": edge_labels if len(edge_labels) else np.zeros(1, np.uint64),
        }

    @property
    def _pooling_weights(self) -> Floats:
        """A row for each block of pooled columns, and a column for each depth."""
        depths = np.eye(self.iterations + 1)
        poolings = {"concat": depths, "avg": depths.mean(axis=0)[None], "final": depths[-1:]}
        return np.asarray(poolings[self.pooling])

    def _pooled_sample(self, batch: GraphBatch) -> Floats:
        """The pooled rows of some nodes, whose choice and order ignore their numbers."""
        from scipy.sparse import csr_array

        weights, width = self._pooling_weights, self._input_width
        pooled_width = len(weights) * width
        kept = min(_SAMPLED_POINTS, max(_SAMPLED_CELLS // pooled_width, 256))
        cells = min(kept, len(batch.node_labels) + len(batch)) * pooled_width
        components = min(self.components or pooled_width, pooled_width)
        cost = self._diffusing_cost(batch, _COLUMNS_AT_ONCE)
        self.require(
            cost.total_steps * -(-width // _COLUMNS_AT_ONCE) + cells * (20 + 2 * components),
            cost.scratch + 32 * cells + 16 * (self.iterations + 1) * width * components,
        )
        inputs, diffusion = self._inputs(batch), self._diffusion(batch)
        rows = self._sampled_rows(inputs, diffusion, kept)
        matrix = csr_array(inputs[::-1], shape=(len(inputs.starts) - 1, width))
        pooled = np.zeros((len(rows), len(weights), width))
        for start in range(0, width, _COLUMNS_AT_ONCE):
            block = slice(start, start + _COLUMNS_AT_ONCE)
            values = matrix[:, block].toarray()
            for depth, shares in enumerate(weights.T):
                values = multiply(diffusion, values) if depth else values
                for part in np.flatnonzero(shares):
                    pooled[:, part, block] += shares[part] * values[rows]
        return pooled.reshape(len(rows), -1)

    def _sampled_rows(self, inputs: Sparse, diffusion: Sparse, count: int) -> Ints:
        """Evenly spaced in the order of a hash of all that reaches a node."""
        keys = hash_rows(inputs, np.arange(self._input_width, dtype=np.uint64))
        for _ in range(self.iterations):
            checkpoint()
            keys += hash_rows(diffusion, keys)
        count = min(count, len(keys))
        return np.argsort(keys)[np.arange(count) * len(keys) // count]

    def _projection(self, centred: Floats, mean: Floats) -> Floats:
        """From pooled columns to points whose variances sum to 1."""
        spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
        varying = spreads > 1e-9 * np.maximum(np.abs(mean), 1e-3 * spreads.max())
        if not varying.any():
            return np.eye(len(mean), self.components or len(mean))
        if self.standardize:
            factors = varying / np.where(varying, spreads, 1)
        else:  # summed channels make the deeper blocks far larger: give each the same variance
            blocks = (spreads * varying).reshape(len(self._pooling_weights), -1)
            totals = np.linalg.norm(blocks, axis=1, keepdims=True)
            factors = varying / np.where(totals > 0, totals, 1).repeat(blocks.shape[1])
        if self.components is None:
            return np.diag(factors / np.linalg.norm(factors * spreads))
        axes, variances = _principal_axes(centred * factors, self.components, self.seed)
        return np.asarray(factors[:, None] * axes / np.sqrt(variances.sum()))

    def _check_state(self, state: State) -> None:
        if "attribute_shift" in state:
            super()._check_state(state)
        for key in ("node_alphabet", "degree_alphabet", "edge_alphabet"):
            expect(state, key, np.uint64, None)
        expect(state, "edge_width", np.int64, 1)
        if not state["edge_alphabet"].size or state["edge_width"][0] < 0:
            raise ValueError("it has no edge channels")
        (width,) = expect(state, "offset", np.float64, None)
        inputs = self._holding(state)._input_width
        expect(state, "projection", np.float64, self.iterations + 1, inputs, width)


def _degree_bins(batch: GraphBatch) -> Hashes:
    return _DEGREE_BINS.searchsorted(sizes_of(batch.outgoing.starts), "right").view(np.uint64)


def _principal_axes(centred: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
    """Up to `count` axes as columns, with their variances; none along which nothing varies."""
    from sklearn.decomposition import PCA

    pca = PCA(min(count, *centred.shape), copy=False, random_state=seed).fit(centred)
    kept = pca.explained_variance_ > 1e-12 * pca.explained_variance_[0]
    return pca.components_[kept].T, pca.explained_variance_[kept] * (1 - 1 / len(centred))
