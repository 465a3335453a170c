"""Molecules as graphs, through RDKit.

A node is a heavy atom, labelled [element, degree, charge, hydrogens, aromatic, in ring]. An edge
is a bond, labelled by its type. Any change to these labels changes every score and must raise
`LABELLING_VERSION`.
"""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

from graphkin.convert.fields import Graph
from graphkin.errors import ConversionError, GraphkinError

try:
    from rdkit import Chem, rdBase
except ImportError as error:
    raise GraphkinError("reading molecules needs RDKit: pip install rdkit") from error

from graphkin.convert.stereo import perceive_stereo, stereo_of

LABELLING_VERSION = 1

# The steps of sanitising that the labels depend on. Valences are left unchecked, since real
# collections hold metal complexes that fail the check and are perfectly good graphs.
_PERCEPTION = (
    Chem.SANITIZE_CLEANUP
    | Chem.SANITIZE_CLEANUP_ORGANOMETALLICS
    | Chem.SANITIZE_SYMMRINGS
    | Chem.SANITIZE_KEKULIZE
    | Chem.SANITIZE_FINDRADICALS
    | Chem.SANITIZE_SETAROMATICITY
    | Chem.SANITIZE_ADJUSTHS
)

_SMILES = Chem.SmilesParserParams()
_SMILES.sanitize = _SMILES.removeHs = _SMILES.parseName = False

# RDKit would keep hydrogens that only serve stereochemistry or isotopes, which labels ignore.
_HYDROGENS = Chem.RemoveHsParameters()
_HYDROGENS.removeDefiningBondStereo = _HYDROGENS.removeIsotopes = True
_HYDROGENS.removeNontetrahedralNeighbors = _HYDROGENS.removeDummyNeighbors = True
_PLAIN_HYDROGENS = Chem.RemoveHsParameters()
_HYDROGENS.showWarnings = _PLAIN_HYDROGENS.showWarnings = False

_SYMBOLS = [Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(119)]
_ATOM_GETTERS = (
    Chem.Atom.GetAtomicNum,
    Chem.Atom.GetFormalCharge,
    Chem.Atom.GetTotalNumHs,
    Chem.Atom.GetIsAromatic,
    Chem.Atom.IsInRing,
)
_BOND_OF_ORDER = {1.0: "single", 1.5: "aromatic", 2.0: "double", 3.0: "triple"}
_MOST_ATOMS_FOR_MATRIX = 300
_MOST_ATOMS_FOR_SMILES = 500

# Finding rings takes time that grows with the square of a molecule's size, or faster.
_MOST_CHARACTERS, _MOST_ATOMS, _MOST_RINGS = 50_000, 5_000, 500
_MOST_ATOMS_TO_STANDARDIZE, _MOST_SMARTS_CHARACTERS = 1_000, 4_000

_STEREO_OR_ISOTOPE = re.compile(r"[@/\\|]|\[\d")
_LOG_PREFIX = re.compile(r"^\[[\d:]+\] (SM(ILE|ART)S Parse Error: )?", re.MULTILINE)
_LOG_LOCK = threading.RLock()


class BadSmiles(ConversionError):
    """The SMILES at `position` in a list has a `problem`."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(position, problem)
        self.position, self.problem = position, problem

    def __str__(self) -> str:
        return f"smiles[{self.position}]: {self.problem}"


def from_smiles(text: str, standardize: bool = False, *, bounded: bool = True) -> Graph:
    """The graph of a SMILES, which is kept as `metadata.smiles`, or a `ConversionError`.

    `standardize` strips counter-ions and brings groups and charges to RDKit's standard form.
    If `bounded`, a molecule that could take more than about a second is refused.
    """
    text = text.strip()
    if bounded and len(text) > _MOST_CHARACTERS:
        raise ConversionError(
            f"the SMILES has {len(text):,} characters, past the limit of {_MOST_CHARACTERS:,}"
        )
    # RDKit ignores other characters at either end, which would hide a damaged cell.
    if not (text.isascii() and text.replace("\t", " ").isprintable()):
        odd = next(char for char in text if not " " <= char <= "~")
        raise ConversionError(f"{text[:80]!r} is not valid SMILES: it holds {odd!r}")
    with quietly():
        molecule = parsed(partial(Chem.MolFromSmiles, text, _SMILES), "valid SMILES", text)
        if "|" in text:
            Chem.SetDoubleBondNeighborDirections(molecule)
        return graph_of(molecule, smiles=text, standardize=standardize, bounded=bounded)


def from_many_smiles(texts: Iterable[str], standardize: bool = False) -> list[Graph]:
    """`from_smiles` of each, or `BadSmiles` for the first that fails."""
    graphs: list[Graph] = []
    try:
        for text in texts:
            graphs.append(from_smiles(text, standardize))
    except ConversionError as error:
        raise BadSmiles(len(graphs), str(error)) from None
    return graphs


def query_from_smarts(text: str) -> Any:
    """RDKit's query for a SMARTS, with plain hydrogens merged into their neighbours."""
    text = text.strip()
    if len(text) > _MOST_SMARTS_CHARACTERS:
        raise ConversionError(f"it is past the limit of {_MOST_SMARTS_CHARACTERS:,} characters")
    # RDKit would take all after a space for a name.
    if odd := next((char for char in text if not " " < char <= "~"), None):
        raise ConversionError(f"{text[:80]!r} is not valid SMARTS: it holds {odd!r}")
    with quietly():
        return parsed(partial(Chem.MolFromSmarts, text, mergeHs=True), "valid SMARTS", text)


