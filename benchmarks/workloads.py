"""The sweep's inputs: seven kinds of graph, each at one size and at ten times that."""

from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.harness import WORK_DIR, tu_graphs

SCALES = (1, 10)
_QUERIES = 4
_PER_ITEM = ("node_labels", "node_attributes", "edge_labels", "edge_weights", "edge_attributes")


class Inputs(NamedTuple):
    pair: list
    graphs: list
    """Embedded, and compared with each other."""
    known: list
    """Searched, and trained on."""
    queries: list


def random_graph(nodes, seed=0):
    """Mean degree 4, with ends drawn uniformly: the worst case for the processor's cache."""
    rng = np.random.default_rng(seed)
    return {
        "num_nodes": nodes,
        "edges": rng.integers(nodes, size=(2 * nodes, 2)).tolist(),
        "node_labels": rng.integers(8, size=nodes).tolist(),
        "node_attributes": rng.normal(size=(nodes, 3)).tolist(),
        "target": seed % 2,
    }


def control_flow_graph(seed):
    """Like a control-flow graph: a chain of blocks, with branches forwards and loops back."""
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(20, 120))
    jumps = {(at, int(np.clip(at + rng.integers(-6, 12), 0, nodes - 1))) for at in range(nodes)}
    chain = set(pairwise(range(nodes)))
    edges = sorted(chain | {jump for jump in jumps if rng.random() < 0.3 + 0.1 * (seed % 2)})
    return {
        "num_nodes": nodes,
        "directed": True,
        "edges": list(map(list, edges)),
        "node_labels": rng.zipf(1.5, nodes).clip(max=40).tolist(),
        "edge_labels": ["next" if edge in chain else "jump" for edge in edges],
        "target": seed % 2,
    }


def _sample(name, count):
    """Seeded, with the two commonest classes in turn. Kept, as COLLAB takes long to read."""
    path = WORK_DIR / f"{name}-{count}.json"
    if not path.exists():
        graphs = tu_graphs(name)
        shuffled = [graphs[at] for at in np.random.default_rng(0).permutation(len(graphs))]
        targets, counts = np.unique([graph["target"] for graph in graphs], return_counts=True)
        classes = [[g for g in shuffled if g["target"] == t] for t in targets[np.argsort(-counts)]]
        WORK_DIR.mkdir(exist_ok=True)
        path.write_bytes(msgspec.json.encode([classes[at % 2][at // 2] for at in range(count)]))
    return msgspec.json.decode(path.read_bytes())


def _side_by_side(graphs):
    """One graph with these as its components."""
    starts = list(accumulate((graph["num_nodes"] for graph in graphs), initial=0))
    moved = zip(graphs, starts, strict=False)
    return {
        "num_nodes": starts[-1],
        "directed": graphs[0].get("directed", False),
        "edges": [[a + start, b + start] for graph, start in moved for a, b in graph["edges"]],
    } | {key: [item for g in graphs for item in g[key]] for key in _PER_ITEM if key in graphs[0]}


def _many(graphs, count, scale):
    """`count` graphs times the scale. In the pair, a typical graph stands that many times."""
    typical = sorted(graphs, key=lambda graph: len(graph["edges"]))[len(graphs) // 2 :][:2]
    pair, chosen = [_side_by_side([graph] * scale) for graph in typical], graphs[: count * scale]
    return Inputs(pair, chosen, chosen, graphs[-_QUERIES:])


def _real(name, count):
    return lambda scale: _many(_sample(name, count * max(SCALES) + _QUERIES), count, scale)


def _directed(scale):
    return _many(list(map(control_flow_graph, range(40 * max(SCALES) + _QUERIES))), 40, scale)


def _one_large(scale):
    """The graph grows, and what it is searched among or classified by stays small."""
    pair = [random_graph(10_000 * scale, seed) for seed in (0, 1)]
    return Inputs(pair, pair[:1], [random_graph(100, seed) for seed in range(2, 22)], pair[:1])


WORKLOADS = {
    "NCI1": _real("NCI1", 100),
    "DD": _real("DD", 10),
    "REDDIT-BINARY": _real("REDDIT-BINARY", 10),
    "COLLAB": _real("COLLAB", 10),
    "Synthie": _real("Synthie", 10),
    "directed": _directed,
    "large": _one_large,
}


@cache
def inputs_of(workload, scale):
    return WORKLOADS[workload](scale)
