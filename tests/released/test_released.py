"""What each release stored opens whole, and gives the answers that were recorded with it."""

import asyncio
import json
import tarfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import pytest

from graphkin_kernels import GraphBatch, InvalidParameter, make_method
from graphkin_kernels.learn import Model
from graphkin_kernels.methods.registry import stored_method
from graphkin_service.api.app import create_app
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from graphkin_service.storage.backup import restore
from tests.released.record import behaviour, features
from tests.servers import DURABLE, Redis

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


def differences(now, then, where):
    """Since then objects may have gained keys, and numbers may round differently."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then.keys() - {"warnings"}:
            yield from differences(now.get(key, "nothing"), then[key], f"{where}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for at, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, f"{where}[{at}]")
    elif now != (pytest.approx(then, rel=1e-5, abs=1e-7) if isinstance(then, float) else then):
        yield f"{where} was {then!r} and is {now!r}"


async def replay(app, answered):
    http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
    async with app.router.lifespan_context(app), http:
        for verb, path, body, then in answered:
            if path == "/search" and not body.keys() & {"method", "model"}:
                body["method"] = then["method"]["name"]  # that release's default
            if verb == "PUT":  # an equal graph changes nothing, so a new one takes the revision
                body["graphs"].append(body["graphs"][0] | {"id": "new"})
                then |= {"ids": [*then["ids"], "new"], "unchanged": 1}
            now = await http.request(verb, path, json=body)
            assert not list(differences(now.json(), then, path))
            if path.endswith("/pairs") and "identical" not in then["pairs"][0]:
                assert {pair["identical"] for pair in now.json()["pairs"]} == {None}


def test_models_keep_their_feature_ids_embeddings_and_predictions(release):
    recorded, changed = json.loads((release / "models.json").read_text()), []
    for name, then in recorded["models"].items():
        model = Model.from_bytes((release / "models" / name).read_bytes())
        now = behaviour(model, recorded["graphs"][then["graphs"]])
        changed += differences(now, then["seen"], name)
        if model.task:  # it kept nothing from which to judge a graph, or to give an interval
            (found,) = model.assess(GraphBatch.from_graphs(recorded["graphs"][then["graphs"]][:1]))
            assert (found["in_domain"], found.get("interval")) == (None, None), name
    assert not changed, "\n".join(changed)


def test_a_feature_version_changes_exactly_when_the_features_do(release):
    recorded, wrong = json.loads((release / "models.json").read_text()), []
    if "unfitted" not in recorded:
        pytest.skip("this archive has methods only within models")
    batches = {kind: GraphBatch.from_graphs(graphs) for kind, graphs in recorded["graphs"].items()}
    for then in recorded["unfitted"]:
        try:
            method = make_method(**then["method"])
        except InvalidParameter:  # one that had no effect, which only a stored model may still hold
            method = stored_method(then["method"])
        usable = [kind for kind in then["seen"] if not method.needs_fit(batches[kind])]
        now = {kind: features(method, batches[kind]) for kind in usable}
        changed = list(differences(now, then["seen"], "features"))
        if bool(changed) == (method.feature_version == then["version"]):
            wrong.append(f"{then['method']}: {changed[:1] or 'only feature_version changed'}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("kind", ["sqlite", "redis", "backup"])
def test_stores_and_backups_keep_their_graphs_models_and_jobs(release, tmp_path, kind):
    with ExitStack() as stack:
        if kind == "redis":
            redis = stack.enter_context(Redis(release / "redis", **DURABLE))
            settings = Settings(data_dir=release / "beside-redis", store_url=redis.url)
        elif kind == "sqlite":
            settings = Settings(data_dir=release / "sqlite")
        else:
            settings = Settings(data_dir=tmp_path)
            restore(partial(open_store, settings), release / "backup")
        answers = release / ("redis.json" if kind == "redis" else "sqlite.json")
        asyncio.run(replay(create_app(settings, serving=False), json.loads(answers.read_text())))
