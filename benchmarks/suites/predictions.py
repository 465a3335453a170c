"""How far `auto`'s intervals, domains and contributions can be trusted, and what they cost.

python -m benchmarks.suites.predictions [PART ...] [--sets N]

The parts are intervals, domains, motifs and serving. `--sets` keeps the N smallest sets of
activity cliffs, and the first N of the others.
"""

import argparse
import csv
import gzip
import itertools
import tempfile
import warnings

import numpy as np

from benchmarks.harness import (
    WORK_DIR,
    datasets,
    duration,
    print_header,
    print_row,
    timed,
    tu_graphs,
)
from benchmarks.wrk import latency
from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, Model, fit_model
from tests.learn.motifs import MOTIFS, planted, share_ranked_first, training_graphs
from tests.servers import Graphkin

CLASSIFIED = ["MUTAG", "IMDB-BINARY", "ENZYMES", "Synthie", "PROTEINS"]


def table(name):
    with gzip.open(datasets() / name, "rt") as file:
        return list(csv.DictReader(file))


def molecules(rows):
    return GraphBatch.from_graphs(
        {"smiles": row["smiles"], "target": float(row.get("activity", 0))} for row in rows
    )


def column(found, key):
    return np.array([each[key] for each in found])


def constant_half_width(errors, coverage=0.9):
    """The usual conformal interval, from the same out-of-fold errors."""
    return errors[int(np.ceil((len(errors) + 1) * coverage)) - 1]


def intervals(most):
    by_set = {}
    for row in table("activity_cliffs.csv.gz"):
        by_set.setdefault(row["set"], []).append(row)
    screened = table("screening_chembl.csv.gz")
    decoys = molecules([row for row in screened if row["target"] == "decoy"][::20])
    headings = "Coverage", "Of a constant width", "Width", "Against the constant"
    print_header("Set", *headings, "Test molecules outside", "Decoys outside")
    figures, pooled = [], []
    for name in sorted(by_set, key=lambda name: len(by_set[name]))[:most]:
        train, test = (
            molecules(row for row in by_set[name] if row["split"] == split)
            for split in ("train", "test")
        )
        model = fit_model(train, Fit(task="regression"))
        found = model.assess(test)
        errors = abs(column(found, "value") - test.targets)
        halves, outside = np.ptp(column(found, "interval"), axis=1) / 2, ~column(found, "in_domain")
        constant = constant_half_width(model.safeguards.calibrations[0].errors)
        covered = [np.mean(errors <= half) for half in (halves, constant)]
        foreign = np.mean(~column(model.assess(decoys), "in_domain"))
        figures.append([*covered, 2 * halves.mean(), halves.mean() / constant])
        figures[-1] += [outside.mean(), foreign]
        thirds = 3 * halves.argsort().argsort() // len(halves)
        pooled.append([errors, errors <= halves, errors <= constant, thirds, outside])
        print_figures(name, figures[-1])
    print_figures("Mean", np.mean(figures, axis=0))
    errors, covered, by_constant, thirds, outside = np.hstack(pooled)
    print_header("Test molecules", "Number", "RMSE", "Coverage", "Of a constant width")
    parts = {"Inside the domain": outside == 0, "Outside": outside == 1}
    for at, name in enumerate(["narrowest", "middle", "widest"]):
        parts[f"The third with the {name} intervals"] = thirds == at
    for name, rows in parts.items():
        shares = (f"{each[rows].mean():.1%}" for each in (covered, by_constant))
        print_row(name, f"{rows.sum():,}", f"{np.mean(errors[rows] ** 2) ** 0.5:.2f}", *shares)


def print_figures(name, figures):
    print_row(name, *map(format, figures, [".1%", ".1%", ".2f", ".3f", ".1%", ".0%"]))


