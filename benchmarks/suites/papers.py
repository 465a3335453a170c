"""The papers' methods with their own settings, beside their published scores.

python -m benchmarks.suites.papers [PART ...] [--data NAME ...]

Each result is kept as it finishes, and is not computed again until its settings change.
"""

import argparse
import json
import time
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import xxhash

from benchmarks.harness import datasets, duration, print_header, print_row, tu_graphs
from benchmarks.molecules import hiv, kept
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.learn import Evaluation, evaluate

LABELS, ATTRIBUTES = ["node_labels"], ["node_attributes"]
COSTS = [0.001, 0.01, 0.1, 1, 10, 100, 1000]


class Cell(NamedTuple):
    data: str
    variant: str
    published: float | None
    source: str
    settings: dict


def svm(name, use, grid, **parameters):
    return {
        "method": {"name": name, "use": use, "grid": grid, **parameters},
        "tuning": {"C": COSTS},
    }


def cells(variant, settings, source, figures):
    return [Cell(data, variant, figure, source, settings) for data, figure in figures.items()]


def wl(name, source, figures):
    return cells("labels", svm(name, LABELS, {"iterations": [0, 1, 2, 3, 4, 5]}), source, figures)


def hash_graph(name, grid, figures):
    return cells("labels and attributes", svm(name, LABELS + ATTRIBUTES, grid), "c", figures)


def descriptors(grid, figures):
    return cells("labels", svm("descriptor_matching", LABELS, grid), "b", figures)


WWL_LABELS = svm("wwl", LABELS, {"iterations": [1, 2, 3, 5, 7], "gamma": [0.1, 1, 10]})
# The outer Gaussian is the method's own exp(-gamma D), but its values share one matrix.
WWL_ATTRIBUTES = svm("wwl", ATTRIBUTES, {}) | {"outer": "rbf"}

DIFFUSION = {"degrees": False, "standardize": True, "pooling": "final", "components": 20}
WEGL = {"name": "wegl", "use": LABELS, "max_references": 1000, **DIFFUSION}
CLASSIFIERS = {
    "forest": {"predictor": "random_forest", "tuning": {"trees": 100, "min_leaf": [1, 5]}},
    "boosting": {"predictor": "gradient_boosting", "tuning": {"rounds": [25, 50], "depth": [3]}},
    "svm": {"outer": "rbf"},
}


def wegl(classifier, figures):
    method = WEGL | {"grid": {"iterations": [2, 4]}}
    return cells("labels", {"method": method, **CLASSIFIERS[classifier]}, "e", figures)


PAPERS = {
    "wl": wl("wl", "b", {"MUTAG": 86.6})
    + wl("wl", "e", {"PTC_MR": 57.0})
    + wl("wl", "a", {"ENZYMES": 50.8, "PROTEINS": 72.6, "IMDB-BINARY": 72.4}),
    "wl_oa": wl("wl_oa", "a", {"ENZYMES": 56.4, "PROTEINS": 73.4, "IMDB-BINARY": 73.3}),
    "hgk_wl": hash_graph(
        "hgk_wl",
        {"iterations": [0, 1, 2, 4]},
        {"ENZYMES": 67.6, "PROTEINS": 76.7, "SYNTHETICnew": 98.8},
    ),
    "hgk_sp": hash_graph(
        "hgk_sp",
        {},
        {"ENZYMES": 71.3, "PROTEINS": 77.5, "SYNTHETICnew": 96.5},
    ),
    "descriptor_matching": descriptors({"iterations": [2, 5, 10]}, {"MUTAG": 87.9, "ENZYMES": 59.5})
    + descriptors({}, {"DD": 79.7}),
    "wwl": cells(
        "labels",
        WWL_LABELS,
        "d",
        {"MUTAG": 87.3, "PTC_MR": 66.3, "ENZYMES": 59.1, "PROTEINS": 74.3},
    )
    + cells("attributes", WWL_ATTRIBUTES, "d", {"ENZYMES": 73.25}),
    "wegl_forest": wegl("forest", {"PTC_MR": 67.5, "PROTEINS": 76.5, "IMDB-BINARY": 75.4}),
    "wegl_boosting": wegl("boosting", {"PTC_MR": 66.2, "PROTEINS": 76.3, "IMDB-BINARY": 75.2}),
    "wegl_svm": wegl("svm", {"PTC_MR": None, "PROTEINS": None, "IMDB-BINARY": None}),
}


