"""What an explanation is made from, in arrays and node numbers."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from graphkin_kernels.arrays import Floats, Ints

NodeNames = Callable[[int, Ints], list[Any]]
"""Gives the caller's ids for these nodes of graph 0 or 1, up to `max_nodes` of them."""


class Part(NamedTuple):
    """Something that the graphs share, and the nodes of each that it is centred on."""

    depth: int
    first: Ints
    second: Ints
    description: str


class Findings(NamedTuple):
    kind: Literal["assignment", "transport"]
    optimal: bool
    first: Ints
    second: Ints
    measures: dict[str, Floats]
    """For each pair of `first` and `second`: its `similarity`, and what else is known of it."""
    shares: Floats
    """Each part's fraction of the score. With `baseline` they add up to 1, unless it is 0."""
    part: Callable[[int], Part]
    """Takes linear time, so it is called only for the parts that are shown."""
    baseline: float = 0.0
    """The fraction of the score that any two graphs would get."""
    extra_keys: Callable[[NodeNames], dict[str, Any]] = lambda names: {}
    """Gives any further keys of the answer, such as a list of edits."""
