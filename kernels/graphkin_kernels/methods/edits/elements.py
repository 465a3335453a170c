"""Atoms by their element alone. A batch holds only hashes, so atoms are known by those."""

from dataclasses import replace
from functools import cache
from itertools import product
from string import ascii_lowercase, ascii_uppercase

import numpy as np

from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.labels import hash_labels

# What may follow the element in the molecule readers' labels: degree, charge, hydrogens, and
# whether the atom is aromatic and in a ring.
_ENTRIES = (range(100), range(-20, 21), range(20), (0, 1), (0, 1))


def with_elements(batch: GraphBatch) -> GraphBatch:
    """The batch with each atom's label replaced by its symbol. Other labels stay."""
    symbols, entries = _hashes()

    def element(label: int) -> int:
        first, *rest = batch.label_parts.get(label) or (None,)
        is_atom = first in symbols and len(rest) == len(_ENTRIES) and entries.issuperset(rest)
        return symbols[first] if is_atom else label

    labels, places = np.unique(batch.node_labels, return_inverse=True)
    elements = np.array(list(map(element, labels.tolist())), np.uint64)
    return replace(batch, node_labels=elements[places])


@cache
def _hashes() -> tuple[dict[int | None, int], set[int | None]]:
    """Each symbol's own hash by its hash as a first entry, and the hashes of the other entries."""
    symbols = list(map("".join, product(ascii_uppercase, ["", *ascii_lowercase])))
    entries = [(place, value) for place, values in enumerate(_ENTRIES, 1) for value in values]
    firsts = hash_labels([(0, symbol) for symbol in symbols], {}).tolist()
    by_first = dict(zip(firsts, hash_labels(symbols, {}).tolist(), strict=True))
    return by_first, set(hash_labels(entries, {}).tolist())
