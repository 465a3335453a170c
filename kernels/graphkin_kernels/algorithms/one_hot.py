"""Labels as one-hot columns, over an alphabet learnt from training graphs."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Hashes, Ints, offsets_of, take_runs
from graphkin_kernels.graphs.labels import LabelParts


class Symbols(NamedTuple):
    """Item `owners[k]` (a node or an edge) has the symbol `hashes[k]`; owners never fall."""

    owners: Ints
    hashes: Hashes


def symbols_of(labels: Hashes, parts: LabelParts) -> Symbols:
    """One symbol for a plain label, and one for each entry of a list."""
    if not parts:
        return Symbols(np.arange(len(labels)), labels)
    distinct, places = np.unique(labels, return_inverse=True)
    entries = [parts.get(label) or (label,) for label in distinct.tolist()]
    hashes = np.array([part for entry in entries for part in entry], np.uint64)
    offsets, picked = take_runs(offsets_of(list(map(len, entries))), places)
    return Symbols(np.repeat(np.arange(len(labels)), np.diff(offsets)), hashes[picked])


def alphabet_of(hashes: Hashes, limit: int) -> Hashes:
    """The commonest symbols, sorted."""
    distinct, counts = np.unique(hashes, return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:limit]])


def columns_of(symbols: Symbols, alphabet: Hashes, *, share: bool) -> tuple[Ints, Ints]:
    """The owners and their columns. A stranger is left out, or shares a column picked by hash."""
    if not len(alphabet):
        return symbols.owners[:0], symbols.owners[:0]
    columns = alphabet[:-1].searchsorted(symbols.hashes)
    known = alphabet[columns] == symbols.hashes
    if not share:
        return symbols.owners[known], columns[known]
    columns[~known] = symbols.hashes[~known] % np.uint64(len(alphabet))
    return symbols.owners, columns
