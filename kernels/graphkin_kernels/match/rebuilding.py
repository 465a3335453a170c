"""RDKit's molecules, rebuilt from graphs that the readers of molecules labelled."""

from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from rdkit import Chem

from graphkin_kernels.graphs.labels import hash_labels
from graphkin_kernels.graphs.stereo import Stereo
from graphkin_kernels.match.coded_graphs import CodedGraphs

SYMBOLS = [Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(119)]
BOND_TYPES = {name.lower(): kind for name, kind in Chem.BondType.names.items()}
_DONORS = frozenset({1, 6, 7, 8, 9, 15, 16, 17, 33, 34, 35, 52, 53})
_PERCEPTION = (
    Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_SETCONJUGATION | Chem.SANITIZE_SETHYBRIDIZATION
)
# Radicals are told from valences, which only a Kekule form has.
_RADICALS = Chem.SANITIZE_KEKULIZE | Chem.SANITIZE_FINDRADICALS | Chem.SANITIZE_SETAROMATICITY
_RADICALS |= Chem.SANITIZE_ADJUSTHS  # or pyrrole's nitrogen would lose its hydrogen
_HEAVIEST = 999
_MOST_ATOMS, _MOST_RINGS = 5_000, 500  # as for reading: finding rings cannot be stopped


@cache
def _meanings() -> dict[int, Any]:
    """The way back from the hashes of bond labels, and of the entries of atom labels."""
    entries = [(0, symbol) for symbol in SYMBOLS]
    entries += [(position, number) for position in range(1, 6) for number in range(-16, 65)]
    values = [SYMBOLS.index(value) if position == 0 else value for position, value in entries]
    hashes = hash_labels([*entries, *BOND_TYPES], {}).tolist()
    return dict(zip(hashes, [*values, *BOND_TYPES.values()], strict=True))


class MoleculeBuilder:
    """RDKit's molecules for graphs.

    With `hydrogens`, those that RDKit's own reader keeps are atoms after the nodes: the heavy
    ones, and those that fix a double bond. With `radicals`, unpaired electrons are found.
    """

    def __init__(self, graphs: CodedGraphs, *, hydrogens: bool, radicals: bool) -> None:
        self._graphs, self._hydrogens, self._radicals = graphs, hydrogens, radicals
        self._atom = cache(self._new_atom)

    def _new_atom(self, code: int) -> Any:
        _, _, offsets, entries = self._graphs.node_labels
        hashes = entries[offsets[code] : offsets[code + 1]].tolist()
        values: list[Any] = list(map(_meanings().get, hashes))
        if len(values) != 6 or None in values or values[3] < 0:
            return None
        element, _, charge, hydrogens, aromatic, _ = values
        atom = Chem.Atom(element)
        atom.SetFormalCharge(charge)
        atom.SetNumExplicitHs(hydrogens)
        atom.SetNoImplicit(True)
        atom.SetIsAromatic(bool(aromatic))
        return atom

    def molecule(self, row: int) -> Any:
        """None if the graph is not labelled as a molecule is."""
        graphs, molecule = self._graphs, Chem.RWMol()
        first, last = graphs.node_offsets[row : row + 2].tolist()
        arcs = slice(graphs.starts[first], graphs.starts[last])
        if last - first > _MOST_ATOMS or (arcs.stop - arcs.start) // 2 > last - first + _MOST_RINGS:
            return None
        atoms = list(map(self._atom, graphs.node_labels.codes[first:last].tolist()))
        labels = graphs.arc_labels.vocabulary[graphs.arc_labels.codes[arcs]]
        kinds = list(map(_meanings().get, labels.tolist()))
        if not all(atoms) or not all(type(kind) is Chem.BondType for kind in kinds):
            return None
        sources = np.repeat(np.arange(last - first), np.diff(graphs.starts[first : last + 1]))
        bonds = zip(sources.tolist(), graphs.neighbours[arcs].tolist(), kinds, strict=True)
        with suppress(RuntimeError, ValueError):  # loops, parallel edges, absurd numbers
            for atom in atoms:
                molecule.AddAtom(atom)
            for begin, end, kind in bonds:
                if begin <= end:
                    # A graph does not say which way a dative bond points: from the non-metal.
                    if kind == Chem.BondType.DATIVE and atoms[begin].GetAtomicNum() not in _DONORS:
                        begin, end = end, begin
                    molecule.AddBond(begin, end, kind)
            self._add_stereo(molecule, graphs.stereo(row) or Stereo())
            molecule.UpdatePropertyCache(strict=False)
            Chem.SanitizeMol(molecule, _PERCEPTION | (_RADICALS if self._radicals else 0))
            return molecule
        return None

    def _add_stereo(self, molecule: Any, stereo: Stereo) -> None:
        for node, mass in stereo.isotopes:
            molecule.GetAtomWithIdx(node).SetIsotope(min(mass, _HEAVIEST))
        if not self._hydrogens:
            return
        for node, mass in stereo.hydrogen_isotopes:
            _add_hydrogen(molecule, node, min(mass, _HEAVIEST))
        for node in (end for first, second, _ in stereo.double_bonds for end in (first, second)):
            if molecule.GetAtomWithIdx(node).GetDegree() == 1:  # as in [H]/N=C(/C)O
                _add_hydrogen(molecule, node, 0)


def _add_hydrogen(molecule: Any, node: int, mass: int) -> None:
    bearer, hydrogen = molecule.GetAtomWithIdx(node), Chem.Atom(1)
    if bearer.GetNumExplicitHs():
        bearer.SetNumExplicitHs(bearer.GetNumExplicitHs() - 1)
        hydrogen.SetIsotope(mass)
        molecule.AddBond(node, molecule.AddAtom(hydrogen), Chem.BondType.SINGLE)
