"""Freezes what this release stores, with its answers: `python -m tests.released.record`.

Run it once for each release, at the released commit, which the archive is named after. An archive
is never recorded again: when a later release fails on one, that release needs a migration.
`0.1.0.tar.xz` is from commit 1dd5a56, which had the same version number as the release, 9594a1b.
"""

import json
import shutil
import subprocess
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xxhash

from graphkin_kernels import METHOD_NAMES, GraphBatch, GraphkinError, SparseMaps, make_method
from graphkin_kernels.learn import Fit, Model, fit_model
from graphkin_kernels.learn.predictors.base import KINDS
from graphkin_service.storage.backup import back_up
from graphkin_service.storage.sqlite import SqliteStore
from tests.graphs import awkward_graphs, random_graphs
from tests.kernels.test_contract import DEGENERATE, EVERYTHING, SETTINGS
from tests.learn.samples import WL, graphs_of, quick
from tests.servers import DURABLE, Graphkin, Redis, wait_until

_TUNING = {"trees": 3, "rounds": [3], "C": [1]}
_PREDICTORS = {  # the classes (none for regression), and the fit
    "svm": (2, {"predictor": "svm", "outer": "rbf"}),
    "svm-regression": (0, {"predictor": "svm"}),
    "easymkl": (3, {"predictor": "komd", "combine": "easymkl", "orthogonalize": True}),
    "knn": (3, {"predictor": "knn"}),
    "linear": (3, {"predictor": "linear"}),
    "random_forest": (2, {"predictor": "random_forest"}),
    "gradient_boosting": (0, {"predictor": "gradient_boosting"}),
    "stack": (2, {"method": [WL, "wegl"], "combine": "stack"}),
    "mean": (2, {"method": [WL, "edge_histogram"], "combine": "mean"}),
    "select": (3, {"method": {"name": "wl_oa", "grid": {"iterations": [1, 2]}}}),
    "komd": (2, {"predictor": "komd"}),
    "knn-regression": (0, {"predictor": "knn"}),
    "linear-regression": (0, {"predictor": "linear"}),
    "random_forest-regression": (0, {"predictor": "random_forest"}),
    "gradient_boosting-classes": (3, {"predictor": "gradient_boosting"}),
    "auto": (2, {"method": "auto"}),
}
_BY_WEIGHT = [
    {"name": name, "lengths": "weights"} for name in ("shortest_path", "wl_shortest_path", "hgk_sp")
]
_INDEXED = {  # one for each kind of index, and those that read weights
    "dense": {"name": "sliced_wwl", "projections": 2, "quantiles": 3},
    "points": {"name": "wwl", "scheme": "continuous"},
    "pairwise": {"name": "marginalized"},
    "weighted": _BY_WEIGHT[0],
    "profile": {"name": "profile"},
}


def features(method, batch):
    seen = {"similarities": method.gram(batch.take([0, 1]), batch, normalize=False).tolist()}
    if method.has_embedding:
        rows = method.embed(batch)
        if isinstance(rows, SparseMaps):
            ids = np.append(rows.offsets, rows.ids).astype("<i8")
            seen["feature_ids"] = xxhash.xxh3_128_hexdigest(ids.tobytes())
        # Values may round differently elsewhere, so they are weighed rather than hashed.
        values = rows.values.ravel()
        seen["values"] = [float(values @ np.cos(step * np.arange(len(values)))) for step in (1, 2)]
    return seen


def behaviour(model, graphs):
    """All that a user could have kept of a model's answers, with the long parts condensed."""
    batch, method = GraphBatch.from_graphs(graphs), model.method
    seen = {
        "version": model.version,
        "report": model.report,
        "method": method.parameters,
        "feature_version": method.feature_version,
        **features(method, batch),
    }
    if model.task == "classification":
        labels, probabilities = model.classify(batch)
        seen |= {"labels": labels, "probabilities": probabilities.tolist()}
    elif model.task:
        seen["predictions"] = model.predict(batch).tolist()
    return seen


def _other_values(schema):
    """Values of a parameter besides its default."""
    default = schema.get("default")
    kind = schema.get("anyOf", [schema])[0]
    if "enum" in kind:
        return [value for value in kind["enum"] if value != default]
    if kind["type"] == "integer":
        return [abs((2 if default is None else default) - 1)]
    return {"boolean": [not default], "number": [0.03]}.get(kind["type"], [])


