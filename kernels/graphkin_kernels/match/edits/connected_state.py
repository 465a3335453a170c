"""The state of the search for connected common subgraphs, with a type for each edge."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.compiled import borrowing
from graphkin_kernels.match.edits.bundles import ORIENTATION_SHIFT, SEVERAL, Graph
from graphkin_kernels.match.edits.gains import (
    Pair,
    Record,
    arc_scratch,
)
from graphkin_kernels.runtime.budget import Meter, spend

FREE, REMOVED = -1, -2
_TYPES = 64

_LEVEL = np.dtype([(name, "i8") for name in ("tail", "arc", "next", "gain", "only")])
"""The arc that a level decides, the next partner to try, and whether that is the only one."""


class Side(NamedTuple):
    partners: Ints
    types: Ints
    """Of each bundle. Bundles that share an edge have one type, which is -1 if none can."""
    keys: Ints
    """Of each arc. Where neither graph has parallel edges, arcs match if their keys are equal."""
    seen: Ints
    """For each node, when it was last reached."""
    queue: Ints
    reachable: Ints
    """The number of edges of each type."""


class ConnectedWorkspace(NamedTuple):
    ours: Side
    theirs: Side
    summary: Array
    """One record: the number of types, and whether either graph has parallel edges."""
    type_keys: Ints
    ruled_out: Ints
    """For each arc of the first graph, whether it must stay unmatched."""
    counted: Ints
    """For each arc of the second, when it was last counted."""
    matched: Ints
    """The first graph's matched nodes, in the order of their matching."""
    levels: Array
    scratch: Ints


def new_connected_workspace(nodes: int, bundles: int) -> ConnectedWorkspace:
    def ints(size: int) -> Ints:
        return np.zeros(size, np.int64)

    def side() -> Side:
        return Side(*map(ints, (nodes, bundles, bundles, nodes, nodes, _TYPES)))

    return ConnectedWorkspace(
        ours=side(),
        theirs=side(),
        summary=np.zeros(1, [("types", "i8"), ("parallel", "i8")]),
        type_keys=ints(_TYPES),
        ruled_out=ints(bundles),
        counted=ints(bundles),
        matched=ints(nodes),
        levels=np.zeros(bundles + 1, _LEVEL),
        scratch=arc_scratch(nodes),
    )


@borrowing
def number_types(meter: Meter, pair: Pair, work: ConnectedWorkspace) -> None:
    """Make the workspace ready for a pair. An edge's type is its label with those of its ends."""
    parallel = 0
    for graph in (pair.first, pair.second):
        for arc in range(len(graph.bundles)):
            parallel |= graph.bundles[arc].kind == SEVERAL
    work.summary[0].types, work.summary[0].parallel = 1, parallel
    in_ours = _type_side(meter, pair.first, work.ours, work.type_keys, work.summary[0])
    in_both = in_ours & _type_side(meter, pair.second, work.theirs, work.type_keys, work.summary[0])
    for arc in range(len(pair.first.bundles)):
        work.ruled_out[arc] = 0
        if not in_both >> work.ours.types[arc] & 1:
            work.ours.types[arc] = -1
    for arc in range(len(pair.second.bundles)):
        work.counted[arc] = -1
        if not in_both >> work.theirs.types[arc] & 1:
            work.theirs.types[arc] = -1


@borrowing
def _type_side(meter: Meter, graph: Graph, side: Side, type_keys: Ints, summary: Record) -> int:
    """Returns a bit for each type found. Type 0, for no edge, is never among them."""
    found = 0
    for node in range(len(graph.nodes)):
        record, side.partners[node], side.seen[node] = graph.nodes[node], FREE, -1
        for arc in range(record.loops, record.stop):
            bundle = graph.bundles[arc]
            kind = 0 if summary.parallel else bundle.kind
            label = graph.nodes[bundle.head].label if bundle.head >= 0 else 1
            side.keys[arc] = kind ^ label
            key, number = (kind % (1 << ORIENTATION_SHIFT)) ^ (record.label + label), 1
            while number < summary.types and type_keys[number] != key:
                number += 1
            if number == _TYPES:  # sharing a type weakens the bound, and keeps it valid
                number = 1 + key % (_TYPES - 1)
            elif number == summary.types:
                summary.types, type_keys[number] = number + 1, key
            side.types[arc] = number if bundle.size else 0
            found |= 1 << number if bundle.size else 0
        spend(meter, 15 * (record.stop - record.loops))
    return found
