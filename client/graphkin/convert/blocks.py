"""Molecules from the text of MOL, mol2 and PDB records. `settings` are those of `graph_of`."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

from graphkin.convert.fields import Graph
from graphkin.convert.molecules import graph_of, parsed, quietly, refuse_huge, refuse_many_atoms

# isort: split
# After the import above, which says what to install if RDKit is missing.
from rdkit import Chem

_AS_WRITTEN = {"sanitize": False, "removeHs": False}
_MOST_ATOMS_FOR_ORDERS = 200
_MOST_TRIALS = 10_000
_CARBON_WITH_HYDROGEN = Chem.MolFromSmarts("[#6][#1]")
_LOW_SULFUR = Chem.MolFromSmarts("[#16;D1,D2]")
_MULTIPLE_BOND = Chem.MolFromSmarts("*!-*")
_SINGLE_BOND = Chem.MolFromSmarts("[#6;!$(*!-*)]-[#6,#7,#8]")
# In angstroms, by the other atom's element. A single bond between saturated atoms is 0.1 longer.
_SHORTEST_SINGLE_BOND = {6: 1.42, 7: 1.33, 8: 1.29}


def from_mol_block(block: str, **settings: Any) -> Graph:
    parse = partial(Chem.MolFromMolBlock, block, strictParsing=False, **_AS_WRITTEN)
    with quietly():
        return graph_of(parsed(parse, "a valid MOL block"), **settings)


def from_mol2_block(block: str, **settings: Any) -> Graph:
    from graphkin.convert.tripos import settle

    parse = partial(Chem.MolFromMol2Block, block, cleanupSubstructures=False, **_AS_WRITTEN)
    with quietly():
        molecule = parsed(parse, "valid mol2 with SYBYL atom types")
        if settings.get("bounded"):
            refuse_huge(molecule)
        settle(molecule, has_charges="@<TRIPOS>UNITY_ATOM_ATTR" in block)
        return graph_of(molecule, stereo_from_3d=True, **settings)


def from_pdb_block(block: str, **settings: Any) -> Graph:
    """The graph has a `warning` if some bond orders are evidently missing."""
    if settings.get("bounded"):
        # Before parsing, which compares the positions of atoms pair by pair if they are crowded.
        refuse_many_atoms(block.count("ATOM  ") + block.count("HETATM"))
    with quietly():
        molecule = parsed(partial(Chem.MolFromPDBBlock, block, **_AS_WRITTEN), "valid PDB")
        if settings.get("bounded"):
            refuse_huge(molecule)
        molecule = _with_bond_orders(molecule)
        residues = _residues_without_orders(molecule)
        graph = graph_of(molecule, stereo_from_3d=True, **settings)
    if residues:
        graph["warning"] = (
            f"gives no bond orders for {', '.join(sorted(residues)[:10])}, whose bonds were "
            "read as single: use SDF or mol2 for small molecules"
        )
    return graph


def _with_bond_orders(molecule: Any) -> Any:
    """A small molecule's hydrogens settle the orders that its file leaves out."""
    if (
        molecule.GetNumAtoms() <= _MOST_ATOMS_FOR_ORDERS
        and molecule.HasSubstructMatch(_CARBON_WITH_HYDROGEN)
        and not molecule.HasSubstructMatch(_MULTIPLE_BOND)
    ):
        from rdkit.Chem.rdDetermineBonds import DetermineBondOrders

        trial, charge = Chem.Mol(molecule), Chem.GetFormalCharge(molecule)
        # RDKit would make cations of these, which bond as oxygen does.
        sulfurs = [trial.GetAtomWithIdx(at) for (at,) in trial.GetSubstructMatches(_LOW_SULFUR)]
        for atom in sulfurs:
            atom.SetAtomicNum(8)
        with suppress(ValueError, RuntimeError, IndexError):
            DetermineBondOrders(trial, charge, embedChiral=False, maxIterations=_MOST_TRIALS)
            for atom in sulfurs:
                atom.SetAtomicNum(16)
            return trial
    return molecule


def _residues_without_orders(molecule: Any) -> set[str]:
    """Those with only single bonds, some too short to be. RDKit knows the standard residues."""
    if not molecule.GetNumAtoms():
        return set()

    def residue(atom: int) -> str:
        return str(molecule.GetAtomWithIdx(atom).GetPDBResidueInfo().GetResidueName()).strip()

    def bonds(pattern: Any) -> Any:
        most = 4 * molecule.GetNumAtoms()
        return molecule.GetSubstructMatches(pattern, uniquify=False, maxMatches=most)

    places = molecule.GetConformer().GetPositions().tolist()
    suspects = {
        residue(carbon)
        for carbon, other in bonds(_SINGLE_BOND)
        if 1 < (length := math.dist(places[carbon], places[other])) < _SHORTEST_SINGLE_BOND[6]
        and length < _SHORTEST_SINGLE_BOND[molecule.GetAtomWithIdx(other).GetAtomicNum()]
    }
    return suspects and suspects - {residue(atom) for atom, _ in bonds(_MULTIPLE_BOND)}
