"""Telling a `label` that is a node's kind from one that is only its name.

Drawing formats use `label` for both. Names read as labels would make every graph unlike every
other, and in a small graph real labels can be all different by chance, so the graphs around it
are consulted too.
"""

from collections import deque
from collections.abc import Hashable, Iterator

from graphkin.convert.fields import Graph, Selection, warn
from graphkin.convert.records import identity

_DOUBTFUL = "labels_may_be_names"
_LOOKAHEAD = 50
# Namesakes are few: labels are kinds if they number at most this share of the nodes.
_MOST_KINDS = 0.8
_COMMON_ELEMENTS = frozenset({"H", "C", "N", "O", "F", "P", "S", "Cl", "Br", "I"})


def doubt_labels(graph: Graph, selection: Selection) -> None:
    """Mark the node labels of a graph from a drawing format for `settle_labels`."""
    if "node_labels" not in graph or "node_label" in selection.chosen:
        return
    graph[_DOUBTFUL] = True


def settle_labels(graphs: Iterator[Graph]) -> Iterator[Graph]:
    kinds: set[Hashable] = set()
    waiting: deque[tuple[Graph, set[Hashable]]] = deque()
    has_warned = False

    def release(keep: int) -> Iterator[Graph]:
        nonlocal has_warned
        while waiting:
            graph, names = waiting[0]
            if names and names.isdisjoint(kinds):
                if len(waiting) <= keep:
                    return
                labels = graph.pop("node_labels")
                ids = graph.get("node_ids", range(len(labels)))
                if all(
                    x is None or str(x) == str(name) for x, name in zip(labels, ids, strict=True)
                ):
                    yield waiting.popleft()[0]
                    continue
                if len(names) == len(labels) and None not in labels:
                    graph["node_ids"] = labels
                if not has_warned:
                    has_warned = True
                    warn(
                        "nearly every node has a different label, so labels were read as names; "
                        'to compare them, pass fields={"node_label": "label"}'
                    )
            yield waiting.popleft()[0]

    for graph in graphs:
        names = set()
        if graph.pop(_DOUBTFUL, False):
            labels = graph["node_labels"]
            try:
                names = set(labels) - {None, ""}
            except TypeError:
                names = {identity(label) for label in labels if label not in (None, "")}
            if names <= kinds and not waiting:
                yield graph
                continue
            given = len(labels) - labels.count(None) - labels.count("")
            if len(names) <= _MOST_KINDS * given or names <= _COMMON_ELEMENTS:
                kinds |= names
        elif not waiting:
            yield graph
            continue
        waiting.append((graph, names))
        yield from release(_LOOKAHEAD)
    yield from release(0)
