"""The matchings of greatest gain for a list of pairs, on all threads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from graphkin_kernels.arrays import Flags, Ints, offsets_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.branch_and_bound import branch_and_bound
from graphkin_kernels.match.edits.bundles import BundledBatch, Graphs, graph_at
from graphkin_kernels.match.edits.connected import search_connected
from graphkin_kernels.match.edits.connected_state import ConnectedWorkspace, new_connected_workspace
from graphkin_kernels.match.edits.costs import Gains
from graphkin_kernels.match.edits.gains import Pair
from graphkin_kernels.match.edits.hard_pair import HardPair
from graphkin_kernels.match.edits.search_state import Workspace, new_workspace
from graphkin_kernels.runtime.budget import Meter, metered, require, spend
from graphkin_kernels.runtime.threads import map_ranges, map_threads

STEPS_PER_PAIR = 2e8
"""At an effort of 1."""
_QUICK_SHARE, _MOST_QUICK_STEPS, _MOST_QUICK_NODES = 0.01, 2e6, 256

Plan = Callable[[HardPair, GraphBatch, GraphBatch], None]


def steps_for(effort: float) -> float:
    if not 0 < effort <= 1e6:
        cure = "use a number above 0 and up to a million; 1 is the default"
        raise InvalidParameter("effort", f"{effort} is out of range", cure)
    return STEPS_PER_PAIR * effort


class _Flat(NamedTuple):
    """`Matchings` for compiled loops."""

    left: Graphs
    right: Graphs
    pairs: Ints
    turned: Flags
    gains: Gains
    offsets: Ints
    images: Ints
    best: Ints
    bounds: Ints


@dataclass
class Matchings:
    """For each pair, the best matching found, its gain, and a proven bound on the gain of any.

    Pairs are turned so that the smaller graph comes first, as the solvers want.
    """

    left: BundledBatch
    right: BundledBatch
    pairs: Ints
    gains: Gains

    def __post_init__(self) -> None:
        lefts, rights = self.pairs.T
        ours, theirs = self.left.batch.node_counts[lefts], self.right.batch.node_counts[rights]
        later = self.left.checksums[lefts] > self.right.checksums[rights]
        self._turned: Flags = (ours > theirs) | (ours == theirs) & later
        self._rows, self._columns = np.minimum(ours, theirs), np.maximum(ours, theirs)
        self._offsets = offsets_of(self._rows)
        _require_room(len(self.pairs), int(self._offsets[-1]))
        self._images = np.full(self._offsets[-1], -1)
        self.best = np.zeros(len(self.pairs), np.int64)
        self.bounds = np.full(len(self.pairs), 2**60)

    def __len__(self) -> int:
        return len(self.pairs)

    def pair(self, at: int) -> Pair:
        graphs = self.left[self.pairs[at, 0]], self.right[self.pairs[at, 1]]
        first, second = graphs[::-1] if self._turned[at] else graphs
        return Pair(first, second, self.gains)

    def graphs(self, at: int) -> tuple[GraphBatch, GraphBatch]:
        """The left and the right graph, each as a batch."""
        left, right = self.pairs[at].tolist()
        return self.left.batch.take([left]), self.right.batch.take([right])

    def image(self, at: int) -> Ints:
        """A view of the partners of the smaller graph's nodes."""
        return self._images[self._offsets[at] : self._offsets[at + 1]]

    def matching(self, at: int) -> Ints:
        """Rows of a node of the left graph and its partner in the right, by the left node."""
        nodes = np.flatnonzero(self.image(at) >= 0)
        matched = np.column_stack((nodes, self.image(at)[nodes]))
        return matched[np.argsort(matched[:, 1]), ::-1] if self._turned[at] else matched

    def replace(self, at: int, matching: Ints, gain: int) -> None:
        nodes, partners = matching.T[::-1] if self._turned[at] else matching.T
        self.image(at)[:] = -1
        self.image(at)[nodes], self.best[at] = partners, gain

    def forget_matchings(self) -> None:
        """Keep only the bounds."""
        self._images[:], self.best[:] = -1, 0

    def open_pairs(self, needed: Ints | int) -> Ints:
        """The pairs that might gain more than they do, and as much as is `needed` of each."""
        return np.flatnonzero((self.bounds > self.best) & (self.bounds >= needed))

    def solve(self, needed: Ints, steps: float) -> None:
        self.search_briefly(self.open_pairs(needed), needed, steps)
        map_threads(lambda at: self.finish(at, needed[at], steps), self.open_pairs(needed).tolist())

    def search_briefly(self, chosen: Ints, needed: Ints, steps: float) -> None:
        """Give the small ones of these pairs a share of `steps`, which settles most of them."""
        chosen = chosen[self._columns[chosen] <= _MOST_QUICK_NODES]
        share = int(min(_QUICK_SHARE * steps, _MOST_QUICK_STEPS))

        def search(start: int, stop: int) -> None:
            some = chosen[start:stop]
            work = new_workspace(self._rows[some].max(), self._columns[some].max())
            metered(_search_pairs, self._flat(), some, work, needed, share)

        if len(chosen):
            map_ranges(search, 200.0 * self._rows[chosen] * self._columns[chosen])

    def search_connected(self, chosen: Ints, steps: float) -> None:
        """Search these pairs for connected matchings alone. The gains must count shared edges."""
        lefts, rights = self.pairs.T
        edges = np.maximum(self.left.batch.edge_counts[lefts], self.right.batch.edge_counts[rights])

        def search(start: int, stop: int) -> None:
            some = chosen[start:stop]
            nodes = self._columns[some].max()
            work = new_connected_workspace(nodes, nodes + 2 * edges[some].max())
            metered(_search_connected_pairs, self._flat(), some, work, int(steps))

        if len(chosen):
            map_ranges(search, 1000.0 * self._rows[chosen] * self._columns[chosen])

    def improve(self, chosen: Ints, steps: float) -> None:
        """Spend `steps` on the matching of each of these pairs, and none on its bound."""
        map_threads(lambda at: self._advance(at, 0, steps, HardPair.improve), chosen.tolist())

    def finish(self, at: int, needed: int, steps: float) -> None:
        """Give one pair all its steps."""
        self._advance(at, needed, steps, HardPair.solve)

    def _advance(self, at: int, needed: int, steps: float, plan: Plan) -> None:
        state = self.image(at), int(self.best[at]), int(self.bounds[at]), int(needed)
        hard = HardPair(self.pair(at), *state, steps)
        graphs = self.graphs(at)
        first, second = graphs[::-1] if self._turned[at] else graphs
        plan(hard, first, second)
        self.image(at)[:], self.best[at], self.bounds[at] = hard.image, hard.best, hard.bound

    def _flat(self) -> _Flat:
        graphs = self.left.graphs, self.right.graphs, self.pairs, self._turned
        return _Flat(*graphs, self.gains, self._offsets, self._images, self.best, self.bounds)


