"""The time that learning takes.

    python -m benchmarks.suites.learning [NAME]

With a name, such as NCI1, HIV, peptides_func or million, it times only one `auto` fit on that set.
"""

import resource
import sys
import time
from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.harness import (
    Timing,
    duration,
    print_header,
    print_row,
    speedup_header,
    speedup_row,
    timed,
    tu_graphs,
)
from benchmarks.molecules import MILLION, edited_batches
from benchmarks.suites.accuracy import PEPTIDES, load, molecules, split_table
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.learn import Evaluation, Fit, evaluate, fit_model
from graphkin_kernels.learn.target_reading import read_targets
from graphkin_kernels.runtime.budget import limits
from tests.graphs import to_grakel

SERVICE_MEMORY = 4096 * 2**20
DEPTHS, COSTS = [1, 3, 5], [0.1, 1, 10, 100]


def once(work):
    """For work that is too long to repeat."""
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    return Timing(seconds, seconds, result)


def accuracy_of(result):
    return result["scores"]["accuracy"]["mean"]


def training_set(name):
    """The graphs, their metadata and the settings that their targets call for."""
    if name == "peptides_func":
        table = split_table("peptides_func.csv.gz").query("split != 'test'")
        return molecules(table), table.to_dict("records"), PEPTIDES
    if name == "million":
        batch = GraphBatch.concatenate(list(edited_batches(MILLION)))
        return batch, None, {"scoring": "roc_auc"}
    return load(name), None, {"scoring": "roc_auc"} if name == "HIV" else {}


def auto_fit(name):
    """The million must fit the service's default limits, which are lower than the library's."""
    batch, metadata, settings = training_set(name)
    few, fit = slice(0, None, len(batch) // 200), Fit(**settings)
    fit_model(batch.take(few), fit, metadata=metadata and metadata[few])  # compiles
    started = time.process_time()
    with limits(memory=SERVICE_MEMORY) if name == "million" else limits():
        timing = once(lambda: fit_model(batch, fit, metadata=metadata))
    times = map(duration, (timing.seconds, time.process_time() - started))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    report = timing.result.report
    print_header("One auto fit", "Graphs", "Time", "CPU time", "Peak memory", "Its own estimate")
    score = f"{report['scoring']} {report['score']:.3f}"
    print_row(name, f"{len(batch):,}", *times, f"{peak:.2f} GB", score)
    return timing.result


def grakel_with_scikit_learn(graphs, targets):
    """One Gram matrix per depth for all folds, which is the most that a user can share."""
    from grakel import WeisfeilerLehmanOptimalAssignment

    kernels = [WeisfeilerLehmanOptimalAssignment(n_iter=h, normalize=True) for h in DEPTHS]
    grams = [kernel.fit_transform(graphs) for kernel in kernels]
    classes, scores = targets.columns[0].values, []
    for train, test in targets.folds(10, seed=0):
        searches = [
            GridSearchCV(
                SVC(kernel="precomputed"), {"C": COSTS}, cv=targets.take(train).folds(5, 0)
            )
            for _ in grams
        ]
        for search, gram in zip(searches, grams, strict=True):
            search.fit(gram[np.ix_(train, train)], classes[train])
        best = np.argmax([search.best_score_ for search in searches])
        scores.append(searches[best].score(grams[best][np.ix_(test, train)], classes[test]))
    return np.mean(scores)


def nested_against_grakel(graphs):
    batch, their_input = GraphBatch.from_graphs(graphs), list(map(to_grakel, graphs))
    method = {"name": "wl_oa", "grid": {"iterations": DEPTHS}}
    settings = Evaluation(method=method, predictor="svm", tuning={"C": COSTS})
    ours = timed(lambda: accuracy_of(evaluate(batch, settings)))
    targets = read_targets(batch.targets, settings)[0]
    theirs = once(lambda: grakel_with_scikit_learn(their_input, targets))
    assert abs(ours.result - theirs.result) < 0.03, (ours.result, theirs.result)
    speedup_header()
    work = f"tuned wl_oa with svm, nested, 1,000 of NCI1 (accuracy {ours.result:.3f})"
    speedup_row(work, f"GraKeL and scikit-learn ({theirs.result:.3f})", theirs, ours)


def easymkl_against_search(sets):
    methods = [
        {"name": "wl", "grid": {"iterations": list(range(1, 7)), "metric": ["dot", "tanimoto"]}},
        {"name": "wl_shortest_path", "max_distance": 4, "grid": {"iterations": [0, 1, 2]}},
    ]
    ways = {
        "grid search": {},
        "random search, 5 trials": {"trials": 5},
        "mean": {"combine": "mean"},
        "EasyMKL": {"combine": "easymkl"},
        "EasyMKL, orthogonalised": {"combine": "easymkl", "orthogonalize": True},
    }
    print_header("15 kernels, nested 10-fold", *ways)
    for name, graphs in sets.items():
        batch = GraphBatch.from_graphs(graphs)
        evaluate(batch.take(slice(0, None, 10)), Evaluation(method=methods, folds=2))  # compiles
        runs = [
            once(partial(evaluate, batch, Evaluation(method=methods, **way)))
            for way in ways.values()
        ]
        print_row(name, *(f"{accuracy_of(r.result):.3f} in {duration(r.seconds)}" for r in runs))


def classifying_one(graphs):
    batch = GraphBatch.from_graphs(graphs)
    default, queries = make_method(), tu_graphs("NCI1")[1::41]

    def each(work):
        return timed(lambda: [work(molecule) for molecule in queries]).seconds / len(queries)

    def alone(molecule):
        return GraphBatch.from_graphs([molecule])

    pair = each(lambda molecule: default.gram(alone(molecule), alone(graphs[0])))
    print_header("One molecule, from its dict", "Time", "Against a pair's similarity")
    for method, predictor in [("wl_oa", "svm"), ("wl", "linear"), ("wl", "random_forest")]:
        tuning = {} if predictor == "random_forest" else {"tuning": {"C": [10]}}
        model = fit_model(batch, Fit(method=method, predictor=predictor, **tuning))
        seconds = each(lambda molecule, model=model: model.classify(alone(molecule)))
        print_row(f"{method}, {predictor}", duration(seconds), f"{seconds / pair:.1f}x")


if __name__ == "__main__":
    if sys.argv[1:]:
        auto_fit(sys.argv[1])
    else:
        auto_fit("NCI1")
        nci1 = tu_graphs("NCI1")
        thousand = [nci1[at] for at in np.random.default_rng(0).permutation(len(nci1))[:1000]]
        nested_against_grakel(thousand)
        easymkl_against_search({"PTC_MR": tu_graphs("PTC_MR"), "1,000 of NCI1": thousand})
        classifying_one(nci1)
