"""Bond orders and charges of a mol2 record, which states neither in full.

RDKit's own guesses hold only for one program's files: from others it makes caffeine a trication,
and without hydrogens it makes methanol an anion.
"""

from typing import Any

import networkx as nx
from rdkit import Chem

from graphkin.errors import ConversionError

_USUAL_VALENCE = {"C": 4, "N": 3, "O": 2, "P": 3, "S": 2}
_MOST_CONJUGATED_ATOMS = 300
_DOUBTFUL = Chem.MolFromSmarts("[!+0,$([D1]:*),#6&v{0-3}]")


def settle(molecule: Any, *, has_charges: bool) -> None:
    """Resolve "ar" bonds, then give charges and hydrogens. `has_charges`: the record lists some."""
    has_hydrogens = molecule.GetNumHeavyAtoms() < molecule.GetNumAtoms()
    molecule.UpdatePropertyCache(strict=False)
    if has_hydrogens and not molecule.HasSubstructMatch(_DOUBTFUL):
        return
    atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
    symbols = [atom.GetSymbol() for atom in atoms]
    kinds = [atom.GetProp("_TriposAtomType") for atom in atoms]
    valences = [0] * len(atoms)
    open_bonds = nx.Graph()
    for index, atom in enumerate(atoms):
        atom.SetIsAromatic(False)
        for bond in atom.GetBonds():
            other, order = bond.GetOtherAtomIdx(index), bond.GetBondTypeAsDouble()
            if order == 1.5 or "C.cat" in (kinds[index], kinds[other]):
                bond.SetBondType(Chem.BondType.SINGLE)
                bond.SetIsAromatic(False)
                open_bonds.add_edge(index, other, bond=bond)
                order = 1
            valences[index] += int(order)

    def make_double(first: int, second: int) -> None:
        open_bonds[first][second]["bond"].SetBondType(Chem.BondType.DOUBLE)
        valences[first] += 1
        valences[second] += 1

    # Oxo groups: carboxylates, nitro groups, phosphates and sulfonates.
    for oxygen in [at for at in open_bonds if symbols[at] == "O" and valences[at] == 1]:
        for center in open_bonds[oxygen]:
            is_full = atoms[center].GetDegree() == 4
            if valences[center] < {"P": 5, "S": 6 if is_full else 4}.get(symbols[center], 4):
                make_double(center, oxygen)

    def gain(atom: int) -> int:
        """From a double bond: carbon must have one, and a full atom would become a cation."""
        room = _USUAL_VALENCE.get(symbols[atom], 0) - valences[atom]
        if symbols[atom] == "C":
            is_unsaturated = valences[atom] > atoms[atom].GetDegree()
            return 100 if room > 0 and not is_unsaturated else -1000
        if kinds[atom] in ("N.pl3", "N.am") and room > 0 and not has_hydrogens:
            return -5  # its type says that it has three neighbours
        return 10 if room > 0 else -1000 if room < 0 else -20 if symbols[atom] == "N" else -40

    for system in nx.connected_components(open_bonds):
        if len(system) > _MOST_CONJUGATED_ATOMS:
            raise ConversionError(f"has {len(system):,} atoms in one aromatic system: use SDF")
        gains = {atom: gain(atom) for atom in system}
        choices = nx.Graph()
        for first, second in open_bonds.edges(sorted(system)):
            if (weight := gains[first] + gains[second]) > 0:
                choices.add_edge(first, second, weight=weight)
        for first, second in nx.max_weight_matching(choices):
            make_double(first, second)

    for atom, symbol, kind, valence in zip(atoms, symbols, kinds, valences, strict=True):
        if symbol not in _USUAL_VALENCE:
            continue
        atom.SetNoImplicit(False)
        atom.SetNumRadicalElectrons(0)
        if has_charges and atom.GetFormalCharge():
            continue
        excess = valence - _USUAL_VALENCE[symbol]
        is_oxide = symbol == "O" and any(
            symbols[other.GetIdx()] == "N" and valences[other.GetIdx()] == 4
            for other in atom.GetNeighbors()
        )
        if symbol != "C" and (excess == 1 or kind == "N.4"):
            atom.SetFormalCharge(1)
        elif symbol != "C" and excess == -1 and (has_hydrogens or kind == "O.co2" or is_oxide):
            atom.SetFormalCharge(-1)
        else:
            atom.SetFormalCharge(0)
