"""Which of the pairs that a method finds alike are identical."""

import msgspec
import numpy as np

from graphkin_kernels.arrays import Array
from graphkin_kernels.graphs import GraphReader
from graphkin_kernels.runtime import checkpoint
from graphkin_kernels.search import UNDECIDED, CodedGraphs, Duplicates, identity_classes
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Collection

_GRAPHS_PER_READ = 256
_STAND_IN = b'{"edges":[],"num_nodes":1}'


def identity_of_pairs(store: Store, known: Collection, found: Duplicates, effort: float) -> Array:
    """An outcome for each pair. Only their graphs are read, so no second index is needed.

    A pair is undecided if one of its graphs has been written since the state `known`.
    """
    if not found.ids:
        return np.zeros(0, np.uint8)
    parts, changed = [], set()
    for start in range(0, len(found.ids), _GRAPHS_PER_READ):
        checkpoint()
        keys, reader = found.ids[start : start + _GRAPHS_PER_READ], GraphReader()
        documents = store.graphs(known.name, keys)
        changed |= {key for key, graph in zip(keys, documents, strict=True) if graph is None}
        reader.extend(msgspec.Raw(b"[%b]" % b",".join(g or _STAND_IN for g in documents)), "graphs")
        parts.append(CodedGraphs.of(reader.batch()))
    for _, changes, _ in store.follow(known.name, known):
        changed.update(key for _, key, _ in changes)
    classes = identity_classes(CodedGraphs.concatenate(parts), effort)
    outcomes = classes.outcomes(found.firsts, found.seconds)
    is_stale = np.array([key in changed for key in found.ids])
    outcomes[is_stale[found.firsts] | is_stale[found.seconds]] = UNDECIDED
    return outcomes
