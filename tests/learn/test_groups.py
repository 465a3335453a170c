"""Honest splits: groups stay whole, twins are counted, and a fit's own score does not flatter."""

from dataclasses import replace

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem.Scaffolds import MurckoScaffold

from graphkin_kernels import GraphBatch, GraphkinError
from graphkin_kernels.learn import Evaluation, Fit, check_fit, evaluate, fit_model
from graphkin_kernels.learn.folds import stratified_folds
from graphkin_kernels.learn.groups import scaffold_groups
from tests.learn.samples import batch_of, graphs_of, quick

MOLECULES = [
    *("CCO", "C", "CC(=O)O", "c1ccccc1", "Cc1ccccc1O", "CC(=O)c1ccccc1", "c1ccccc1.[Na+].[Cl-]"),
    *("c1ccncc1", "C1CCCCC1", "C1CCCCC1O", "O=C1CCCCC1", "CC1CCCC(=O)C1", "CC=C1CCCCC1"),
    *("C=C1CCCCC1", "c1ccccc1Cc1ccccc1", "c1ccccc1C(C)c1ccccc1", "c1ccccc1C(=O)c1ccccc1"),
    *("C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1", "Cn1cccc1", "c1cc[nH]c1", "C1CC1.C1CC1"),
]


def partition(labels):
    return [list(labels).index(label) for label in labels]


def test_scaffolds_are_rdkits():
    theirs = [MurckoScaffold.MurckoScaffoldSmiles(mol=Chem.MolFromSmiles(it)) for it in MOLECULES]
    assert partition(scaffold_groups(GraphBatch.from_graphs(MOLECULES))) == partition(theirs)


@pytest.mark.parametrize("grouped", [False, True])
def test_folds_keep_groups_whole_and_leave_every_class_to_learn_from(grouped):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        count = rng.integers(2, 40)
        strata = list(rng.integers(-1, rng.integers(1, 6), (rng.integers(1, 4), count)))
        groups = rng.integers(rng.integers(1, 12), size=count) if grouped else np.arange(count)
        folds = stratified_folds(strata, groups if grouped else None, 4, seed)
        tested = [row for _, held in folds for row in held]
        assert len(tested) == len(set(tested))
        for kept, held in folds:
            assert sorted([*kept, *held]) == list(range(count))
            assert not set(groups[kept]) & set(groups[held])
            assert all(set(each[kept]) | {-1} == set(each) | {-1} for each in strata)


def test_folds_of_groups_share_out_a_rare_class_and_differ_by_seed():
    rng = np.random.default_rng(0)
    groups, classes = (
        rng.zipf(1.3, 3000) % 997 + np.arange(3000) % 5 * 1000,
        rng.random(3000) < 0.03,
    )
    first, second = (stratified_folds([classes.astype(int)], groups, 5, seed) for seed in (0, 1))
    assert sum(len(held) for _, held in first) == 3000
    assert np.ptp([classes[held].sum() for _, held in first]) <= 2
    assert np.ptp([len(held) for _, held in first]) <= 30
    assert not np.array_equal(first[0][1], second[0][1])


@pytest.mark.parametrize("predictor", ["svm", "kernel_ridge", "random_forest"])
def test_copies_with_random_classes_score_at_chance_only_when_grouped(predictor):
    patients = np.repeat(np.arange(60), 4)
    classes = np.random.default_rng(0).permutation(60) % 2
    batch = replace(batch_of(2).take(patients), targets=classes[patients].tolist())
    metadata = [{"patient": f"p{number}"} for number in patients]
    leaky = evaluate(batch, quick(Evaluation, folds=3, predictor=predictor))
    assert leaky["scores"]["accuracy"]["mean"] > 0.85
    assert leaky["twins"] == sum(fold["twins"] for fold in leaky["folds"]) > 220
    settings = quick(Evaluation, folds=3, predictor=predictor, group_by="patient")
    honest = evaluate(batch, settings, metadata=metadata)
    assert honest["twins"] == 0
    assert honest["scores"]["accuracy"]["mean"] < 0.68
    assert np.mean([fold["validation_score"] for fold in honest["folds"]]) < 0.68


def test_twins_are_found_under_any_numbering_and_only_across_the_split():
    path = {"edges": [[0, 1], [1, 2]], "node_labels": ["a", "b", "c"], "target": "a"}
    renumbered = {"edges": [[2, 0], [0, 1]], "node_labels": ["b", "c", "a"], "target": "b"}
    other = path | {"node_labels": ["b", "a", "c"]}
    graphs = [each | {"id": None} for each in graphs_of(2, 10)] + [path, renumbered, other, other]
    split = {"train": list(range(11)), "test": [11, 12, 13]}
    assert evaluate(GraphBatch.from_graphs(graphs), quick(Evaluation, splits=split))["twins"] == 1


def test_the_best_of_many_tries_at_noise_is_not_reported_as_skill():
    fit = Fit(
        method={"name": "wl", "grid": {"iterations": [0, 1, 2]}}, outer="rbf", predictor="knn"
    )
    reports = []
    for seed in range(8):
        noise = np.random.default_rng(seed).permutation(60) % 2
        reports.append(fit_model(replace(batch_of(2, 60), targets=noise.tolist()), fit).report)
    assert np.mean([report["choice"][0]["score"] for report in reports]) > 0.56
    assert np.mean([report["score"] for report in reports]) < 0.54


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Fit(group_by="sites"), "group_by: no graph has the key 'sites'.*site"),
        (Fit(group_by="gap"), r"graphs\[7\].metadata.gap: `group_by` needs a value"),
        (Fit(group_by="one"), "'one' gives one group, and holding one out needs 2"),
        (Evaluation(group_by="half"), "gives 2 groups, and holding one out at both levels"),
        (Evaluation(group_by="site", folds=4), "gives 3 groups, and `folds` needs 4"),
        (Fit(group_by="site", inner_folds=4), "gives 3 groups, and `inner_folds` needs 4"),
        (Evaluation(group_by="site", folds=2), "a training fold has a single group"),
        (Fit(group_by="class"), "each group has all the graphs of some class"),
    ],
)
def test_groups_that_cannot_be_split_are_refused(settings, message):
    metadata = [
        {"site": at % 3, "one": 1, "half": at < 45, "class": at % 2, "gap": at - 7 or None}
        for at in range(90)
    ]
    with pytest.raises(GraphkinError, match=message):
        check_fit(batch_of(2), settings, metadata=metadata)


def test_few_groups_give_fewer_folds_and_given_splits_may_divide_them():
    metadata, ids = [{"scaffold": at % 3} for at in range(90)], batch_of(2).ids
    settings = {"method": "wl", "group_by": "scaffold"}
    result = evaluate(batch_of(2), Evaluation(**settings), metadata=metadata)
    assert result["warnings"] == ["there are groups for only 3 folds"]
    split = {"train": ids[:88], "test": ids[88:]}
    result = evaluate(batch_of(2), Evaluation(**settings, splits=split), metadata=metadata)
    assert result["warnings"] == ["`splits` divides 2 of the groups, so it may score too well"]


@pytest.mark.parametrize("names", [("North", "north."), ("a 1", "a 1 ")])
def test_groups_that_are_spelt_alike_are_warned_of(names):
    metadata = [{"site": (*names, "south")[at % 3]} for at in range(90)]
    (warning,) = fit_model(batch_of(2), quick(group_by="site"), metadata=metadata).report[
        "warnings"
    ]
    assert f"takes {names[0]!r} and {names[1]!r} for different groups" in warning
