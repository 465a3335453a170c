"""Which graphs contain a pattern, against brute force, NetworkX and RDKit."""

import gzip

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem

from graphkin_kernels import (
    Cancelled,
    GraphBatch,
    GraphkinError,
    GraphkinWarning,
    TooExpensive,
    limits,
)
from graphkin_kernels.search import MATCH, Deletes, Index, Upserts, find_matches, match_index
from tests.graphs import dataset
from tests.match.match_definitions import PATTERN_LABELS, contains, is_placement, plain, small_graph

pytestmark = pytest.mark.filterwarnings("ignore:no (node|edge) of these graphs")

MOLECULES = r"""
    c1ccsc1 [c]1ccccc1 [H]/N=C(/C)CO N=C(C)CO CN=C(C)CO
    CC(=O)Oc1ccccc1C(=O)O c1ccc2ncccc2c1 O=C1CCN1 C[N+](C)(C)C CC(=O)[O-].[Na+] [13CH3]CO
    [2H]OC [2H]C([2H])([2H])O C[CH2] CC1(C)CCCC(C)(C)N1[O] *CC [1*]CC c1cc[nH]c1
    O=[N+]([O-])c1ccccc1 C/C=C/C C[C@H](N)C(=O)O C1CC2CCC1C2 N->[Pt](Cl)(Cl)<-N C#N [H][H]
    [Na+].[Cl-] Cn1ccnc1
""".split()  # noqa: SIM905
SMILES = r"""
    [H]c1ccsc1 [c]1ccccc1 [H]/N=C(/C)CO
    C CO C=O c1ccccc1 C1CCCCC1 [O-] [N+] N [13C] [13CH4] [2H]O [2H]C[2H] C[CH2] N[O] *C
    [1*]C [2*]C C~O C.C.O c1ccncc1 c1cc[nH]c1 C/C=C\C C[C@@H](N)C N->[Pt] [Na] [Na+] [H]OC
    O=C1CCN1
""".split()  # noqa: SIM905
SMARTS = r"""
    [OX2H] [CX3](=O)[OX1-,OX2H] c:n [#7;!H0] [R2] [r5] [$(C=O)]O [!C;!c] *~*~*~* [13C] [2H]
    C@C C!@C [N;+] [D3] [CH3][#8,#7] [v4;X4] a-A [C^2] [#6]=,#[#7,#8] C.N [nH] [#0]
    [!$(*~[#6])] [Pt]<-N [#6][2H] [x3] [#1]
""".split()  # noqa: SIM905


def index_of(graphs):
    return match_index(GraphBatch.from_graphs(graphs))


def placements(index, pattern, **options):
    found = find_matches(index, pattern, **options)
    assert not found.undecided
    assert found.total == len(found.matches)
    return {int(match.id): match.nodes for match in found.matches}


@pytest.mark.parametrize("induced", [False, True])
def test_small_graphs_of_every_kind_match_as_by_brute_force(induced):
    rng, hits = np.random.default_rng(induced), 0
    graphs = [small_graph(rng, int(rng.integers(1, 6)), rng.integers(12)) for _ in range(40)]
    index = index_of(graphs)
    for _ in range(120):
        pattern = small_graph(rng, int(rng.integers(1, 5)), rng.integers(5), PATTERN_LABELS)
        found = placements(index, pattern, induced=induced)
        assert list(found) == [n for n, g in enumerate(graphs) if contains(pattern, g, induced)]
        assert all(is_placement(pattern, graphs[n], nodes, induced) for n, nodes in found.items())
        hits += len(found)
    assert 200 < hits < 3000


def test_parallel_edges_are_shared_out_not_taken_greedily():
    def bundle(*labels):
        return {"edges": [[0, 1]] * len(labels), "edge_labels": labels, "multigraph": True}

    index = index_of([bundle("x", "y", "z"), bundle("x", "x", "z"), bundle("x", "y")])
    assert list(placements(index, bundle(None, "x", "y"))) == [0]
    assert list(placements(index, bundle(None, "x", "x"))) == [1]