def _require_room(pairs: int, nodes: int) -> None:
    """The least that these pairs will take. How much more cannot be known in advance."""
    work, cure = f"matching {pairs:,} pairs", "send fewer graphs at a time"
    require(1000 * pairs, 130 * pairs + 8 * nodes, work=work, cure=cure)


def checked_pairs(pairs: ArrayLike | None, lefts: int, rights: int) -> Ints:
    """Rows of two positions. By default, every left graph with every right one, row by row."""
    if pairs is None:
        _require_room(lefts * rights, 0)
        return np.column_stack(np.divmod(np.arange(lefts * rights), max(rights, 1)))
    listed = np.asarray(pairs)
    if not listed.size:
        return np.zeros((0, 2), np.int64)
    is_table = listed.dtype.kind in "iu" and listed.shape[1:] == (2,)
    if not is_table or listed.min() < 0 or (listed >= (lefts, rights)).any():
        cure = f"give rows of a position below {lefts} and one below {rights}"
        raise InvalidParameter("pairs", "not pairs of these graphs", cure)
    return np.array(listed, np.int64, order="C")


@compiled
def _pair_and_image(flat: _Flat, at: int) -> tuple[Pair, Ints]:
    first, second = graph_at(flat.left, flat.pairs[at, 0]), graph_at(flat.right, flat.pairs[at, 1])
    pair = Pair(second, first, flat.gains) if flat.turned[at] else Pair(first, second, flat.gains)
    return pair, flat.images[flat.offsets[at] : flat.offsets[at + 1]]


@compiled
def _search_pairs(
    meter: Meter, flat: _Flat, chosen: Ints, work: Workspace, needed: Ints, steps: int
) -> None:
    for at in chosen:
        pair, image = _pair_and_image(flat, at)
        flat.best[at], flat.bounds[at] = branch_and_bound(
            meter, pair, work, image, flat.best[at], flat.bounds[at], needed[at], steps
        )
        if spend(meter, 300):
            return


@compiled
def _search_connected_pairs(
    meter: Meter, flat: _Flat, chosen: Ints, work: ConnectedWorkspace, steps: int
) -> None:
    for at in chosen:
        pair, image = _pair_and_image(flat, at)
        flat.best[at], flat.bounds[at] = search_connected(
            meter, pair, work, image, flat.best[at], flat.bounds[at], steps
        )
        if spend(meter, 300):
            return
