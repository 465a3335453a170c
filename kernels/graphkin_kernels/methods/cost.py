"""What a method expects the work on a batch to cost."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.threads import cut_ranges, map_threads

_ITEMS_PER_ESTIMATE = 30_000


class Cost(NamedTuple):
    """An estimate for each graph. Making it must take next to no time, whatever the graphs."""

    steps: Floats
    """About a nanosecond of one core each."""
    memory: Floats | float = 0.0
    """Bytes of the graph's representation, held for the whole batch at once."""
    scratch: float = 0.0
    """Bytes needed only while the most demanding graph is worked on."""

    @property
    def total_steps(self) -> float:
        return float(np.add.reduce(self.steps))

    @property
    def held_bytes(self) -> float:
        return float(self.memory.sum() if isinstance(self.memory, np.ndarray) else self.memory)

    @property
    def total_bytes(self) -> float:
        return self.held_bytes + self.scratch


def estimated(estimate: Callable[[GraphBatch], Cost], batch: GraphBatch) -> Cost:
    """On threads, as some estimates search the graphs. The chunks are the same on any machine."""
    if len(batch.node_labels) + len(batch.edges) < 2 * _ITEMS_PER_ESTIMATE:
        return estimate(batch)
    ranges = cut_ranges(batch.node_counts + batch.edge_counts, _ITEMS_PER_ESTIMATE)
    costs = map_threads(lambda rows: estimate(batch.take(slice(*rows))), ranges)
    return Cost(
        np.concatenate([cost.steps for cost in costs]),
        sum(cost.held_bytes for cost in costs),
        max(cost.scratch for cost in costs),
    )
