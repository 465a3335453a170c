"""Freezes what this release stores, with its answers: `python -m tests.released.record`.

Run it once for each release. An archive is never recorded again: when a later release fails on
one, that release needs a migration.
"""

import json
import shutil
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xxhash

from graphkin_kernels import GraphBatch, SparseMaps
from graphkin_kernels.learn import Fit, Model, fit_model
from graphkin_kernels.learn.parts import KINDS
from graphkin_service.backup import back_up
from graphkin_service.store.sqlite import SqliteStore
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
}


def behaviour(model, graphs):
    """All that a user could have kept of a model's answers, with the long parts condensed."""
    batch, method = GraphBatch.from_graphs(graphs), model.method
    seen = {
        "version": model.version,
        "report": model.report,
        "method": method.parameters,
        "feature_version": method.feature_version,
        "similarities": method.gram(batch.take([0, 1]), batch, normalize=False).tolist(),
    }
    if method.has_embedding:
        rows = method.embed(batch)
        if isinstance(rows, SparseMaps):
            ids = np.append(rows.offsets, rows.ids).astype("<i8")
            seen["feature_ids"] = xxhash.xxh3_128_hexdigest(ids.tobytes())
        # Values may round differently elsewhere, so they are weighed rather than hashed.
        values = rows.values.ravel()
        seen["values"] = [float(values @ np.cos(step * np.arange(len(values)))) for step in (1, 2)]
    if model.task == "classification":
        labels, probabilities = model.classify(batch)
        seen |= {"labels": labels, "probabilities": probabilities.tolist()}
    elif model.task:
        seen["predictions"] = model.predict(batch).tolist()
    return seen


def _record_models(folder):
    folder.mkdir()
    graphs = {
        "bare": random_graphs(1, 4, nodes=(3, 6), labels=0),
        "labelled": awkward_graphs(2, 5, nodes=(3, 6), edge_labels=2) + DEGENERATE,
        "everything": awkward_graphs(3, 5, nodes=(3, 6), **EVERYTHING),
        "unseen": graphs_of(2, 4, seed=1),
    }
    labels = ["é", 1, 2.5, True, None, ["a", 1], 10**30, "01"]
    graphs["labelled"].append({"edges": [[0, n] for n in range(1, 8)], "node_labels": labels})
    answers, kinds = {}, set()

    def keep(name, model, kind):
        (folder / name).write_bytes(data := model.to_bytes())
        answers[name] = {"graphs": kind, "seen": behaviour(Model.from_bytes(data), graphs[kind])}
        kinds.update(map(type, model.parts))

    for number, method in enumerate(map(json.loads, SETTINGS)):
        for kind in ("bare", "labelled", "everything"):
            fit = Fit(method=method, predictor="none")
            model = fit_model(GraphBatch.from_graphs(graphs[kind]), fit)
            keep(f"{number}-{method['name']}-{kind}", model, kind)
    for name, (classes, settings) in _PREDICTORS.items():
        batch = GraphBatch.from_graphs(graphs_of(classes, 24))
        keep(name, fit_model(batch, quick(tuning=_TUNING, **settings)), "unseen")
    batch = GraphBatch.from_graphs(graphs_of(2, 12, directed=True, loops=True, **EVERYTHING))
    keep("attributed", fit_model(batch, quick(method="wl_attributed")), "everything")
    assert kinds == set(KINDS.values())
    (folder.parent / "models.json").write_text(json.dumps({"graphs": graphs, "models": answers}))


def _fill(server, model_file):
    """Writes one of everything, and returns the requests that read it back, with their answers."""
    graphs, queries = graphs_of(2, 14), graphs_of(2, 2, seed=1)
    server.upsert("plain", [*graphs, graphs[0] | {"id": "twin", "metadata": {"lab": ["é", 1]}}])
    server.upsert("plain", [graphs[1] | {"metadata": {"replaced": True}}])
    server.call("DELETE", "/collections/plain/graphs/g2")
    odd = awkward_graphs(3, 4, nodes=(2, 3), **EVERYTHING)
    server.upsert("odd", [odd[0], odd[1] | {"id": 7}, odd[2] | {"id": "a/é\n"}, odd[3]])
    server.upsert("named", [{"nodes": [{"id": "x", "label": "C"}, {"id": [1]}], "links": []}])

    fit = {"collection": "plain", "method": WL, "tuning": _TUNING, "inner_folds": 2}
    server.call("PUT", "/models/imported/import", content=model_file.read_bytes())
    server.fit("fitted", predictor="svm", **fit)
    evaluation = server.post("/evaluate", folds=2, predictor="knn", **fit)
    server.call("DELETE", f"/jobs/{server.post('/evaluate', **fit)['id']}")
    server.finished(evaluation)
    server.finished(server.post("/collections/plain/indexes", method=WL))
    twins = server.post("/collections/plain/duplicates", method=WL, min_similarity=0.9)
    server.finished(twins)

    listings = ["/models", "/jobs"]
    listings += [f"/collections/{name}/graphs" for name in ("plain", "odd", "named")]
    listings += [f"/collections/plain/duplicates/{twins['id']}/{x}" for x in ("pairs", "clusters")]
    requests = [("GET", path, None) for path in listings] + [
        ("POST", "/search", {"collection": "plain", "method": WL, "graphs": queries, "k": 3}),
        ("POST", "/search", {"collection": "odd", "graphs": [{"collection": "odd", "id": 7}]}),
        ("POST", "/classify", {"model": "fitted", "graphs": queries}),
        ("POST", "/predict", {"model": "imported", "graphs": queries}),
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
        with Graphkin(scratch, store_url=redis.url) as server:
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
        with tarfile.open(Path(__file__).with_name(f"{version('graphkin')}.tar.xz"), "x:xz") as tar:
            tar.add(kept, ".", filter=_anonymous)
