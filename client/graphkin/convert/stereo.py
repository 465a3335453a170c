"""A molecule's stereochemistry and isotopes, as the compact form's `stereo`.

docs/molecules.md defines the signs. They refer to node numbers, so no ranking is stored.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from rdkit import Chem

_SIGN_OF_TAG = {Chem.CHI_TETRAHEDRAL_CW: 1, Chem.CHI_TETRAHEDRAL_CCW: -1}
_SIGN_OF_BOND = {
    Chem.BondStereo.STEREOZ: 1,
    Chem.BondStereo.STEREOCIS: 1,
    Chem.BondStereo.STEREOE: -1,
    Chem.BondStereo.STEREOTRANS: -1,
}
_KEY_OF_GROUP = {
    Chem.StereoGroupType.STEREO_AND: "racemic",
    Chem.StereoGroupType.STEREO_OR: "relative",
}
_DOUBLE_BOND = Chem.MolFromSmarts("[!D1]=[!D1]")


def perceive_stereo(molecule: Any) -> None:
    """Turn marks into configurations. This may change hydrogen counts, so label atoms first."""
    Chem.SetConjugation(molecule)
    Chem.SetHybridization(molecule)
    # Cleaning drops the marks that mean nothing, as in C[C@H](C)O.
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)


def stereo_of(molecule: Any, nodes: Sequence[int]) -> dict[str, list[Any]]:
    """Of a perceived molecule. `nodes` are the atoms that are nodes; the rest are hydrogens."""
    size: int = molecule.GetNumAtoms()
    atoms = list(map(molecule.GetAtomWithIdx, range(size)))
    masses: list[int] = list(map(Chem.Atom.GetIsotope, atoms))
    node_of = {atom: node for node, atom in enumerate(nodes)}
    implicit_hydrogen, lone_pair = size, 2 * size + max(masses) + 1

    def rank(atom: int) -> int:
        return node_of.get(atom, implicit_hydrogen + masses[atom])

    def neighbours(atom: int) -> list[int]:
        return [bond.GetOtherAtomIdx(atom) for bond in atoms[atom].GetBonds()]

    def unwritten(atom: int) -> int:
        return implicit_hydrogen if atoms[atom].GetTotalNumHs() else lone_pair

    centers = []
    for atom, tag in enumerate(map(Chem.Atom.GetChiralTag, atoms)):
        if tag in _SIGN_OF_TAG and atom in node_of:
            # RDKit's tag follows the order of the atom's bonds, with what is unwritten last.
            ranks = [*map(rank, neighbours(atom)), unwritten(atom)][:4]
            centers.append([node_of[atom], _SIGN_OF_TAG[tag] * _parity(ranks)])

    double_bonds = []
    for ends in molecule.GetSubstructMatches(_DOUBLE_BOND, maxMatches=size):
        bond = molecule.GetBondBetweenAtoms(*ends)
        if sign := _SIGN_OF_BOND.get(bond.GetStereo()):
            ends = (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())
            for end, reference in zip(ends, bond.GetStereoAtoms(), strict=True):
                others = [rank(atom) for atom in neighbours(end) if atom not in ends]
                sign *= 1 if rank(reference) == min(*others, unwritten(end)) else -1
            double_bonds.append([*sorted(node_of[end] for end in ends), sign])

    heavy = [(atom, mass) for atom, mass in enumerate(masses) if mass]
    stereo: dict[str, list[Any]] = {
        "centers": centers,
        "double_bonds": double_bonds,
        "isotopes": [[node_of[atom], mass] for atom, mass in heavy if atom in node_of],
        "hydrogen_isotopes": [
            [node_of[neighbours(atom)[0]], mass] for atom, mass in heavy if atom not in node_of
        ],
    }
    for group in molecule.GetStereoGroups():
        members = {node_of.get(atom.GetIdx()) for atom in group.GetAtoms()}
        grouped = [node for node, _ in centers if node in members]
        if grouped and (key := _KEY_OF_GROUP.get(group.GetGroupType())):
            stereo.setdefault(key, []).append(grouped)
    return {key: sorted(items) for key, items in stereo.items() if items}


def _parity(ranks: Iterable[int]) -> int:
    return -1 if sum(a > b for a, b in combinations(ranks, 2)) % 2 else 1
