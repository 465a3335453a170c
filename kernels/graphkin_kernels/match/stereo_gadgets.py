"""Stereochemistry as extra nodes and edges, so that plain isomorphism tells isomers apart.

Swapping two neighbours of a center reverses a directed cycle of extra nodes, and no other
renumbering does. So an isomorphism of the extended graphs is one of the molecules that keeps
their shapes, and a meso compound needs no case of its own.
"""

from collections import defaultdict
from itertools import product

from graphkin_kernels.graphs.stereo import Stereo

_OWNER, _MEMBER, _NEXT, _VIEWER, _FORM, _MIRROR = range(6)
_CENTER, _DOUBLE_BOND, _RACEMIC, _RELATIVE, _ISOTOPE, _HYDROGEN = range(6)
# From each of four neighbours, the others in the order that turns as they do from the first.
_VIEWS = ((0, (1, 2, 3)), (1, (0, 3, 2)), (2, (0, 1, 3)), (3, (0, 2, 1)))


class Gadgets:
    """The extra nodes of one molecule, numbered after its own, and the edges that leave them."""

    def __init__(self, stereo: Stereo, neighbours: list[list[int]]) -> None:
        self.colours: list[int] = []
        self.edges: list[tuple[int, int, int]] = []
        """Each a source, a target and a kind."""
        self._neighbours = neighbours
        forms = defaultdict[int, list[tuple[int, int]]](list)
        for kind, groups in ((_RACEMIC, stereo.racemic), (_RELATIVE, stereo.relative)):
            for group in filter(None, groups):
                # Both forms are drawn, on two nodes that an isomorphism may exchange.
                given, mirrored = self._node(kind, 0), self._node(kind, 0)
                self.edges += [(given, mirrored, _MIRROR), (mirrored, given, _MIRROR)]
                for atom in group:
                    forms[atom] = [(given, 1), (mirrored, -1)]
        for atom, sign in dict(stereo.centers).items():
            for form, flip in forms.get(atom, [(-1, 1)]):
                first = len(neighbours) + len(self.colours)
                self._center(atom, sign * flip)
                if form >= 0:
                    added = range(first, len(neighbours) + len(self.colours))
                    self.edges += [(node, form, _FORM) for node in added]
        for begin, end, sign in stereo.double_bonds:
            self._double_bond(begin, end, sign)
        for kind, masses in ((_ISOTOPE, stereo.isotopes), (_HYDROGEN, stereo.hydrogen_isotopes)):
            for atom, mass in masses:
                self._node(kind, mass % 2**32, (atom, _OWNER))

    def _node(self, kind: int, value: int, *links: tuple[int, int]) -> int:
        node = len(self._neighbours) + len(self.colours)
        self.colours.append(8 * (value + 1) + kind)
        self.edges += [(node, target, role) for target, role in links]
        return node

    def _center(self, atom: int, sign: int) -> None:
        around = self._neighbours[atom][:4]
        if len(around) < 2:
            self._node(_CENTER, sign, (atom, _OWNER))
            return
        if sign < 0:
            around[:2] = around[1::-1]
        if len(around) == 2:
            self._node(_CENTER, 0, (atom, _OWNER), (around[0], _VIEWER), (around[1], _MEMBER))
        elif len(around) == 3:  # seen from the hydrogen or the lone pair
            self._cycle(around, (atom, _OWNER))
        else:
            for viewer, others in _VIEWS:
                self._cycle(
                    [around[at] for at in others], (atom, _OWNER), (around[viewer], _VIEWER)
                )

    def _cycle(self, members: list[int], *links: tuple[int, int]) -> None:
        nodes = [self._node(_CENTER, 0, (member, _MEMBER), *links) for member in members]
        self.edges += [(nodes[at - 1], node, _NEXT) for at, node in enumerate(nodes)]

    def _double_bond(self, begin: int, end: int, sign: int) -> None:
        """A node for each pair of substituents across the bond says whether they are cis."""
        sides = [
            [node for node in self._neighbours[atom][:3] if node != partner][:2] or [atom]
            for atom, partner in ((begin, end), (end, begin))
        ]
        for (i, ours), (j, theirs) in product(*map(enumerate, sides)):
            links = (begin, _OWNER), (end, _OWNER), (ours, _MEMBER), (theirs, _MEMBER)
            self._node(_DOUBLE_BOND, sign if i == j else -sign, *links)
