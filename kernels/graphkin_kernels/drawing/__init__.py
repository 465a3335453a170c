"""Positions on a plane for the nodes of a graph, and structural formulas for molecules."""

from graphkin_kernels.drawing.answers import Drawing
from graphkin_kernels.drawing.layout import MAX_NODES, draw, drawing_cost

__all__ = ["MAX_NODES", "Drawing", "draw", "drawing_cost"]
