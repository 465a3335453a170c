"""The unlabelled graphs of up to five nodes, and how the counts of the connected ones fix the rest.

A shape is a size and a code, in which nodes i < j are linked if bit j(j - 1)/2 + i is set. Of the
codes of a shape's numberings, the least names it.
"""

from collections import Counter
from functools import cache
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Ints


def _bit(first: int, second: int) -> int:
    low, high = sorted((first, second))
    return high * (high - 1) // 2 + low


@cache
def least_codes(size: int) -> Ints:
    """For each code, the one that names its shape."""
    pairs = sorted(combinations(range(size), 2), key=lambda pair: _bit(*pair))
    moved = [[_bit(new[i], new[j]) for i, j in pairs] for new in permutations(range(size))]
    bits = np.arange(1 << len(pairs))[:, None] >> np.arange(len(pairs)) & 1
    least: Ints = (bits @ (1 << np.array(moved, np.int64)).T).min(axis=1)
    return least


class Shape(NamedTuple):
    size: int
    code: int

    @staticmethod
    @cache
    def of(size: int, edges: tuple[tuple[int, int], ...]) -> "Shape":
        return Shape(size, int(least_codes(size)[sum(1 << _bit(*edge) for edge in edges)]))

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [pair for pair in combinations(range(self.size), 2) if self.code >> _bit(*pair) & 1]

    @property
    def first_component(self) -> tuple[int, ...]:
        reached = {0}
        for _, edge in product(range(self.size), self.edges):
            if reached.intersection(edge):
                reached.update(edge)
        return tuple(sorted(reached))

    @property
    def spanning_trees(self) -> int:
        """By Kirchhoff's theorem."""
        laplacian = np.zeros((self.size, self.size))
        for edge in self.edges:
            laplacian[np.ix_(edge, edge)] += [[1, -1], [-1, 1]]
        return round(float(np.linalg.det(laplacian[1:, 1:])))


@cache
def shapes(size: int, connected: bool) -> tuple[Shape, ...]:
    """Those with most edges first."""
    codes = sorted(set(least_codes(size).tolist()), key=lambda code: (-code.bit_count(), code))
    every = [Shape(size, code) for code in codes]
    return tuple(shape for shape in every if len(shape.first_component) == size or not connected)


@cache
def _induced(shape: Shape, nodes: tuple[int, ...]) -> Shape:
    kept = [(nodes.index(i), nodes.index(j)) for i, j in shape.edges if i in nodes and j in nodes]
    return Shape.of(len(nodes), tuple(kept))


@cache
def _covers(shape: Shape) -> Counter[tuple[Shape, Shape]]:
    """How many ordered pairs of node sets cover the shape, by the shapes that the two induce."""
    nodes = range(shape.size)
    subsets = [subset for size in nodes for subset in combinations(nodes, size + 1)]
    return Counter(
        (_induced(shape, first), _induced(shape, second))
        for first, second in product(subsets, subsets)
        if len({*first, *second}) == shape.size
    )


def with_disconnected(connected_counts: dict[Shape, Array], size: int) -> dict[Shape, Array]:
    """The counts of all shapes up to `size`, from those of the connected ones.

    Split a shape into a component and the rest. A copy of each, taken together, induces a smaller
    shape, one with more edges, or this one, which leaves a single unknown in their product.
    """
    counts = dict(connected_counts)
    earlier: list[Shape] = []
    for shape in (shape for nodes in range(size) for shape in shapes(nodes + 1, False)):
        if shape not in counts:
            component = shape.first_component
            rest = tuple(node for node in range(shape.size) if node not in component)
            parts = _induced(shape, component), _induced(shape, rest)
            others = [other for other in earlier if parts in _covers(other)]
            explained = sum(_covers(other)[parts] * counts[other] for other in others)
            unexplained = counts[parts[0]] * counts[parts[1]] - explained
            counts[shape] = unexplained // _covers(shape)[parts]
        earlier.append(shape)
    return counts
