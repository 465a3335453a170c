"""The pairwise base and the attribute scaler, through the simplest kernel that uses both."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from graphkin_kernels import GraphBatch, InvalidGraph
from graphkin_kernels.compare.pairwise import Pairwise
from graphkin_kernels.compare.vertex_kernel import vertex_kernel
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.scaling import VertexKernelMethod, standardising
from tests.graphs import random_graphs


@dataclass(frozen=True)
class NodePairs(Pairwise):
    weight: float = 1.0

    def prepare(self, batch):
        return [batch.take([row]) for row in range(len(batch))]

    def work(self, batch):
        return 300.0 * batch.node_counts[:, None]  # enough to be cut into chunks

    def score(self, left, right, rows, columns):
        return np.array([self.pair(left[a], right[b]) for a, b in zip(rows, columns, strict=True)])

    def pair(self, a, b):
        return self.weight * sum(
            vertex_kernel(a.node_labels, a.node_attributes, u, b.node_labels, b.node_attributes, v)
            for u, v in np.ndindex(len(a.node_labels), len(b.node_labels))
        )


class NodeSum(VertexKernelMethod):
    name: str = "node_sum"
    reads = ("node_labels", "node_attributes")
    representation = property(lambda self: GraphBatch)
    comparator = property(lambda self: NodePairs())

    def _cost(self, batch):
        return Cost(1e5 * batch.node_counts)

    def _represent(self, batch):
        return self.with_scaled_attributes(batch)


BATCH = GraphBatch.from_graphs(random_graphs(0, 9, attributes=3))


def test_every_route_gives_the_sum_over_node_pairs():
    nodes = rbf_kernel(StandardScaler().fit_transform(BATCH.node_attributes))
    nodes *= BATCH.node_labels[:, None] == BATCH.node_labels
    owners = np.repeat(np.eye(len(BATCH)), BATCH.node_counts, axis=0)
    raw = owners.T @ nodes @ owners
    normalized = raw / np.sqrt(np.outer(raw.diagonal(), raw.diagonal()))
    method = NodeSum().fit(BATCH)
    np.testing.assert_allclose(method.gram(BATCH, normalize=False), raw)
    np.testing.assert_allclose(method.gram(BATCH), normalized)
    np.testing.assert_allclose(method.gram(BATCH.take([4, 2]), BATCH), normalized[[4, 2]])
    assert method.gram(BATCH.take([])).shape == (0, 0)
    assert method.gram(BATCH, BATCH.take([])).shape == (9, 0)


def test_overflow_is_an_error():
    with pytest.raises(InvalidGraph, match="overflow"):
        NodePairs(1e308).matrix(BATCH, None, normalize=True)


def test_fitted_without_attributes_it_leaves_them_unread():
    plain = BATCH.restricted(["node_labels"])
    assert not NodeSum().needs_fit(plain)
    method = NodeSum().fit(plain)
    np.testing.assert_array_equal(method.gram(BATCH), method.gram(plain))
    assert method.warnings(BATCH) == ["node_sum did not read node_attributes"]


def test_constant_tiny_and_huge_columns_are_standardised():
    values = np.array([[0.1, 1e-200, 1e200], [0.1, 3e-200, 3e200]] * 3)
    shift, factor = standardising(values)
    np.testing.assert_allclose((values - shift) * factor, [[0, -1, -1], [0, 1, 1]] * 3)
