"""Which graphs are identical, against brute force, NetworkX and RDKit's canonical SMILES."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem.rdEnumerateStereoisomers import StereoisomerEnumerator

from graphkin.convert.molecules import from_smiles
from graphkin_kernels import GraphBatch, GraphkinWarning, limits
from graphkin_kernels.graphs.stereo import renumbered as renumbered_stereo
from graphkin_kernels.search import (
    MATCH,
    find_identical,
    find_matches,
    identity_classes,
    match_index,
)
from tests.graphs import renumbered
from tests.match.match_definitions import canonical_form, plain, small_graph, under


def firsts_of(graphs):
    classes = identity_classes(MATCH.represent(GraphBatch.from_graphs(graphs)))
    assert not classes.undecided
    return classes.firsts.tolist()


def firsts_by(keys):
    seen = {}
    return [seen.setdefault(key, number) for number, key in enumerate(keys)]


def test_small_graphs_of_every_kind_are_identical_as_by_brute_force():
    rng, graphs = np.random.default_rng(0), []
    for _ in range(400):
        graph = small_graph(rng, int(rng.integers(1, 5)), rng.integers(5), ["a", None])
        if rng.random() < 0.3:
            graph["edge_weights"] = rng.integers(3, size=len(graph["edges"])).tolist()
        graph["node_attributes"] = (rng.random((graph["num_nodes"], 1)) < 0.1).astype(int).tolist()
        graphs += [graph, renumbered(graph, rng)]
    expected = firsts_by(map(canonical_form, graphs))
    assert firsts_of(graphs) == expected
    assert 200 < len(set(expected)) < 390
    index = match_index(GraphBatch.from_graphs(graphs))
    for number in range(0, len(graphs), 16):
        found = find_matches(index, graphs[number], relation="identical").matches
        assert [int(m.id) for m in found] == [
            n for n, f in enumerate(expected) if f == expected[number]
        ]
        for match in found:
            same = under(graphs[int(match.id)], range(len(match.nodes)))
            assert under(graphs[number], match.nodes) == same


def test_regular_graphs_are_identical_as_in_networkx():
    networks = [nx.random_regular_graph(3, 10, seed) for seed in range(40)]
    networks += [
        nx.disjoint_union(*map(nx.cycle_graph, sizes)) for sizes in product((4, 5, 6), repeat=2)
    ]
    expected = [next(n for n, a in enumerate(networks) if nx.is_isomorphic(a, b)) for b in networks]
    assert firsts_of(list(map(plain, networks))) == expected


def latin_square_graph(square):
    cells = list(product(range(len(square)), repeat=2))
    edges = [
        [i, j]
        for (i, (a, b)), (j, (c, d)) in combinations(enumerate(cells), 2)
        if a == c or b == d or square[a][b] == square[c][d]
    ]
    return {"num_nodes": len(cells), "edges": edges}


def strongly_regular(order):
    """Two with the same parameters: of the cyclic group, and of the group of bit strings."""
    rows = np.arange(order)
    return [
        latin_square_graph(s.tolist())
        for s in ((rows + rows[:, None]) % order, rows ^ rows[:, None])
    ]


def test_strongly_regular_graphs_and_large_cliques_end_within_their_effort():
    rng = np.random.default_rng(1)
    graphs = [*strongly_regular(4), *strongly_regular(8), plain(nx.complete_graph(120))]
    graphs += [
        plain(nx.star_graph(3000)),
        plain(nx.cycle_graph(3000)),
        plain(nx.hypercube_graph(8)),
    ]
    copies = [renumbered(graph, rng) for graph in graphs]
    with limits(seconds=2):
        assert firsts_of(graphs + copies) == [*range(8)] * 2
    for graph, copy in zip(graphs, copies, strict=True):
        index = match_index(GraphBatch.from_graphs([copy]))
        (match,) = find_matches(index, graph, relation="identical").matches
        placed = {frozenset(match.nodes[end] for end in edge) for edge in graph["edges"]}
        assert placed == set(map(frozenset, copy["edges"]))


def test_a_pair_that_runs_out_of_effort_is_undecided():
    graphs = strongly_regular(8)
    index = match_index(GraphBatch.from_graphs(graphs))
    with pytest.warns(GraphkinWarning, match="undecided"):
        assert not find_identical(index, effort=1e-4).exact
    with pytest.warns(GraphkinWarning, match="undecided"):
        found = find_matches(index, graphs[0], relation="identical", effort=1e-4)
    assert [[m.id for m in some] for some in (found.matches, found.undecided)] == [["0"], ["1"]]


def test_stereoisomers_and_isotopologues_are_identical_as_by_canonical_smiles():
    skeletons = r"""
        OCC1OC(O)C(O)C(O)C1O OC(=O)C(O)C(O)C(=O)O OC1C(O)C(O)C(O)C(O)C1O CC=CC=CC CC1CCC(C)CC1
        OC(=O)C(O)C(O)C(O)C(=O)O CC(F)=C(Cl)Br FC(Cl)(Br)C(F)(Cl)Br CS(=O)CC CC=NO CC([2H])O
        [13CH3]CC C[13CH2]C CCC [2H]CCC CC([2H])C CC1(O)CC(C)(O)C1 [2H]C=C[2H] CC=CC(C)C=CC
    """.split()  # noqa: SIM905
    enumerators = [StereoisomerEnumerator(Chem.MolFromSmiles(text)) for text in skeletons]
    isomers = [isomer for each in enumerators for isomer in iter(each.next, None)]
    smiles = skeletons + [
        s for m in isomers for s in Chem.MolToRandomSmilesVect(m, 4, randomSeed=1)
    ]
    assert firsts_of(smiles) == firsts_by(map(Chem.CanonSmiles, smiles))


def test_glucose_is_not_galactose_and_a_meso_compound_equals_its_other_spelling():
    glucose, galactose = (f"OC[C@H]1OC(O)[C@H](O)[C@@H](O)[C{mark}H]1O" for mark in ("@@", "@"))
    meso = ["C[C@H](O)[C@H](O)C", "C[C@@H](O)[C@@H](O)C"]
    assert firsts_of([glucose, galactose, *meso]) == [0, 1, 2, 2]
    batch = GraphBatch.from_graphs(meso)
    _, other = find_matches(match_index(batch), meso[0], relation="identical").matches
    ours, theirs = (from_smiles(text)["edges"] for text in meso)
    placed = renumbered_stereo(batch.stereo[0], ours, other.nodes)
    assert placed == renumbered_stereo(batch.stereo[1], theirs, range(6))


def test_a_group_of_centers_equals_only_its_own_mirror_image():
    def threonine(first, second, groups):
        return f"C[C{first}H](O)[C{second}H](N)C(=O)O {groups}".strip()

    smiles = [
        threonine("@", "@", "|&1:1,3|"),
        threonine("@@", "@@", "|&1:1,3|"),
        threonine("@", "@@", "|&1:1,3|"),
        threonine("@", "@", "|o1:1,3|"),
        threonine("@", "@", ""),
        threonine("@", "@", "|&1:1,&2:3|"),
        threonine("@", "@@", "|&1:1,&2:3|"),
    ]
    assert firsts_of(smiles) == [0, 0, 2, 3, 4, 5, 5]


def test_a_hundred_thousand_copies_make_one_cluster_and_no_square_of_pairs():
    rng, graph = np.random.default_rng(2), plain(nx.petersen_graph())
    spellings = GraphBatch.from_graphs([renumbered(graph, rng) for _ in range(500)])
    index = match_index(spellings.take(np.arange(100_000) % 500))
    with pytest.warns(GraphkinWarning, match="only with the first"), limits(seconds=2):
        found = find_identical(index)
    assert found.exact
    assert not found.clusters.any()
    assert not found.firsts.any()
    assert found.seconds.tolist() == list(range(1, 100_000))
