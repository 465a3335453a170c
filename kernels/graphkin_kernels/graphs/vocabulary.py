"""The node labels that a set of graphs uses, to tell when a query is labelled in another way."""

from dataclasses import replace

import numpy as np

from graphkin_kernels.arrays import Flags, Hashes
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.warnings import warn


def label_vocabulary(batch: GraphBatch) -> Hashes:
    """The distinct hashes of the node labels, in rising order. Having no label counts as one."""
    return np.unique(batch.node_labels)


def with_first_entries(batch: GraphBatch) -> GraphBatch:
    """These graphs with each node label that is a list replaced by its first entry."""
    if not batch.first_entries:
        return batch
    lists, firsts = np.array(sorted(batch.first_entries.items()), np.uint64).T
    places = lists.searchsorted(batch.node_labels).clip(max=len(lists) - 1)
    is_list = lists[places] == batch.node_labels
    return replace(batch, node_labels=np.where(is_list, firsts[places], batch.node_labels))


def shares_a_label(batch: GraphBatch, vocabulary: Hashes) -> Flags:
    """Which graphs have a label that is in `vocabulary`; all of them if that is empty."""
    if not (len(batch) and len(vocabulary)):
        return np.ones(len(batch), np.bool_)
    nearest = vocabulary.take(vocabulary.searchsorted(batch.node_labels), mode="clip")
    return np.logical_or.reduceat(nearest == batch.node_labels, batch.node_offsets[:-1])


def warn_of_unknown_labels(batch: GraphBatch, vocabulary: Hashes, whose: str) -> None:
    """Warn of graphs with no label in `vocabulary`, which is that of `whose`: "the collection"."""
    shares = shares_a_label(batch, vocabulary)
    if not shares.all():
        first = batch.places.path(int(shares.argmin()))
        others = len(batch) - np.count_nonzero(shares) - 1
        which = f"{first} and {others} more share" if others else f"{first} shares"
        warn(
            f"{which} no node label with {whose}, so the result says little; label the nodes of "
            "both in the same way, for example by reading both from SMILES"
        )