# The method, the virtual node, the principal components, and the published ROC-AUC.
ON_HIV = [
    ("wegl", True, 20, 76.5),
    ("wegl", False, 20, 75.5),
    ("gap", True, 20, 72.1),
    ("gap", False, 20, None),
    ("gap", True, None, 72.1),
]


@cache
def batch_of(data):
    """Where a set has no labels, the papers take degrees."""
    if data == "HIV":
        return GraphBatch.from_graphs(hiv())
    return GraphBatch.from_graphs([{"node_labels": degrees(g)} | g for g in tu_graphs(data)])


def degrees(graph):
    ends = np.array(graph["edges"], int).ravel()
    return np.bincount(ends, minlength=graph["num_nodes"]).tolist()


def remembered(key, work):
    name = f"papers-{xxhash.xxh3_64_hexdigest(json.dumps(key, sort_keys=True).encode())}.json"
    return json.loads(kept(name, lambda path: path.write_text(json.dumps(work()))).read_text())


def evaluated(data, settings):
    def work():
        batch, splits = batch_of(data), scaffold_split() if data == "HIV" else None
        start = time.process_time()
        result = evaluate(batch, Evaluation(**settings, splits=splits))
        seconds = time.process_time() - start
        return {"data": data, "settings": settings, "cpu_seconds": seconds, **result}

    return remembered([data, settings], work)


def scaffold_split():
    folder = datasets() / "HIV_scaffold_split"
    files = {"train": "train", "validation": "valid", "test": "test"}
    return {part: (folder / f"{file}.csv").read_text().split() for part, file in files.items()}


def score(result):
    return 100 * result["scores"][result["scoring"]]["mean"]


def with_spread(result):
    return f"{score(result):.1f} ± {100 * result['scores'][result['scoring']]['std']:.1f}"


def reproduce(part, wanted):
    print_header("Method", "Data", "Reads", "Ours", "Published", "Difference", "CPU time")
    for cell in filter(lambda cell: wanted(cell.data), PAPERS[part]):
        result = evaluated(cell.data, cell.settings)
        published = "-", "-"
        if cell.published:
            published = f"{cell.published} {cell.source}", f"{score(result) - cell.published:+.1f}"
        seconds = duration(result["cpu_seconds"])
        print_row(part, cell.data, cell.variant, with_spread(result), *published, seconds)


def pooling_on_hiv(wanted):
    forest = {"predictor": "random_forest", "scoring": "roc_auc", "tuning": {"trees": 100}}
    print_header("Method", "Virtual node", "PCA", "Validation", "Test", "Published", "CPU time")
    for name, virtual, components, published in ON_HIV if wanted("HIV") else ():
        own = {"name": name, "iterations": 4, "virtual_node": virtual, "components": components}
        result = evaluated("HIV", {"method": DIFFUSION | own, **forest})
        scores = f"{100 * result['folds'][0]['validation_score']:.1f}", f"{score(result):.1f}"
        setting = "yes" if virtual else "no", components or "none"
        print_row(name, *setting, *scores, published or "-", duration(result["cpu_seconds"]))


def approximations(wanted):
    forms = {"exact": {}} | {form: {"approximation": form} for form in ("fourier", "binning")}
    print_header("Method", "Data", "Form", "Accuracy", "Gram matrix, CPU", "Evaluation, CPU")
    for data, name, form in product(
        filter(wanted, ["ENZYMES"]), ("graphhopper", "graph_invariant"), forms
    ):
        # First, so that compiling is over before the evaluation is timed.
        gram = gram_seconds(data, name, forms[form])
        result = evaluated(data, svm(name, LABELS + ATTRIBUTES, {}, **forms[form]))
        seconds = map(duration, (gram, result["cpu_seconds"]))
        print_row(name, data, form, with_spread(result), *seconds)


def gram_seconds(data, name, parameters):
    def work():
        batch, method = batch_of(data), make_method(name, **parameters)
        for graphs in (batch.take(np.arange(40)), batch):
            start = time.process_time()
            method.fit(graphs).gram(graphs)
        return time.process_time() - start

    return remembered(["gram", data, name, parameters], work)


PARTS = {part: partial(reproduce, part) for part in PAPERS} | {
    "hiv": pooling_on_hiv,
    "approximations": approximations,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    parser.add_argument("--data", nargs="+", help="only these data sets")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](lambda data: not arguments.data or data in arguments.data)


if __name__ == "__main__":
    main()
