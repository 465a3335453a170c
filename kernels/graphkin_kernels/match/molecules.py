"""Patterns that RDKit judges: SMARTS, and molecules with isotopes or radicals.

It is given molecules rebuilt from the graphs, so the atoms that it finds are numbered as nodes.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from rdkit import Chem

from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.io.smiles import parse_smarts, rdkit_silenced
from graphkin_kernels.graphs.labels import hash_labels
from graphkin_kernels.graphs.stereo import Stereo
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.outcomes import ABSENT, FOUND, UNDECIDED
from graphkin_kernels.runtime.budget import Account, checkpoint

_SYMBOLS = [Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(119)]
_BOND_TYPES = {name.lower(): kind for name, kind in Chem.BondType.names.items()}
_LABEL_OF_ORDER = {1: "single", 2: "double", 3: "triple", 12: "aromatic"}
_DONORS = frozenset({1, 6, 7, 8, 9, 15, 16, 17, 33, 34, 35, 52, 53})
_AROMATIC_TYPE = 1000  # which RDKit adds to an element's number
_PERCEPTION = (
    Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_SETCONJUGATION | Chem.SANITIZE_SETHYBRIDIZATION
)
# Radicals are told from valences, which only a Kekule form has.
_RADICALS = Chem.SANITIZE_KEKULIZE | Chem.SANITIZE_FINDRADICALS | Chem.SANITIZE_SETAROMATICITY
_HEAVIEST = 999
_STEPS_PER_ITEM, _STEPS_PER_COMPARISON = 1500, 2000
_COMPARISONS_FOR_ANY_GRAPH = 100_000
_MOST_ATOMS, _MOST_RINGS = 5_000, 500  # as for reading: finding rings cannot be stopped
# RDKit 2025.09.3, the last for Intel Macs, cannot. Each loose part then multiplies its work.
_COUNTS_STEPS = hasattr(Chem.SubstructMatchParameters, "setExtraAtomCheckFunc")
_MOST_UNCOUNTED_PARTS = 3
_TEST = re.compile(r"(\w+) (\d+) = val")


@dataclass(frozen=True)
class MoleculeQuery:
    molecule: Any
    atoms: list[int]
    """Those that stand for nodes: all but the hydrogens on other atoms."""
    reads_radicals: bool = False

    @classmethod
    def from_smarts(cls, text: str) -> Self:
        molecule = parse_smarts(text)
        if not _COUNTS_STEPS and text.count(".") >= _MOST_UNCOUNTED_PARTS:
            problem = (
                f"this release of RDKit is given at most {_MOST_UNCOUNTED_PARTS} separate parts"
            )
            raise InvalidGraph("pattern.smarts", problem, "use fewer, or upgrade RDKit")
        atoms = [atom.GetIdx() for atom in molecule.GetAtoms() if not _is_bound_hydrogen(atom)]
        return cls(molecule, atoms, reads_radicals="^" in text)  # hybridisation counts them

    @classmethod
    def if_needed(cls, batch: GraphBatch) -> Self | None:
        """For one molecule, if it has isotopes, radicals or hydrogens that are atoms."""
        with rdkit_silenced():
            molecule = _Rebuilder(CodedGraphs.of(batch), hydrogens=True, radicals=True).molecule(0)
        atoms, size = list(molecule.GetAtoms()) if molecule else [], len(batch.node_labels)
        radicals = any(atom.GetNumRadicalElectrons() for atom in atoms)
        if radicals or len(atoms) > size or any(atom.GetIsotope() for atom in atoms):
            return cls(molecule, list(range(size)), radicals)
        return None

    def outline(self) -> dict[str, Any]:
        """A pattern in the compact form that every molecule with a match contains."""
        if not self.atoms:
            raise InvalidGraph("pattern.smarts", "it has no atoms", "write one such as [OX2H]c")
        nodes = {atom: node for node, atom in enumerate(self.atoms)}
        edges, edge_labels = [], []
        for bond in self.molecule.GetBonds():
            ends = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
            if nodes.keys() >= set(ends):
                edges.append([nodes[end] for end in ends])
                edge_labels.append(_LABEL_OF_ORDER.get(_required(bond).get("BondOrder", 0)))
        labels = [_atom_label(self.molecule.GetAtomWithIdx(atom)) for atom in self.atoms]
        return {"edges": edges, "node_labels": labels, "edge_labels": edge_labels}

    def judge(
        self, graphs: CodedGraphs, effort: float, account: Account
    ) -> Callable[[int], tuple[int, list[int]] | None]:
        """A function from a row to its outcome and matched nodes, or to None if no molecule."""
        hydrogens = len(self.atoms) < self.molecule.GetNumAtoms()
        rebuilder = _Rebuilder(graphs, hydrogens=hydrogens, radicals=self.reads_radicals)
        allowed, comparisons = effort * _COMPARISONS_FOR_ANY_GRAPH, 0

        def within_effort(*_: Any) -> bool:
            nonlocal comparisons
            comparisons += 1
            return comparisons <= allowed

        # RDKit's search has no limit of its own, but it ends soon once no atom fits.
        parameters = Chem.SubstructMatchParameters()
        if _COUNTS_STEPS:
            parameters.setExtraAtomCheckFunc(within_effort)

        def judged(row: int) -> tuple[int, list[int]] | None:
            nonlocal comparisons
            checkpoint()
            comparisons = 0
            with rdkit_silenced():
                if (molecule := rebuilder.molecule(row)) is None:
                    return None
                found = molecule.GetSubstructMatch(self.molecule, parameters)
            account.charge(
                _STEPS_PER_ITEM * int(graphs.sizes[row]) + _STEPS_PER_COMPARISON * comparisons
            )
            if comparisons > allowed:  # even a match is in doubt, under a negated recursion
                return UNDECIDED, []
            return (FOUND, [found[atom] for atom in self.atoms]) if found else (ABSENT, [])

        return judged


def _is_bound_hydrogen(atom: Any) -> bool:
    tests = _required(atom)
    is_hydrogen = tests.get("AtomAtomicNum", tests.get("AtomType")) == 1
    return is_hydrogen and atom.GetDegree() == 1 and atom.GetNeighbors()[0].GetAtomicNum() != 1


def _required(part: Any) -> dict[str, int]:
    """The tests of an atom or a bond that stand under no `or` and no `not`."""
    tests, skipped_below = {}, None
    for line in part.DescribeQuery().splitlines():
        text = line.lstrip()
        depth = len(line) - len(text)
        if skipped_below is None or depth <= skipped_below:
            skipped_below = None if text in ("AtomAnd", "BondAnd") else depth
            if test := _TEST.fullmatch(text):
                tests[test[1]] = int(test[2])
    return tests


def _atom_label(atom: Any) -> list[Any]:
    tests = _required(atom)
    element, aromatic = tests.get("AtomAtomicNum"), None
    if "AtomType" in tests:
        aromatic, element = divmod(tests["AtomType"], _AROMATIC_TYPE)
    symbol = _SYMBOLS[element] if element is not None and element < len(_SYMBOLS) else None
    return [symbol, None, tests.get("AtomFormalCharge"), None, aromatic]


@cache
def _meanings() -> dict[int, Any]:
    """The way back from the hashes of bond labels, and of the entries of atom labels."""
    entries = [(0, symbol) for symbol in _SYMBOLS]
    entries += [(position, number) for position in range(1, 6) for number in range(-16, 65)]
    values = [_SYMBOLS.index(value) if position == 0 else value for position, value in entries]
    hashes = hash_labels([*entries, *_BOND_TYPES], {}).tolist()
    return dict(zip(hashes, [*values, *_BOND_TYPES.values()], strict=True))


class _Rebuilder:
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