def from_molecule(molecule: Any, standardize: bool = False) -> Graph:
    with quietly():
        molecule = Chem.Mol(molecule)
        # Stereo is perceived anew from the directions of single bonds, which an object may lack.
        Chem.SetDoubleBondNeighborDirections(molecule)
        return graph_of(molecule, standardize=standardize)


@contextmanager
def quietly() -> Iterator[None]:
    """RDKit's logs belong to the process, so threads take turns. It holds the GIL anyway."""
    with _LOG_LOCK, rdBase.BlockLogs():
        yield


def parsed(parse: Callable[[], Any], what: str, text: str | None = None) -> Any:
    """The molecule that an RDKit parser gives, or an error with the reason that it logs."""
    # Older releases of RDKit cannot hand over their log.
    with getattr(rdBase, "CaptureErrorLog", nullcontext)() as log:
        try:
            molecule = parse()
        except (RuntimeError, ValueError):
            molecule = None
    if molecule is not None:
        return molecule
    problem = f"is not {what}" if text is None else f"{text[:80]!r} is not {what}"
    try:
        messages = _LOG_PREFIX.sub("", log.messages if log else "").strip()
    except UnicodeError:  # the log quotes part of a character
        messages = ""
    if reason := re.split(r" for input:| while parsing|\n", messages)[0].strip("*: ")[:200]:
        problem += f": {reason}"
    if position := re.search(r"around position (\d+)", messages):
        problem += f" near character {position[1]}"
    raise ConversionError(problem)


