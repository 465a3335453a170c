"""Edit costs, and the gains that the solvers maximise in their place.

Deleting one graph and inserting the other always works. Every pair of matched nodes or edges
saves some of that cost, so the cheapest edit script comes from the matching of greatest gain.
"""

from fractions import Fraction
from math import floor, gcd, lcm
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from graphkin_kernels.arrays import Floats, Ints

NEVER = -(2**44)
"""The gain of two nodes that may not be matched."""
_MOST_UNITS = 2**32

Cost = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Gains(NamedTuple):
    """What matching two nodes or edges gains, by whether their labels are the same."""

    same_node: int
    other_node: int
    same_edge: int
    other_edge: int
    step: int
    """The gain of every matching is a multiple of this."""


SHARED_EDGES = Gains(same_node=0, other_node=NEVER, same_edge=1, other_edge=0, step=1)
"""Under these, the gain of a matching is its number of edges in common."""


class EditCosts(BaseModel):
    """The cost of inserting or deleting one node or edge, and of changing its label."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    node_indel: Cost = 1.0
    node_relabel: Cost = 1.0
    edge_indel: Cost = 1.0
    edge_relabel: Cost = 1.0

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        positive = [cost for _, cost in self if cost]
        if not positive:
            raise ValueError("make at least one cost positive")
        if not 1e-9 <= min(positive) <= max(positive) <= min(1e9 * min(positive), 1e12):
            raise ValueError("keep costs above 0 from 1e-9 to 1e12, within a factor of 1e9")
        return self


UNIT_COSTS = EditCosts()


class WholeCosts:
    """Costs as whole numbers of one unit, so that bounds compare without rounding errors."""

    def __init__(self, costs: EditCosts) -> None:
        fractions = [_as_fraction(cost) for _, cost in costs]
        self.unit = Fraction(
            gcd(*(cost.numerator for cost in fractions)),
            lcm(*(cost.denominator for cost in fractions)),
        )
        self.unit = max(self.unit, max(fractions) / _MOST_UNITS)
        self.node_indel, self.node_relabel, self.edge_indel, self.edge_relabel = (
            round(cost / self.unit) for cost in fractions
        )
        nodes, edges = 2 * self.node_indel, 2 * self.edge_indel
        # A dear edge is deleted and inserted instead. A dear node may still pay, by its edges.
        gains = nodes, nodes - self.node_relabel, edges, max(edges - self.edge_relabel, 0)
        self.gains = Gains(*gains, step=gcd(*gains) or 1)

    def of_all(self, node_counts: Ints, edge_counts: Ints) -> Ints:
        """The cost of inserting or deleting whole graphs."""
        return self.node_indel * node_counts + self.edge_indel * edge_counts

    def as_distances(self, units: Ints) -> Floats:
        return units * float(self.unit.numerator) / float(self.unit.denominator)

    def within(self, distance: float | None) -> int:
        """The most units that are no more than `distance`."""
        if distance is None or distance >= 2**60 * self.unit:
            return 2**60
        return floor(distance / self.unit * (1 + 1e-12))


def _as_fraction(cost: float) -> Fraction:
    """What the user meant: 0.825 is 33/40, and 0.3333333333333333 is a third."""
    simple = Fraction(cost).limit_denominator(1000)
    return simple if float(simple) == cost else Fraction(repr(cost))