@pytest.mark.parametrize("directed", [False, True])
def test_larger_graphs_match_as_in_networkx(directed):
    networks = [nx.gnp_random_graph(10, 0.1 + seed / 40, seed, directed) for seed in range(12)]
    shapes = [nx.gnp_random_graph(5, 0.45, seed, directed) for seed in range(10)]
    if not directed:
        shapes += [nx.complete_graph(4), nx.star_graph(5), nx.cycle_graph(6), nx.path_graph(8)]
    index = index_of(list(map(plain, networks)))
    matcher = nx.isomorphism.DiGraphMatcher if directed else nx.isomorphism.GraphMatcher
    for shape in shapes:
        for induced, test in enumerate(
            (matcher.subgraph_is_monomorphic, matcher.subgraph_is_isomorphic)
        ):
            expected = [n for n, network in enumerate(networks) if test(matcher(network, shape))]
            assert list(placements(index, plain(shape), induced=bool(induced))) == expected


def test_a_graph_with_too_many_paths_to_list_is_not_screened_out():
    dense = plain(nx.complete_graph(30)) | {"node_labels": list(range(30))}
    path = {"edges": [[n, n + 1] for n in range(6)], "node_labels": list(range(23, 30))}
    assert placements(index_of([dense]), path) == {0: list(range(23, 30))}
    assert placements(index_of([dense]), dense) == {0: list(range(30))}


def check_against_rdkit(smiles, patterns):
    index, molecules = index_of(smiles), list(map(Chem.MolFromSmiles, smiles))
    for pattern in patterns:
        is_smarts = isinstance(pattern, dict)
        query = Chem.MolFromSmarts(pattern["smarts"]) if is_smarts else Chem.MolFromSmiles(pattern)
        found = placements(index, pattern)
        expected = [n for n, molecule in enumerate(molecules) if molecule.HasSubstructMatch(query)]
        assert list(found) == expected, pattern
        for number, nodes in list(found.items())[:20]:
            if "H]" not in smiles[number].replace("@H]", "").replace(
                "nH]", ""
            ):  # or else RDKit may number hydrogens too
                assert tuple(nodes) in molecules[number].GetSubstructMatches(query, uniquify=False)


def test_smiles_and_smarts_match_as_in_rdkit():
    check_against_rdkit(MOLECULES, SMILES)
    # Heavy hydrogens are not nodes, so only a hydrogen on an atom of the pattern finds them.
    check_against_rdkit(
        [m for m in MOLECULES if "2H" not in m and "[H]/" not in m], [{"smarts": s} for s in SMARTS]
    )
    assert placements(index_of(["CO", "[2H]OC"]), {"smarts": "O[2H]"}) == {1: [0]}
    assert placements(index_of(["COC", "OC"]), {"smarts": "[H]OC"}) == {1: [0, 1]}


def test_real_molecules_match_as_in_rdkit():
    with gzip.open(dataset("substructure/molecules.smi.gz"), "rt") as file:
        smiles = [line.split()[0] for line in file][::250]
    pieces = dataset("substructure/pieces.smi").read_text().splitlines()[::6]
    smarts = [{"smarts": text} for text in SMARTS[:8]]
    check_against_rdkit(smiles, [line.split()[0] for line in pieces] + smarts)


def test_an_index_equals_a_scan_through_writes_merges_and_saving():
    rng, stored, index = np.random.default_rng(2), {}, Index(MATCH.comparator)
    for turn in range(12):
        new = {f"g{n}": small_graph(rng, 4, 6) for n in rng.integers(40, size=7)}
        gone = [f"g{n}" for n in rng.integers(40, size=2)]
        rows = MATCH.represent(GraphBatch.from_graphs(new.values()))
        index = index.updated([Upserts.of(list(new), rows), Deletes(gone)])
        stored = {name: graph for name, graph in (stored | new).items() if name not in gone}
        if turn % 5 == 4:
            index = Index.from_arrays(MATCH.comparator, index.compacted().to_arrays())
        for _ in range(4):
            pattern = small_graph(rng, 3, 2, PATTERN_LABELS)
            expected = sorted(name for name, graph in stored.items() if contains(pattern, graph))
            pages = [find_matches(index, pattern, limit=4)]
            while pages[-1].more:
                pages.append(find_matches(index, pattern, limit=4, after=pages[-1].matches[-1].id))
            assert [match.id for page in pages for match in page.matches] == expected
            assert {page.total for page in pages} == {len(expected)}


