"""A molecule's stereochemistry and isotopes, which stand beside its graph and change no score."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Node = Annotated[int, Meta(ge=0)]
Sign = Literal[-1, 1]
MassNumber = Annotated[int, Meta(ge=1)]


class Stereo(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """What tells a molecule from its stereoisomers and isotopologues.

    An atom's neighbours are ordered by node number, then come its hydrogens from light to heavy,
    then a lone pair. A center's sign is 1 if, seen from its first neighbour, the others run
    clockwise. A double bond's sign is 1 if the first other neighbours of its ends are cis.
    `racemic` and `relative` list groups of centers that may be inverted together: the sample
    holds both forms, or it is not known which.
    """

    centers: tuple[tuple[Node, Sign], ...] = ()
    double_bonds: tuple[tuple[Node, Node, Sign], ...] = ()
    isotopes: tuple[tuple[Node, MassNumber], ...] = ()
    hydrogen_isotopes: tuple[tuple[Node, MassNumber], ...] = ()
    racemic: tuple[tuple[Node, ...], ...] = ()
    relative: tuple[tuple[Node, ...], ...] = ()

    def highest_node(self) -> int:
        nodes = chain(
            (node for node, _ in chain(self.centers, self.isotopes, self.hydrogen_isotopes)),
            (max(first, second) for first, second, _ in self.double_bonds),
            chain.from_iterable(self.racemic + self.relative),
        )
        return max(nodes, default=-1)


def renumbered(
    stereo: Stereo | None, edges: Iterable[Sequence[int]], numbers: Sequence[int]
) -> Stereo:
    """The same arrangement in space once node i is called `numbers[i]`, in one normal form.

    Two molecules are the same isomer if, for some isomorphism `matching` of their graphs,
    `renumbered(a, a_edges, matching) == renumbered(b, b_edges, range(n))`. One isomorphism that
    fails proves nothing: a meso compound equals its other spelling only under its mirror symmetry.
    """
    if stereo is None:
        return Stereo()
    neighbours = defaultdict[int, set[int]](set)
    for first, second in edges:
        neighbours[first].add(second)
        neighbours[second].add(first)

    def is_odd(nodes: set[int]) -> bool:
        # No center has over four neighbours; the cut keeps a false one from costing its square.
        new = [numbers[node] for node in sorted(nodes)[:4]]
        return sum(a > b for at, a in enumerate(new) for b in new[at + 1 :]) % 2 == 1

    def flipped(sign: Sign, is_flipped: bool) -> Sign:
        return sign if not is_flipped else 1 if sign == -1 else -1

    signs = {
        numbers[node]: flipped(sign, is_odd(neighbours[node])) for node, sign in stereo.centers
    }
    racemic, relative = (
        tuple(sorted(tuple(sorted(numbers[node] for node in group)) for group in groups if group))
        for groups in (stereo.racemic, stereo.relative)
    )
    for group in racemic + relative:
        if signs.get(group[0]) == -1:
            signs |= {node: flipped(signs[node], True) for node in group if node in signs}
    double_bonds = (
        (
            min(numbers[a], numbers[b]),
            max(numbers[a], numbers[b]),
            flipped(sign, is_odd(neighbours[a] - {b}) != is_odd(neighbours[b] - {a})),
        )
        for a, b, sign in stereo.double_bonds
    )
    return Stereo(
        tuple(sorted(signs.items())),
        tuple(sorted(double_bonds)),
        tuple(sorted((numbers[node], mass) for node, mass in stereo.isotopes)),
        tuple(sorted((numbers[node], mass) for node, mass in stereo.hydrogen_isotopes)),
        racemic,
        relative,
    )
