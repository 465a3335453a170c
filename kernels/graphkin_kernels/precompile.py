"""Using all of the library on a few small graphs, which makes numba compile and keep it.

A method's other forms are found from its parameters, so a new method needs nothing here. A test
fails when a compiled function is never reached.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, get_args

import numpy as np

from graphkin_kernels.drawing.stress import stress_layout
from graphkin_kernels.errors import GraphkinError, InvalidParameter
from graphkin_kernels.explain import explain
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.documents import read_documents
from graphkin_kernels.learn import Evaluation, Fit, Model, evaluate, fit_model
from graphkin_kernels.learn.settings import PredictorName
from graphkin_kernels.match.edits import common_subgraphs, edit_distances
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.registry import make_method, usable_methods
from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import collect_warnings
from graphkin_kernels.search import (
    Deletes,
    Index,
    Relation,
    Upserts,
    find_clusters,
    find_duplicates,
    find_matches,
    match_index,
    pick_diverse,
)

_GRAPHS, _MANY_NODES = 12, 50_000
_PATH, _RING = {"edges": [[0, 1], [1, 2]]}, {"edges": [[0, 1], [1, 2], [2, 0]]}
_BRIEF_TUNING: dict[str, dict[str, Any]] = {
    "auto": {"C": [1]},
    "svm": {"C": [1]},
    "kernel_ridge": {"C": [1]},
    "linear": {"C": [1]},
    "random_forest": {"trees": 2},
    "gradient_boosting": {"rounds": [2]},
}
_VALUES_BY_TYPE: dict[str, list[Any]] = {"boolean": [False, True], "null": [None]}
_VALUES_IF_OPTIONAL: dict[str, list[Any]] = {"integer": [2], "number": [0.01]}


def precompile(report: Callable[[str], None], tasks: Sequence[str] | None = None) -> None:
    """Compile every kernel, or those of some `EVERYDAY_TASKS`. `report` hears each stage start."""
    with collect_warnings():  # they are about our graphs, not the user's
        if tasks is None:
            _use_everything(report)
        for task in tasks or ():
            report(task)
            EVERYDAY_TASKS[task]()


def _use_everything(report: Callable[[str], None]) -> None:
    for task, use in EVERYDAY_TASKS.items():
        report(task)
        use()
    batches = [_batch(), _batch(labelled=True), _batch(labelled=True, rich=True)]
    for name in usable_methods():
        report(name)
        for form in _forms(make_method(name)):
            for batch in batches:
                with suppress(GraphkinError):  # not every form suits every graph
                    _use(form.fit(batch), batch)
    report("hard edit distances")
    _edit_hard_pair()
    report("clusters")
    _analyse(batches[-1])
    report("predictors")
    _predict(batches[-1])
    report("large inputs")
    edges = np.random.default_rng(0).integers(_MANY_NODES, size=(_MANY_NODES, 2))
    make_method().embed(GraphBatch.from_graphs([{"edges": edges.tolist()}]))


def _default_search() -> None:
    read_documents([b'{"edges":[[0,1]],"node_labels":[1,2]}']).encoded()
    method = make_method("wl", metric="tanimoto")  # searched as the default, and compiles sooner
    rows = method.represent(_batch(labelled=True))
    index = Index(method.comparator).updated([Upserts.of(list(map(str, range(_GRAPHS))), rows)])
    index.search(rows.take(slice(1)), 2)


def _match() -> None:
    index = match_index(_batch(labelled=True))
    for relation in get_args(Relation):
        find_matches(index, _RING, relation=relation)


def _explain() -> None:
    for other in (_PATH, _RING):  # with an isomorphism and without
        explain(_PATH, other)
    stress_layout(3, GraphBatch.from_graphs([_RING]).edges)


def _edit() -> None:
    explain(_PATH, _RING, "edit_distance")


def _default_fit() -> None:
    batch = _batch(labelled=True)
    fit_model(batch, validated(Fit, _brief({}))).classify(batch)


EVERYDAY_TASKS = {
    "search": _default_search,
    "exact matches": _match,
    "edit distances": _edit,
    "explanations": _explain,
    "learning": _default_fit,
}
"""What most people try first, with nothing set."""


def _edit_hard_pair() -> None:
    """At an effort so low that the exact search gives way to all the other stages."""
    ends = np.random.default_rng(0).integers(16, size=(2, 30, 2))
    batch = GraphBatch.from_graphs([{"edges": edges} for edges in ends.tolist()])
    edit_distances(batch, batch, [[0, 1]], effort=0.02)
    common_subgraphs(batch, batch, connected=True, effort=0.02)


def _forms(method: Method) -> Iterator[Method]:
    """The method, and the method with each choice that one of its parameters offers."""
    yield method
    for key, schema in method.model_json_schema()["properties"].items():
        for kind in schema.get("anyOf", [schema]):
            by_type = _VALUES_BY_TYPE | (_VALUES_IF_OPTIONAL if "anyOf" in schema else {})
            for value in kind.get("enum") or by_type.get(kind.get("type"), []):
                if value != method.parameters[key]:
                    with suppress(GraphkinError):  # some choices need others beside them
                        yield make_method(method.name, **{key: value})


def _use(method: Method, batch: GraphBatch) -> None:
    pair = batch.take(slice(2))
    method.gram(batch)
    method.gram(pair, batch)
    method.gram(pair.take(slice(1)), pair.take(slice(1, 2)), normalize=False)
    method.distance_matrix(pair)
    if method.has_embedding:
        method.embed(batch, normalize=True)
    if method.name in ("wl_oa", "multiscale"):
        method.embed(batch, dimensions=8)
    _search(method, batch)


def _search(method: Method, batch: GraphBatch) -> None:
    rows, ids = method.represent(batch), list(map(str, range(len(batch))))
    index = Index(method.comparator).updated([Upserts.of(ids, rows)])
    for exact in (False, True):
        index.search(rows.take(slice(1)), 2, exact=exact)
    index.search(rows.take(slice(2)), 2, fuse="mean")
    find_duplicates(index.updated([Deletes(ids[:6])]).compacted(), 0.5)


def _analyse(batch: GraphBatch) -> None:
    method, ids = make_method(), list(map(str, range(len(batch))))
    index = Index(method.comparator).updated([Upserts.of(ids, method.represent(batch))])
    find_clusters(index, 0.1)
    pick_diverse(index, 2)


def _predict(batch: GraphBatch) -> None:
    fits: list[dict[str, Any]] = [{}, {"method": ["wl", "shortest_path"], "combine": "easymkl"}]
    fits += [
        {"method": method, "predictor": predictor, "outer": outer}
        for method in ("wl", "gap")
        for predictor in get_args(PredictorName)
        for outer in ("linear", "rbf")
    ]
    for settings in fits:
        for task in ("classification", "regression"):
            with suppress(InvalidParameter):  # not every combination is offered
                fit = validated(Fit, _brief(settings) | {"task": task})
                model = Model.from_bytes(fit_model(batch, fit).to_bytes())
                if model.task:
                    model.assess(batch.take(slice(2)), explain=True)
    evaluate(batch, validated(Evaluation, _brief({"method": "wl", "folds": 2})))


def _brief(settings: dict[str, Any]) -> dict[str, Any]:
    """With the least tuning, and none that the predictor would refuse as having no effect."""
    predictor = settings.get("predictor", "auto")
    tuning = dict(_BRIEF_TUNING.get(predictor, {}))
    if "method" not in settings:
        tuning["trees"] = 2
    if settings.get("outer") == "rbf":
        tuning["gamma"] = [1]
    folds = {} if predictor == "random_forest" else {"inner_folds": 2}
    return settings | {"tuning": tuning} | folds


def _batch(*, labelled: bool = False, rich: bool = False) -> GraphBatch:
    rng = np.random.default_rng(0)
    graphs = []
    for number in range(_GRAPHS):
        nodes = 5 + number % 4
        edges = [[node, (node + 1) % nodes] for node in range(nodes)] + [[0, 2]]
        graph: dict[str, Any] = {"edges": edges}
        if labelled:
            graph["node_labels"] = rng.integers(3, size=nodes).tolist()
        if rich:
            graph |= {
                "directed": number % 4 == 0,
                "node_attributes": rng.random((nodes, 2)).tolist(),
                "edge_labels": rng.integers(2, size=len(edges)).tolist(),
                "edge_weights": (1 + rng.random(len(edges))).tolist(),
                "edge_attributes": rng.random((len(edges), 1)).tolist(),
            }
        graphs.append(graph | {"target": number % 2})
    return GraphBatch.from_graphs(graphs)
