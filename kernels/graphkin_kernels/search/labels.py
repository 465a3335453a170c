"""The node labels of each row's graph, kept to tell when a query is labelled in another way."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Hashes, Ints, offsets_of, sizes_of, take_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.vocabulary import warn_of_unknown_labels


class Labels(NamedTuple):
    """Held by row, so that a label leaves the vocabulary with the last row that has it."""

    vocabulary: Hashes
    counts: Array
    """How many distinct labels each row has; 0 if its graph was not given."""
    codes: Array
    """Row after row, places in the vocabulary."""

    @classmethod
    def of(cls, graphs: GraphBatch) -> Self:
        labels, counts, codes = _number_labels(graphs.node_offsets, graphs.node_labels)
        vocabulary, places = np.unique(labels, return_inverse=True)
        return cls(vocabulary, _narrow(counts), _narrow(places)[codes])

    @classmethod
    def unknown(cls, rows: int) -> Self:
        return cls(np.zeros(0, np.uint64), np.zeros(rows, np.uint8), np.zeros(0, np.uint8))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        joined = np.concatenate([part.vocabulary for part in parts])
        vocabulary, places = np.unique(joined, return_inverse=True)
        starts = offsets_of([len(part.vocabulary) for part in parts])
        codes = [places[start:][part.codes] for start, part in zip(starts, parts, strict=False)]
        counts = np.concatenate([part.counts for part in parts])
        return cls(vocabulary, counts, _narrow(np.concatenate(codes)))

    def take(self, rows: Ints | slice) -> Self:
        offsets, entries = take_runs(offsets_of(self.counts.astype(np.int64)), rows)
        codes, used = self.codes[entries], np.zeros(len(self.vocabulary), np.bool_)
        used[codes] = True
        renumbered = _narrow((np.cumsum(used) - 1)[codes])
        return type(self)(self.vocabulary[used], _narrow(sizes_of(offsets)), renumbered)


def warn_of_labels_outside(vocabularies: Sequence[Hashes], graphs: GraphBatch) -> None:
    """The vocabularies' union is never formed, as it may have a label for every stored node."""
    unknown, nearest = graphs.node_labels, []
    for vocabulary in vocabularies:
        nearest.append(vocabulary.take(vocabulary.searchsorted(unknown), mode="clip"))
        unknown = unknown[nearest[-1] != unknown]
        if not len(unknown):
            return
    warn_of_unknown_labels(graphs, np.unique(np.concatenate(nearest)), "the collection")


@compiled
def _number_labels(offsets: Ints, labels: Hashes) -> tuple[Hashes, Ints, Ints]:
    """Number labels as they come: the distinct ones, and each graph's count and numbers of them.

    Sorting all the nodes instead would add a twentieth to the time of a build.
    """
    slots = 16
    while slots < 1.25 * len(labels):
        slots *= 2
    table, counts = np.zeros(slots, np.int32), np.zeros(len(offsets) - 1, np.int64)
    distinct, codes = np.empty_like(labels), np.empty(len(labels), np.int64)
    last_graphs, known, filled = np.empty(len(labels), np.int64), 0, 0
    for graph in range(len(counts)):
        for label in labels[offsets[graph] : offsets[graph + 1]]:
            slot = np.int64(label) & (slots - 1)
            while table[slot] and distinct[table[slot] - 1] != label:
                slot = (slot + 1) & (slots - 1)
            if not table[slot]:
                distinct[known], last_graphs[known] = label, -1
                known += 1
                table[slot] = known
            if last_graphs[table[slot] - 1] != graph:
                last_graphs[table[slot] - 1], codes[filled] = graph, table[slot] - 1
                counts[graph] += 1
                filled += 1
    return distinct[:known], counts, codes[:filled]


def _narrow(numbers: Ints) -> Array:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
