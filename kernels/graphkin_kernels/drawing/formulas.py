"""Structural formulas, as RDKit draws them."""

from contextlib import suppress
from itertools import combinations
from typing import Any
from xml.etree import ElementTree

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from graphkin_kernels.arrays import Floats
from graphkin_kernels.drawing.answers import BOND_LENGTH, FormulaPath
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.io.compact import CompactGraph
from graphkin_kernels.graphs.io.smiles import rdkit_silenced
from graphkin_kernels.graphs.labels import labels_by_hash
from graphkin_kernels.graphs.stereo import Stereo
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.rebuilding import BOND_TYPES, SYMBOLS, MoleculeBuilder

# RDKit cannot be stopped, and its time grows quickly with both.
_MOST_ATOMS, _MOST_RINGS = 600, 80
_RDKIT_BOND_LENGTH = 1.5
_GROUP_TYPES = Chem.StereoGroupType.STEREO_AND, Chem.StereoGroupType.STEREO_OR


def formula(graph: CompactGraph, batch: GraphBatch) -> tuple[Floats, list[FormulaPath]] | None:
    """The atoms' positions, in bonds, and what to paint. None if the graph is no molecule."""
    count = len(batch.node_labels)
    if graph.directed or count > _MOST_ATOMS or len(batch.edges) > count + _MOST_RINGS:
        return None
    with rdkit_silenced(), suppress(RuntimeError, ValueError):  # RDKit finds it no molecule
        if molecule := molecule_of(graph, batch):
            points, paths = _depict(molecule)
            return points[:count], paths
    return None


def molecule_of(graph: CompactGraph, batch: GraphBatch) -> Any:
    """RDKit's molecule, with its configurations. Its first atoms are the nodes."""
    if all(label in SYMBOLS for label in graph.node_labels or [None]):
        return _from_elements(graph, batch) if graph.edge_labels else None
    molecule = MoleculeBuilder(CodedGraphs.of(batch), hydrogens=True, radicals=True).molecule(0)
    if molecule and graph.stereo:
        _configure(molecule, graph.stereo, len(batch.node_labels))
    return molecule


def _from_elements(graph: CompactGraph, batch: GraphBatch) -> Any:
    """For atoms that are labelled by their element alone. Hydrogens fill what valence is left."""
    molecule, names = Chem.RWMol(), labels_by_hash(graph.edge_labels or [])
    for symbol in graph.node_labels or []:
        molecule.AddAtom(Chem.Atom(symbol))
    for (begin, end), label in zip(batch.edges.tolist(), batch.edge_labels.tolist(), strict=True):
        name = names.get(label)
        if name is not None and name not in BOND_TYPES:
            return None
        molecule.AddBond(begin, end, BOND_TYPES[name or "single"])
    Chem.SanitizeMol(molecule)
    return molecule


def _configure(molecule: Any, stereo: Stereo, nodes: int) -> None:
    """Turn the signs of `stereo` into RDKit's marks. Atoms past `nodes` are hydrogens."""

    def rank(atom: Any) -> int:
        return int(atom.GetIdx() if atom.GetIdx() < nodes else nodes + atom.GetIsotope())

    def unwritten(atom: Any) -> float:
        return nodes if atom.GetTotalNumHs() else np.inf  # a hydrogen, or else a lone pair

    for node, sign in stereo.centers:
        atom = molecule.GetAtomWithIdx(node)
        # RDKit's tag follows the order of the atom's bonds, with what is unwritten last.
        ranks = [*map(rank, atom.GetNeighbors()), unwritten(atom)][:4]
        swaps = sum(a > b for a, b in combinations(ranks, 2))
        is_clockwise = sign * (-1) ** swaps == 1
        atom.SetChiralTag(Chem.CHI_TETRAHEDRAL_CW if is_clockwise else Chem.CHI_TETRAHEDRAL_CCW)
    for first, second, sign in stereo.double_bonds:
        if bond := molecule.GetBondBetweenAtoms(first, second):
            references, is_cis = [], sign == 1
            for end in (bond.GetBeginAtom(), bond.GetEndAtom()):
                others = (a for a in end.GetNeighbors() if a.GetIdx() not in (first, second))
                reference = min(others, key=rank)
                references.append(reference.GetIdx())
                is_cis ^= unwritten(end) < rank(reference)
            bond.SetStereoAtoms(*references)
            bond.SetStereo(Chem.BondStereo.STEREOCIS if is_cis else Chem.BondStereo.STEREOTRANS)
    molecule.SetStereoGroups(
        [
            Chem.CreateStereoGroup(kind, molecule, group)
            for kind, groups in zip(_GROUP_TYPES, (stereo.racemic, stereo.relative), strict=True)
            for group in groups
            if group
        ]
    )


def _depict(molecule: Any) -> tuple[Floats, list[FormulaPath]]:
    rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)
    rdDepictor.StraightenDepiction(molecule)
    canvas = rdMolDraw2D.MolDraw2DSVG(-1, -1)  # as large as the molecule needs
    options = canvas.drawOptions()
    options.scalingFactor = BOND_LENGTH / _RDKIT_BOND_LENGTH
    options.clearBackground = options.includeMetadata = False
    options.addStereoAnnotation = bool(molecule.GetStereoGroups())
    options.useCDKAtomPalette()  # whose yellows and greens can be read on white
    canvas.DrawMolecule(molecule)
    canvas.FinishDrawing()
    places = map(canvas.GetDrawCoords, range(molecule.GetNumAtoms()))
    points = np.array([(place.x, place.y) for place in places]) / BOND_LENGTH
    picture = ElementTree.fromstring(canvas.GetDrawingText())
    return points, [_path(shape.attrib) for shape in picture.iterfind("{*}path")]


def _path(attributes: dict[str, str]) -> FormulaPath:
    rules = (rule.partition(":") for rule in attributes.get("style", "").split(";"))
    style = attributes | {name: value for name, _, value in rules}
    return {
        "d": " ".join(style["d"].split()),
        "fill": style.get("fill", "none"),
        "stroke": style.get("stroke", "none"),
        "dashes": style.get("stroke-dasharray"),
    }
