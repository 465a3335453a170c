"""Patterns that RDKit judges: SMARTS, and molecules with isotopes or radicals.

It is given molecules rebuilt from the graphs, so the atoms that it finds are numbered as nodes.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from rdkit import Chem

from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.io.smiles import parse_smarts, rdkit_silenced
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.outcomes import ABSENT, FOUND, UNDECIDED
from graphkin_kernels.match.rebuilding import SYMBOLS, MoleculeBuilder
from graphkin_kernels.runtime.budget import Account, checkpoint

_LABEL_OF_ORDER = {1: "single", 2: "double", 3: "triple", 12: "aromatic"}
_AROMATIC_TYPE = 1000  # which RDKit adds to an element's number
_STEPS_PER_ITEM, _STEPS_PER_COMPARISON = 1500, 2000
_COMPARISONS_FOR_ANY_GRAPH = 100_000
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
            molecule = MoleculeBuilder(
                CodedGraphs.of(batch), hydrogens=True, radicals=True
            ).molecule(0)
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
        builder = MoleculeBuilder(graphs, hydrogens=hydrogens, radicals=self.reads_radicals)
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
                if (molecule := builder.molecule(row)) is None:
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
    symbol = SYMBOLS[element] if element is not None and element < len(SYMBOLS) else None
    return [symbol, None, tests.get("AtomFormalCharge"), None, aromatic]