def _weighted(count, seed=0):
    """Weights that are not round, so that every way of binning them shows."""
    graphs = graphs_of(2, count, seed, weights=True)
    return [g | {"edge_weights": [round(w**1.3, 7) for w in g["edge_weights"]]} for g in graphs]


def _one_change_each():
    """Each method with one parameter changed, wherever that is allowed on its own."""
    for name in METHOD_NAMES:
        for key, schema in make_method(name).model_json_schema()["properties"].items():
            if key != "name" and (key != "metric" or name == "wl"):
                yield from ({"name": name, key: value} for value in _other_values(schema))


def _record_models(folder):
    folder.mkdir()
    graphs = {
        "bare": random_graphs(1, 4, nodes=(3, 6), labels=0),
        "labelled": awkward_graphs(2, 5, nodes=(3, 6), edge_labels=2) + DEGENERATE,
        "everything": awkward_graphs(3, 5, nodes=(3, 6), **EVERYTHING),
        "unseen": graphs_of(2, 4, seed=1),
        "weighted": _weighted(3, seed=1),
    }
    labels = ["é", 1, 2.5, True, None, ["a", 1], 10**30, "01"]
    graphs["labelled"].append({"edges": [[0, n] for n in range(1, 8)], "node_labels": labels})
    answers, kinds, unfitted = {}, set(), []

    def keep(name, model, kind):
        (folder / name).write_bytes(data := model.to_bytes())
        answers[name] = {"graphs": kind, "seen": behaviour(Model.from_bytes(data), graphs[kind])}
        kinds.update(map(type, model.predictors))

    listed = [*map(json.loads, SETTINGS), *_BY_WEIGHT]
    for number, setting in enumerate([*listed, *_one_change_each()]):
        seen = {}
        for kind in ("bare", "labelled", "everything"):
            batch = GraphBatch.from_graphs(graphs[kind])
            try:
                model = fit_model(batch, Fit(method=setting, predictor="none"))
            except (GraphkinError, ValueError) as error:
                if setting in listed:
                    raise
                print(f"Left out {setting} on {kind}: {error}")
                continue
            if setting in listed or kind == "everything":
                keep(f"{number}-{setting['name']}-{kind}", model, kind)
            if not (method := make_method(**setting)).needs_fit(batch):
                seen[kind] = features(method, batch)
        if seen:
            unfitted.append({"method": setting, "version": method.feature_version, "seen": seen})
    batch = GraphBatch.from_graphs(_weighted(8))
    for number, setting in enumerate([*({"name": name} for name in METHOD_NAMES), *_BY_WEIGHT]):
        model = fit_model(batch, quick(method=setting, predictor="svm", tuning=_TUNING))
        keep(f"svm-{number}-{setting['name']}", model, "weighted")
    for predictor in ("linear", "random_forest", "knn"):
        fit = quick(method=[_BY_WEIGHT[0], "profile"], combine="stack", tuning=_TUNING)
        model = fit_model(batch, fit.model_copy(update={"predictor": predictor}))
        keep(f"{predictor}-weighted", model, "weighted")
    for name, (classes, settings) in _PREDICTORS.items():
        batch = GraphBatch.from_graphs(graphs_of(classes, 24))
        keep(name, fit_model(batch, quick(tuning=_TUNING, **settings)), "unseen")
    batch = GraphBatch.from_graphs(graphs_of(2, 12, directed=True, loops=True, **EVERYTHING))
    keep("attributed", fit_model(batch, quick(method="wl_attributed")), "everything")
    assert kinds == set(KINDS.values())
    recorded = {"graphs": graphs, "models": answers, "unfitted": unfitted}
    (folder.parent / "models.json").write_text(json.dumps(recorded))


