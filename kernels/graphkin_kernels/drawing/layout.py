"""Choosing what to draw of a graph, and where."""

from importlib.util import find_spec

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.drawing.answers import Drawing, FormulaPath
from graphkin_kernels.drawing.stress import stress_layout
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.io.compact import CompactGraph
from graphkin_kernels.graphs.labels import labels_by_hash
from graphkin_kernels.runtime.budget import checkpoint

MAX_NODES = 5000
_EDGES_PER_NODE = 10


def drawing_cost(batch: GraphBatch, max_nodes: int) -> tuple[float, int]:
    """About how many steps and bytes it takes to draw the graphs."""
    nodes = np.minimum(batch.node_counts, max_nodes).astype(np.float64)
    edges = np.minimum(batch.edge_counts, nodes**2)
    steps = 5e6 + 2e5 * nodes + 40 * nodes**2 + 3 * nodes * edges
    return float(steps.sum()), int(6 * nodes.max(initial=0) ** 2 + 3000 * nodes.sum())


def draw(graph: CompactGraph, batch: GraphBatch, max_nodes: int) -> Drawing:
    """`batch` holds `graph` alone. Past `max_nodes`, the part around its hub is drawn."""
    checkpoint()
    count = len(batch.node_labels)
    nodes = np.arange(count) if count <= max_nodes else _around_the_hub(batch, max_nodes)
    places = np.full(count, -1, batch.edges.dtype)
    places[nodes] = np.arange(len(nodes))
    ends = places[batch.edges]
    edges = np.flatnonzero((ends >= 0).all(axis=1))
    molecule = _formula(graph, batch) if count <= max_nodes else None
    points, paths = molecule or (stress_layout(len(nodes), ends[edges]), None)
    most = _EDGES_PER_NODE * max_nodes
    if len(edges) > most:
        edges = edges[np.arange(most) * len(edges) // most]
    labels, weighted = labels_by_hash(graph.edge_labels or []), "edge_weights" in batch.carried
    columns = [each[edges].tolist() for each in (ends, batch.edge_labels, batch.edge_weights)]
    drawing: Drawing = {
        "id": graph.id,
        "target": graph.target,
        "directed": graph.directed,
        "num_nodes": count,
        "num_edges": len(batch.edges),
        "nodes": [
            {
                "id": graph.node_ids[node] if graph.node_ids else node,
                "number": node,
                "label": graph.node_labels[node] if graph.node_labels else None,
                "x": x,
                "y": y,
            }
            for node, (x, y) in zip(nodes.tolist(), points.round(3).tolist(), strict=True)
        ],
        "edges": [
            {
                "source": source,
                "target": target,
                "label": labels.get(label),
                "weight": weight if weighted else None,
            }
            for (source, target), label, weight in zip(*columns, strict=True)
        ],
    }
    if paths is not None:
        drawing["formula"] = paths
    return drawing


def _formula(graph: CompactGraph, batch: GraphBatch) -> tuple[Floats, list[FormulaPath]] | None:
    if not graph.node_labels or not find_spec("rdkit"):
        return None
    from graphkin_kernels.drawing.formulas import formula

    return formula(graph, batch)


def _around_the_hub(graph: GraphBatch, count: int) -> Ints:
    """The nodes nearest to the one with most edges; if they run out, any others."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    size = len(graph.node_labels)
    adjacency = csr_array((np.ones(len(graph.edges)), graph.edges.T), (size, size))
    hub = np.bincount(graph.edges.ravel(), minlength=1).argmax()
    near = breadth_first_order(adjacency, hub, directed=False, return_predecessors=False)[:count]
    return np.append(near, np.setdiff1d(np.arange(count), near))[:count]
