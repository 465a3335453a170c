"""The kinds of data that a graph can carry and a method can read."""

from collections.abc import Iterable
from functools import cache
from typing import Literal, get_args

Data = Literal[
    "node_labels", "edge_labels", "node_attributes", "edge_attributes", "edge_weights", "direction"
]
ALL_DATA: tuple[Data, ...] = get_args(Data)
AttributeKind = Literal["node_attributes", "edge_attributes"]
ATTRIBUTE_KINDS: tuple[AttributeKind, ...] = ("node_attributes", "edge_attributes")
BIT: dict[Data, int] = {kind: 1 << position for position, kind in enumerate(ALL_DATA)}


def to_bits(kinds: Iterable[Data]) -> int:
    return sum(BIT[kind] for kind in set(kinds))


@cache
def from_bits(bits: int) -> frozenset[Data]:
    return frozenset(kind for kind in ALL_DATA if bits & BIT[kind])
