"""A drawing, as its reader gets it."""

from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

BOND_LENGTH = 40


class DrawnNode(TypedDict):
    id: Any
    number: Annotated[int, Field(description="Its place among all of the graph's nodes, from 0")]
    label: Any
    x: float
    y: float


class DrawnEdge(TypedDict):
    """Its ends are positions in `nodes`."""

    source: int
    target: int
    label: Any
    weight: float | None


class FormulaPath(TypedDict):
    """An SVG path. Its coordinates are 40 times those of the nodes."""

    d: str
    fill: str
    stroke: str
    dashes: str | None


class Drawing(TypedDict):
    """`num_nodes` and `num_edges` count the whole graph, drawn or not."""

    id: Any
    target: Any
    directed: bool
    num_nodes: int
    num_edges: int
    nodes: list[DrawnNode]
    edges: list[DrawnEdge]
    formula: NotRequired[
        Annotated[list[FormulaPath], Field(description="A molecule's bonds and letters")]
    ]