def domains(most):
    """Random halves; and a model of the smaller graphs, faced with the largest third."""
    print_header("Set", "Split", "Outside", "Error rate inside", "Outside")
    for name in CLASSIFIED[:most]:
        batch = GraphBatch.from_graphs(tu_graphs(name))
        shuffled = np.random.default_rng(0).permutation(len(batch))
        by_size = shuffled[batch.node_counts[shuffled].argsort(kind="stable")]
        smaller, larger = np.split(by_size, [2 * len(batch) // 3])
        for split, (train, test) in {
            "at random": np.array_split(shuffled, 2),
            "by size": (smaller[::2], np.append(smaller[1::2], larger)),
        }.items():
            found = fit_model(batch.take(train), Fit()).assess(batch.take(test))
            wrong = column(found, "label") != np.array(batch.targets)[test]
            inside = column(found, "in_domain")
            rates = (f"{wrong[rows].sum()} of {rows.sum()}" for rows in (inside, ~inside))
            print_row(name, split, f"{np.mean(~inside):.1%}", *rates)


def motifs(_):
    recipes = {
        "auto": {},
        "wl_oa, svm": {"method": "wl_oa"},
        "wl, random_forest": {"method": "wl", "predictor": "random_forest"},
    }
    print_header("Motif", "Nodes", "Model", "Validation accuracy", "Ranked first", "One graph")
    sizes = {(20, 40): 40, (500, 600): 4}
    for kind, nodes, name in itertools.product(MOTIFS, sizes, recipes):
        batch = GraphBatch.from_graphs(training_graphs(kind, 160, nodes=nodes))
        model, rng = fit_model(batch, Fit(**recipes[name])), np.random.default_rng(1)
        unseen = [planted(kind, rng, nodes=nodes) for _ in range(sizes[nodes])]
        graphs, answers = zip(*unseen, strict=True)
        queries = GraphBatch.from_graphs(graphs)
        timing = timed(lambda m=model, q=queries: m.assess(q, explain=True), repeats=1)
        shares = map(share_ranked_first, [each["contributions"] for each in timing.result], answers)
        figures = f"{model.report['score']:.2f}", f"{np.mean(list(shares)):.0%}"
        seconds = duration(timing.seconds / len(graphs))
        print_row(kind, f"{nodes[0]} to {nodes[1]}", name, *figures, seconds)


def serving(_):
    """The median time of a request, one at a time. The model is kept, to be timed again."""
    graphs = [
        {key: g[key] for key in ("edges", "node_labels", "target")} for g in tu_graphs("NCI1")
    ]
    unseen, saved = graphs[::10], WORK_DIR / "nci1-auto.model"
    if not saved.exists():
        training = GraphBatch.from_graphs(g for at, g in enumerate(graphs) if at % 10)
        saved.parent.mkdir(exist_ok=True)
        saved.write_bytes(fit_model(training, Fit()).to_bytes())
    expected = Model.from_bytes(saved.read_bytes()).assess(GraphBatch.from_graphs(unseen[:1]))
    with tempfile.TemporaryDirectory() as folder, Graphkin(folder) as server:
        server.call("PUT", "/models/auto/import", content=saved.read_bytes())
        bodies = [{"model": "auto", "graphs": [graph]} for graph in unseen]
        assert server.post("/classify", **bodies[0])["predictions"] == expected
        pairs = [{"a": a, "b": b} for a, b in itertools.pairwise(unseen)]
        explained = [body | {"explain": True} for body in bodies]
        server.post("/similarity", **pairs[0])
        server.post("/classify", **explained[0])
        similarity = latency(server, "/similarity", pairs)
        print_header("Request", "Time", "Against /similarity")
        for work, seconds in {
            "/similarity of two molecules": similarity,
            "/classify of one": latency(server, "/classify", bodies),
            "the same with `explain`": latency(server, "/classify", explained),
        }.items():
            print_row(work, duration(seconds), f"{seconds / similarity:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (intervals, domains, motifs, serving)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--sets", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        parts[name](options.sets)
