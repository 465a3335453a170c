"""Stereochemistry and isotopes, against RDKit's canonical SMILES."""

import itertools

import msgspec
import networkx as nx
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem, rdEnumerateStereoisomers

from graphkin import to_graph
from graphkin.convert.molecules import from_smiles
from graphkin_kernels import GraphBatch
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.stereo import Stereo, renumbered

SKELETONS = [
    "OCC1OC(O)C(O)C(O)C1O",
    "OC(=O)C(O)C(O)C(=O)O",
    "OC(=O)C(O)C(O)C(O)C(=O)O",
    "CC1CCC(C)CC1",
    "CC=CC(C)=C(F)Cl",
    "CC=CC(O)C=CC",
    "CS(=O)CC=NO",
    "[2H]C(C)O",
    "[2H]C([3H])(C)O",
    "[2H]C(C)=CC",
    "[13CH3]C(C)O",
    "CC(F)(Cl)C12CCC(C1)NC2",
]


def network(graph):
    result = nx.Graph()
    result.add_nodes_from((at, {"label": x}) for at, x in enumerate(graph["node_labels"]))
    result.add_edges_from(
        (*ends, {"label": x}) for ends, x in zip(graph["edges"], graph["edge_labels"], strict=True)
    )
    return result


def is_identical(a, b):
    def stereo(graph, numbers):
        return renumbered(
            msgspec.convert(graph.get("stereo"), Stereo | None), graph["edges"], numbers
        )

    matcher = nx.isomorphism.GraphMatcher(network(a), network(b), dict.__eq__, dict.__eq__)
    wanted = stereo(b, range(b["num_nodes"]))
    return any(stereo(a, matching) == wanted for matching in matcher.isomorphisms_iter())


def isomers(smiles):
    enumerator = rdEnumerateStereoisomers.StereoisomerEnumerator(Chem.MolFromSmiles(smiles))
    found = {Chem.MolToSmiles(molecule) for molecule in iter(enumerator.next, None)}
    return sorted(set(map(Chem.CanonSmiles, found)))[:8]


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_spellings_of_an_isomer_agree_and_isomers_differ(skeleton):
    forms = [skeleton, *isomers(skeleton)]
    assert len(forms) > 2
    graphs = list(map(from_smiles, forms))
    assert not any(is_identical(a, b) for a, b in itertools.combinations(graphs, 2))
    for form, graph in zip(forms, graphs, strict=True):
        molecule = Chem.MolFromSmiles(form)
        for source in (molecule, Chem.AddHs(molecule)):
            for spelling in Chem.MolToRandomSmilesVect(source, 4, randomSeed=1):
                assert is_identical(graph, from_smiles(spelling)), spelling
            assert is_identical(graph, to_graph(source))


@pytest.mark.parametrize("skeleton", SKELETONS[:-1])
def test_drawings_and_conformers_give_the_same_isomer(read, skeleton):
    for smiles in isomers(skeleton)[:3]:
        drawn = Chem.MolFromSmiles(smiles)
        solid = Chem.AddHs(drawn)
        AllChem.EmbedMolecule(solid, randomSeed=1)
        for graph in read("m.sdf", "$$$$\n".join(map(Chem.MolToMolBlock, (drawn, solid)))):
            assert is_identical(graph, from_smiles(smiles))
            assert is_identical(graph, from_smiles(graph["metadata"]["smiles"]))


@pytest.mark.parametrize(
    ("smiles", "stereo"),
    [
        ("N[C@@](C)(O)F", {"centers": [[1, 1]]}),
        ("N[C@@H](C)O", {"centers": [[1, 1]]}),
        ("F/C=C\\F", {"double_bonds": [[1, 2, 1]]}),
        ("F/C=C/F", {"double_bonds": [[1, 2, -1]]}),
        ("[H]/N=C(/C)O", {"double_bonds": [[0, 1, -1]]}),
        ("[2H]/C=C/C", {"double_bonds": [[0, 1, 1]], "hydrogen_isotopes": [[0, 2]]}),
        ("[2H][13CH2]O", {"isotopes": [[0, 13]], "hydrogen_isotopes": [[0, 2]]}),
        ("C[C@H](C)O", None),
        ("C/C(C)=C/C", None),
        ("CCO", None),
    ],
)
def test_the_stored_form_is_pinned(smiles, stereo):
    assert from_smiles(smiles).get("stereo") == stereo


def test_a_racemate_equals_its_mirror_image_and_neither_enantiomer():
    left, right, other = "C[C@H](O)[C@H](C)N", "C[C@@H](O)[C@@H](C)N", "C[C@H](O)[C@@H](C)N"
    racemate = from_smiles(f"{left} |&1:1,3|")
    assert is_identical(racemate, from_smiles(f"{right} |&1:1,3|"))
    for smiles in (left, right, f"{other} |&1:1,3|", f"{left} |o1:1,3|"):
        assert not is_identical(racemate, from_smiles(smiles))


def test_an_object_whose_double_bond_was_set_by_hand():
    molecule = Chem.MolFromSmiles("FC=CF")
    bond = molecule.GetBondWithIdx(1)
    bond.SetStereoAtoms(0, 3)
    bond.SetStereo(Chem.BondStereo.STEREOCIS)
    assert to_graph(molecule)["stereo"] == {"double_bonds": [[1, 2, 1]]}


def test_a_table_of_isomers_has_no_duplicates(read):
    graphs = read("m.csv", "smiles\nN[C@H](C)O\nN[C@@H](C)O\nF/C=C/F\nF/C=C\\F\n")
    assert not any(is_identical(a, b) for a, b in itertools.combinations(graphs, 2))
    assert graphs[0]["node_labels"] == graphs[1]["node_labels"]


@pytest.mark.parametrize(
    "stereo", [{"centers": [[2, 1]]}, {"centers": [[0, 0]]}, {"racemic": [[5]]}, {"axes": []}, [1]]
)
def test_bad_stereo_is_refused(stereo):
    with pytest.raises(InvalidGraph, match=r"graphs\[0\].stereo"):
        GraphBatch.from_graphs([{"edges": [[0, 1]], "stereo": stereo}])
