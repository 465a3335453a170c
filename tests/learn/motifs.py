"""Random graphs, in half of which a motif is planted. Its nodes are shuffled among the rest."""

import numpy as np

MOTIFS = {
    "labelled": ([(0, 1), (1, 2), (2, 0)], ["N", "S", "N"]),
    "house": ([(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (1, 4)], None),
}


def planted(kind, rng, *, present=True, nodes=(10, 20)):
    """A random tree, with the motif hung on it if `present`, and the motif's nodes."""
    count, (motif, motif_labels) = int(rng.integers(*nodes)), MOTIFS[kind]
    edges = [(int(rng.integers(node)), node) for node in range(1, count)]
    labels, size = rng.choice(["C", "C", "N", "O"], count).tolist(), np.max(motif) + 1
    if present:
        edges += [(int(rng.integers(count)), count), *(np.add(motif, count))]
        labels += motif_labels or ["C"] * size
    numbers = rng.permutation(len(labels))
    graph = {"edges": numbers[np.array(edges)].tolist(), "target": bool(present)}
    if motif_labels:
        graph["node_labels"] = [labels[at] for at in numbers.argsort()]
    return graph, set(numbers[count:].tolist())


def training_graphs(kind, count, **options):
    rng = np.random.default_rng(0)
    return [planted(kind, rng, present=at % 2, **options)[0] for at in range(count)]


def share_ranked_first(contributions, motif):
    return len(motif.intersection(np.argsort(contributions)[-len(motif) :].tolist())) / len(motif)