def _fill(server, model_file):
    """Writes one of everything, and returns the requests that read it back, with their answers."""
    graphs, queries = graphs_of(2, 14), graphs_of(2, 2, seed=1)
    server.upsert("plain", [*graphs, graphs[0] | {"id": "twin", "metadata": {"lab": ["é", 1]}}])
    server.upsert("plain", [graphs[1] | {"metadata": {"replaced": True}}])
    server.call("DELETE", "/collections/plain/graphs/g2")
    odd = awkward_graphs(3, 4, nodes=(2, 3), **EVERYTHING)
    server.upsert("odd", [odd[0], odd[1] | {"id": 7}, odd[2] | {"id": "a/é\n"}, odd[3]])
    server.upsert("named", [{"nodes": [{"id": "x", "label": "C"}, {"id": [1]}], "links": []}])

    fit = {"collection": "plain", "method": WL, "inner_folds": 2}
    server.call("PUT", "/models/imported/import", content=model_file.read_bytes())
    server.fit("fitted", predictor="svm", tuning={"C": [1]}, **fit)
    evaluation = server.post("/evaluate", folds=2, predictor="knn", **fit)
    server.call("DELETE", f"/jobs/{server.post('/evaluate', **fit)['id']}")
    server.finished(evaluation)
    server.finished(server.post("/collections/plain/indexes", method=WL))
    twins = server.post("/collections/plain/duplicates", method=WL, min_similarity=0.9)
    server.finished(twins)
    weighted = _weighted(8)
    server.upsert("weighted", weighted[2:])
    for name, method in _INDEXED.items():
        server.fit(name, collection="weighted", method=method, predictor="none")
        server.finished(server.post("/collections/weighted/indexes", model=name))
    server.upsert("weighted", weighted[1:2])  # which the snapshots lack
    server.upsert("emptied", graphs[:1])
    server.call("DELETE", "/collections/emptied/graphs/g0")

    listings = ["/models", "/jobs"]
    listings += [f"/collections/{name}/graphs" for name in ("plain", "odd", "named", "emptied")]
    listings += [f"/collections/plain/duplicates/{twins['id']}/{x}" for x in ("pairs", "clusters")]
    requests = [("GET", path, None) for path in listings] + [
        ("POST", "/search", {"collection": "plain", "method": WL, "graphs": queries, "k": 3}),
        ("POST", "/search", {"collection": "odd", "graphs": [{"collection": "odd", "id": 7}]}),
        ("POST", "/classify", {"model": "fitted", "graphs": queries}),
        ("POST", "/predict", {"model": "imported", "graphs": queries}),
    ]
    requests += [
        (
            "POST",
            "/search",
            {"collection": "weighted", "model": name, "graphs": weighted[:1], "k": 3},
        )
        for name in _INDEXED
    ]
    answered = [(*request, server.call(*request)) for request in requests]
    # A graph without an id must get the same one again, or it would be stored twice.
    again = ("PUT", "/collections/odd/graphs", {"graphs": odd[:1]})
    ids = [server.call("GET", "/collections/odd/graphs")["graphs"][0]["id"]]
    revision = server.call("GET", "/collections/odd")["revision"] + 1
    return json.dumps([*answered, (*again, {"ids": ids, "revision": revision})])


def _record_stores(folder, scratch):
    model_file = folder / "models" / "gradient_boosting"
    with Graphkin(scratch, data_dir=folder / "sqlite") as server:
        (folder / "sqlite.json").write_text(_fill(server, model_file))
    with closing(SqliteStore(folder / "sqlite" / "graphkin.sqlite")) as store:
        back_up(store, folder / "backup")
    with Redis(scratch / "redis", **DURABLE) as redis:
        with Graphkin(scratch, store_url=redis.url, data_dir=folder / "beside-redis") as server:
            (folder / "redis.json").write_text(_fill(server, model_file))
        redis.client.bgrewriteaof()
        wait_until(lambda: not redis.client.info()["aof_rewrite_in_progress"])
    shutil.copytree(redis.folder / "appendonlydir", folder / "redis" / "appendonlydir")


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as kept, TemporaryDirectory() as scratch:
        _record_models(Path(kept, "models"))
        _record_stores(Path(kept), Path(scratch))
        commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], text=True)
        archive = Path(__file__).with_name(f"{version('graphkin')}-{commit.strip()}.tar.xz")
        with tarfile.open(archive, "x:xz") as tar:
            tar.add(kept, ".", filter=_anonymous)
