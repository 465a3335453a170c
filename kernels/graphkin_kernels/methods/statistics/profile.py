"""A graph as summary statistics of its nodes and edges: what tree models learn best from."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.node_measures import MEASURES, node_measures
from graphkin_kernels.algorithms.one_hot import alphabet_of, columns_of, symbols_of
from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.methods.base import Cost, EuclideanMethod, Handling
from graphkin_kernels.methods.parameters import Positive, State, expect
from graphkin_kernels.representations import DenseVectors

_QUANTILES = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
_MOMENTS = 3  # the mean, the standard deviation and the sum
_CUTS, _KNOTS, _SYMBOLS = 8, 33, 128
_PER_SERIES = len(_QUANTILES) + _MOMENTS + _CUTS
_SAMPLED_GRAPHS, _SAMPLED_ITEMS = 400, 2_000_000
_LARGEST = 1e100  # so that squares stay finite


class Profile(EuclideanMethod):
    """Statistics of a graph's size, labels, attributes, weights and classical node measures.

    The measures are degrees, clustering, core numbers and the like. Each statistic is then replaced
    by its rank among the training graphs, from 0 to 1, so that no unit or outlier matters.
    """

    name: Literal["profile"] = "profile"
    structure: bool = Field(True, description="Include the node measures")
    smooth: bool = Field(True, description="Give nearly equal values nearly equal ranks")
    balanced: bool = Field(
        True, description="Weigh each kind of data alike, however many statistics it has"
    )
    gamma: Positive = Field(4.0, description="Similarity is exp(-gamma * distance²)")

    added_parameters: ClassVar[Mapping[str, Any]] = {"smooth": False, "balanced": False}
    reads = ("node_labels", "edge_labels", "node_attributes", "edge_attributes", "edge_weights")
    handling = Handling(
        direction="ignored",
        loops="count as edges, and in no node measure",
        parallel_edges="each counts as an edge; node measures take them as one",
        negative_weights="summarised like any other number",
    )

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return True

    def _fit(self, batch: GraphBatch) -> State:
        widths = [batch.width("node_attributes"), batch.width("edge_attributes")]
        state: dict[str, Any] = {"widths": np.array([*widths, "edge_weights" in batch.carried])}
        items = len(batch.node_labels) + len(batch.edges)
        count = min(max(len(batch) * _SAMPLED_ITEMS // items, 64), _SAMPLED_GRAPHS, len(batch))
        by_size = np.lexsort((batch.edge_counts, batch.node_counts))
        sample = batch.take(by_size[(2 * np.arange(count) + 1) * len(batch) // (2 * count)])
        for kind in ("node_labels", "edge_labels"):
            labels = getattr(sample, kind)[: None if kind in batch.carried else 0]
            state[kind] = alphabet_of(symbols_of(labels, batch.label_parts).hashes, _SYMBOLS)
        if self.smooth:
            # Among two graphs a rank says only which is greater; among many it is fine enough.
            state["tolerance"] = np.array([2 / max(count, 2) ** 2])
        cost = self._holding(state)._cost(sample)
        self.require(cost.total_steps, cost.scratch * len(sample) ** 0.5)
        series = self._holding(state)._series(sample)
        state["node_cuts"], state["edge_cuts"] = (_cuts(values) for values in series)
        statistics = self._holding(state)._statistics(sample, *series)
        knots = np.quantile(statistics, np.linspace(0, 1, _KNOTS), axis=0, method="nearest")
        return state | {"knots": knots.T}

    def _check_state(self, state: State) -> None:
        expect(state, "widths", np.int64, 3)
        if state["widths"].min() < 0 or state["widths"][2] > 1:
            raise ValueError("widths are out of range")
        for kind in ("node_labels", "edge_labels"):
            expect(state, kind, np.uint64, None)
        if self.smooth:
            expect(state, "tolerance", np.float64, 1)
        fitted = self._holding(state)
        for kind, count in zip(("node_cuts", "edge_cuts"), fitted._series_counts, strict=True):
            expect(state, kind, np.float64, count, _CUTS)
        expect(state, "knots", np.float64, fitted._width, _KNOTS)

    def read_when_fitted(self) -> Sequence[Data]:
        if not self.state:
            return self.use
        sizes = [len(self.state["node_labels"]), len(self.state["edge_labels"])]
        found = dict(zip(self.reads, [*sizes, *self.state["widths"]], strict=True))
        return [kind for kind in self.use if found[kind]]

    @property
    def _series_counts(self) -> tuple[int, int]:
        on_nodes, on_edges, weighted = self.state["widths"].tolist()
        return on_nodes + self.structure * len(MEASURES), on_edges + weighted

    @property
    def _tolerance(self) -> float:
        """The relative difference within which two values count as partly equal."""
        return float(self.state["tolerance"][0]) if self.smooth else 0.0

    @cached_property
    def _ramps(self) -> tuple[Floats, Floats]:
        """Between each two knots a rank rises by one place: where that starts, and over how far."""
        lower, upper = self.state["knots"].T[:-1], self.state["knots"].T[1:]
        margins = np.maximum(self._tolerance * abs(lower + upper) - (upper - lower), 0) / 2
        starts, spans = lower - margins, upper - lower + 2 * margins
        return np.ascontiguousarray(starts), np.ascontiguousarray(spans)

    @cached_property
    def _divisors(self) -> Floats:
        """For each statistic, so that a squared distance is a mean over statistics or kinds."""
        if not self.balanced:
            return np.full(self._width, self._width**0.5)
        on_nodes, on_edges, weighted = self.state["widths"].tolist()
        labels = len(self.state["node_labels"]) + len(self.state["edge_labels"])
        series = [on_nodes, self.structure * len(MEASURES), on_edges, weighted]
        # The runs of `_statistics`. The sizes at its start are of a kind with the node measures.
        kinds = np.repeat([3, 1, 2, 3, 4, 5], [3, 2 * labels, *np.multiply(series, _PER_SERIES)])
        sizes = np.bincount(kinds)
        return np.asarray(np.sqrt(sizes[kinds] * np.count_nonzero(sizes)))

    @property
    def _width(self) -> int:
        symbols = len(self.state["node_labels"]) + len(self.state["edge_labels"])
        return 3 + 2 * symbols + sum(self._series_counts) * _PER_SERIES

    def _cost(self, batch: GraphBatch) -> Cost:
        on_nodes, on_edges = self._series_counts
        nodes, edges = batch.node_counts, batch.edge_counts
        numbers = on_nodes * nodes + on_edges * edges
        steps = 3000.0 + 30 * self._width + 15 * numbers + 30 * nodes
        if self.structure:
            steps += edges * (70 + np.minimum(nodes / 64, 4 * edges / nodes))
        return Cost(
            steps, 8.0 * self._width * len(batch), (24 * numbers + 120 * edges).max(initial=0)
        )

    def _represent(self, batch: GraphBatch) -> DenseVectors:
        ranks = _ranks(self._statistics(batch, *self._series(batch)), *self._ramps)
        return DenseVectors(ranks / self._divisors)

    def _series(self, batch: GraphBatch) -> tuple[Floats, Floats]:
        """The numbers on nodes and on edges: a row for each kind, sorted within each graph."""
        on_nodes, on_edges, weighted = self.state["widths"].tolist()
        node_rows = [batch.attributes("node_attributes", on_nodes).T]
        if self.structure:
            node_rows.append(node_measures(simple_graph(batch)))
        edge_rows = [batch.attributes("edge_attributes", on_edges).T]
        if weighted:
            edge_rows.append(batch.edge_weights[None])
        return _sorted(node_rows, batch.node_offsets), _sorted(edge_rows, batch.edge_offsets)

    def _statistics(self, batch: GraphBatch, on_nodes: Floats, on_edges: Floats) -> Floats:
        nodes, edges = batch.node_counts[:, None], batch.edge_counts[:, None]
        counts = [
            _count_symbols(batch, batch.node_labels, batch.node_offsets, self.state["node_labels"]),
            _count_symbols(batch, batch.edge_labels, batch.edge_offsets, self.state["edge_labels"]),
        ]
        summaries = [
            _summarise(on_nodes, batch.node_offsets, self.state["node_cuts"], self._tolerance),
            _summarise(on_edges, batch.edge_offsets, self.state["edge_cuts"], self._tolerance),
        ]
        shares = [count / nodes for count in counts]
        return np.hstack([nodes, edges, edges - nodes, *counts, *shares, *summaries])


def _sorted(rows: list[Floats], offsets: Ints) -> Floats:
    values = np.clip(np.vstack(rows), -_LARGEST, _LARGEST, order="C")
    for start, stop in pairwise(offsets.tolist() if len(values) else ()):
        values[:, start:stop].sort()
    return values


def _cuts(values: Floats) -> Floats:
    """For each row, the values that split all nodes, or edges, into equal groups."""
    if not values.size:
        return np.zeros((len(values), _CUTS))
    levels = (np.arange(_CUTS) + 0.5) / _CUTS
    return np.ascontiguousarray(np.quantile(values, levels, axis=1, method="nearest").T)


def _count_symbols(batch: GraphBatch, labels: Hashes, offsets: Ints, alphabet: Hashes) -> Ints:
    if not len(alphabet):
        return np.zeros((len(batch), 0), np.int64)
    owners, columns = columns_of(symbols_of(labels, batch.label_parts), alphabet, share=False)
    cells = (np.searchsorted(offsets, owners, side="right") - 1) * len(alphabet) + columns
    return np.bincount(cells, minlength=len(batch) * len(alphabet)).reshape(-1, len(alphabet))


@compiled
def _summarise(values: Floats, offsets: Ints, cuts: Floats, tolerance: float) -> Floats:
    """Per graph and row: quantiles, moments, and the share of values up to each cut.

    A value just past a cut counts in part, down to nothing at `tolerance` times the cut beyond it.
    """
    width = _PER_SERIES
    summaries = np.zeros((len(offsets) - 1, len(values) * width))
    for graph in range(len(summaries)):
        count = offsets[graph + 1] - offsets[graph]
        for row in range(len(values) if count else 0):
            run = values[row, offsets[graph] : offsets[graph + 1]]
            out = summaries[graph, row * width :]
            for at, quantile in enumerate(_QUANTILES):
                out[at] = run[int(quantile * (count - 1) + 0.5)]
            # Measured from the least, so that equal values have a spread of exactly 0.
            total, squares = 0.0, 0.0
            for value in run:
                total, squares = total + (value - run[0]), squares + (value - run[0]) ** 2
            moments = len(_QUANTILES)
            out[moments], out[moments + 1] = run[0] + total / count, run[0] * count + total
            out[moments + 2] = np.sqrt(max(squares / count - (total / count) ** 2, 0.0))
            passed = 0
            for cut in range(_CUTS):
                while passed < count and run[passed] <= cuts[row, cut]:
                    passed += 1
                margin, partly = tolerance * abs(cuts[row, cut]), 0.0
                for value in run[passed:]:
                    if value - cuts[row, cut] >= margin:
                        break
                    partly += 1 - (value - cuts[row, cut]) / margin
                out[moments + _MOMENTS + cut] = (passed + partly) / count
    return summaries


@compiled
def _ranks(statistics: Floats, starts: Floats, spans: Floats) -> Floats:
    """The mean of how far each value is up its column's ramps; half way at one with no span."""
    ranks = np.zeros_like(statistics)
    for graph in range(len(statistics)):
        values, places = statistics[graph], ranks[graph]
        for ramp in range(len(starts)):
            for column in range(len(values)):
                rise, span = values[column] - starts[ramp, column], spans[ramp, column]
                height = 0.5 if rise == span == 0 else rise / span
                places[column] += min(max(height, 0.0), 1.0)
    return ranks / len(starts)