def test_a_large_clique_is_found_or_undecided_but_never_guessed():
    clique = plain(nx.complete_graph(25))
    turan = plain(nx.turan_graph(120, 24))  # with very many cliques of 24, and none of 25
    index = index_of([turan, plain(nx.complete_graph(200)), plain(nx.complete_graph(24))])
    with pytest.warns(GraphkinWarning, match="undecided"), limits(seconds=1):
        found = find_matches(index, clique)
    assert [[m.id for m in some] for some in (found.matches, found.undecided)] == [["1"], ["0"]]
    with pytest.raises(TooExpensive, match="effort"), limits(seconds=0.05):
        find_matches(index, clique, effort=1000)
    asked = iter([False] * 5)
    with pytest.raises(Cancelled), limits(cancelled=lambda: next(asked, True)):
        find_matches(index, clique, effort=1000)


def test_a_pattern_of_many_equal_nodes_does_not_cost_their_square():
    star, dust = plain(nx.star_graph(20_000)), {"edges": [], "num_nodes": 20_000}
    for graph in (star, dust):
        assert list(placements(index_of([graph]), graph)) == [0]


def test_more_effort_settles_a_graph():
    index, clique = index_of([plain(nx.turan_graph(24, 6))]), plain(nx.complete_graph(7))
    with pytest.warns(GraphkinWarning, match="undecided"):
        assert find_matches(index, clique, effort=1e-4).undecided
    assert placements(index, clique) == {}


def test_a_smarts_that_rdkit_would_search_for_ages_is_undecided():
    index, pattern = index_of(["C" * 40]), {"smarts": "C." * 12 + "[R]"}
    if not hasattr(Chem.SubstructMatchParameters, "setExtraAtomCheckFunc"):
        with pytest.raises(GraphkinError, match="upgrade RDKit"):
            find_matches(index, pattern)
        return
    with pytest.warns(GraphkinWarning, match="undecided"):
        found = find_matches(index, pattern, effort=0.1)
    assert (found.total, len(found.undecided)) == (0, 1)


@pytest.mark.parametrize(
    ("pattern", "warning"),
    [
        (
            {"edges": [], "node_labels": ["c"]},
            "no node of these graphs has a label that matches 'c'",
        ),
        ({"edges": [[0, 1]], "edge_weights": [2]}, "edge_weights are not read"),
        ({"smarts": "C"}, "not labelled as molecules"),
    ],
)
def test_what_could_mislead_gets_a_warning(pattern, warning):
    with pytest.warns(GraphkinWarning, match=warning):
        find_matches(index_of([{"edges": [[0, 1]], "node_labels": ["C", "O"]}]), pattern)


@pytest.mark.parametrize(
    ("pattern", "options", "field"),
    [
        ({"smarts": "C(("}, {}, "pattern.smarts"),
        ({"smarts": ""}, {}, "pattern.smarts"),
        ({"smarts": "C O"}, {}, "pattern.smarts"),
        ({"smarts": 1}, {}, "pattern"),
        ({"smarts": "C"}, {"induced": True}, "induced"),
        ({"smarts": "C"}, {"relation": "identical"}, "relation"),
        ({"smiles": "C(("}, {}, "pattern.smiles"),
        ("C", {"relation": "within"}, "relation"),
        ("C", {"effort": 0}, "effort"),
    ],
)
def test_a_bad_request_names_its_field(pattern, options, field):
    with pytest.raises(GraphkinError) as raised:
        find_matches(index_of(["CO"]), pattern, **options)
    assert raised.value.field == field