def graph_of(
    molecule: Any,
    *,
    smiles: str | None = None,
    stereo_from_3d: bool = False,
    coordinates: bool = False,
    standardize: bool = False,
    bounded: bool = False,
) -> Graph:
    """The graph of a molecule as parsed, which this changes. Call it `quietly`.

    `smiles` is written if it is not given.
    """
    if not molecule.GetNumAtoms():
        raise ConversionError("the molecule has no atoms")
    if bounded:
        refuse_huge(molecule)
    if bounded and standardize:
        refuse_many_atoms(molecule.GetNumAtoms(), _MOST_ATOMS_TO_STANDARDIZE, " for standardize")
    try:
        Chem.SanitizeMol(molecule, _PERCEPTION)
        if stereo_from_3d:
            Chem.AssignAtomChiralTagsFromStructure(molecule)
            Chem.DetectBondStereochemistry(molecule)
        written = molecule = _without(_PLAIN_HYDROGENS, molecule)
        if standardize:
            molecule = _standardized(molecule)
        skeleton, nodes = _skeleton(molecule)
        graph = _labelled(skeleton, coordinates)
        if smiles is None or _STEREO_OR_ISOTOPE.search(smiles):
            perceive_stereo(molecule)
        if smiles is None and written.GetNumAtoms() <= _MOST_ATOMS_FOR_SMILES:
            smiles = Chem.MolToSmiles(written, canonical=False)
        # Most molecules have nothing to say, which their SMILES shows sooner than their atoms.
        has_marks = smiles is None or _STEREO_OR_ISOTOPE.search(smiles)
        if has_marks and (stereo := stereo_of(molecule, nodes)):
            graph["stereo"] = stereo
    except (ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise ConversionError(f"the molecule is not valid: {reason}") from None
    if smiles:
        graph["metadata"] = {"smiles": smiles}
    return graph


def refuse_many_atoms(atoms: int, limit: int = _MOST_ATOMS, purpose: str = "") -> None:
    if atoms > limit:
        raise ConversionError(
            f"the molecule has {atoms:,} atoms, past the limit of {limit:,}{purpose}"
        )


def refuse_huge(molecule: Any) -> None:
    refuse_many_atoms(atoms := molecule.GetNumAtoms())
    if (bonds := molecule.GetNumBonds()) > _MOST_RINGS:
        rings = bonds - atoms + len(Chem.GetMolFrags(molecule))
        if rings > _MOST_RINGS:
            raise ConversionError(
                f"the molecule has {rings:,} rings, past the limit of {_MOST_RINGS:,}"
            )


def _without(hydrogens: Any, molecule: Any) -> Any:
    if molecule.GetNumHeavyAtoms() == molecule.GetNumAtoms():
        return molecule
    molecule = Chem.RemoveHs(molecule, hydrogens, sanitize=False)
    molecule.UpdatePropertyCache(strict=False)
    Chem.FastFindRings(molecule)
    return molecule


def _skeleton(molecule: Any) -> tuple[Any, Sequence[int]]:
    """The molecule with only the atoms that are nodes, and their numbers in the whole."""
    if molecule.GetNumHeavyAtoms() == molecule.GetNumAtoms():
        return molecule, range(molecule.GetNumAtoms())
    for atom in molecule.GetAtoms():
        atom.SetIntProp("_number", atom.GetIdx())
    skeleton = _without(_HYDROGENS, molecule)
    return skeleton, [atom.GetIntProp("_number") for atom in skeleton.GetAtoms()]


@cache
def _standardizing_steps() -> list[Callable[[Any], Any]]:
    """Those of RDKit's ChargeParent, which would build them anew for each molecule."""
    from rdkit.Chem.MolStandardize import rdMolStandardize

    normalizer = rdMolStandardize.Normalizer()

    def normalize(molecule: Any) -> Any:
        # Its copying form builds every product at each step: minutes for 200 sulfoxides.
        normalizer.normalizeInPlace(molecule)
        return molecule

    return [
        rdMolStandardize.MetalDisconnector().Disconnect,
        normalize,
        rdMolStandardize.Reionizer().reionize,
        rdMolStandardize.LargestFragmentChooser(preferOrganic=True).choose,
        rdMolStandardize.Uncharger().uncharge,
    ]


def _standardized(molecule: Any) -> Any:
    for step in _standardizing_steps():
        try:
            molecule = step(molecule)
        except Chem.AtomValenceException as error:
            raise ValueError(f"{error}, so it cannot be standardized") from None
        molecule.UpdatePropertyCache(strict=False)
    Chem.SanitizeMol(molecule, _PERCEPTION)
    return molecule


def _labelled(molecule: Any, coordinates: bool) -> Graph:
    size = molecule.GetNumAtoms()
    edges, edge_labels = _bonds(molecule)
    atoms = list(map(molecule.GetAtomWithIdx, range(size)))
    columns = [map(getter, atoms) for getter in _ATOM_GETTERS]
    degrees = [0] * size
    for first, second in edges:
        degrees[first] += 1
        degrees[second] += 1
    node_labels = [
        [_SYMBOLS[element], degree, charge, hydrogens, +is_aromatic, +is_in_ring]
        for degree, element, charge, hydrogens, is_aromatic, is_in_ring in zip(
            degrees, *columns, strict=True
        )
    ]
    graph = {
        "num_nodes": size,
        "edges": edges,
        "node_labels": node_labels,
        "edge_labels": edge_labels,
    }
    if coordinates:
        graph["node_attributes"] = molecule.GetConformer().GetPositions().tolist()
    return graph


def _bonds(molecule: Any) -> tuple[list[list[int]], list[Any]]:
    """Bonds in order of their atoms, with their types."""
    if (size := molecule.GetNumAtoms()) <= _MOST_ATOMS_FOR_MATRIX:
        # One call for all the orders is several times quicker than asking each bond. A dative
        # bond fills only one of its two cells, and a bond of unknown order none.
        orders = Chem.GetAdjacencyMatrix(molecule, useBO=True, force=True).ravel()
        cells = orders.astype(bool).nonzero()[0]
        if len(cells) == 2 * molecule.GetNumBonds():
            cells = cells[_is_upper(size)[cells]]
            labels = list(map(_BOND_OF_ORDER.get, orders[cells].tolist()))
            if None not in labels:
                return [[cell // size, cell % size] for cell in cells.tolist()], labels
    bonds = sorted(
        (sorted((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())), bond.GetBondType().name.lower())
        for atom in molecule.GetAtoms()
        for bond in atom.GetBonds()
        if bond.GetBeginAtomIdx() == atom.GetIdx()
    )
    return [ends for ends, _ in bonds], [label for _, label in bonds]


@cache
def _is_upper(size: int) -> Any:
    """For each cell of a flattened square matrix, whether it lies above the diagonal."""
    return ~np.tri(size, dtype=bool).ravel()
