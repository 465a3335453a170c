"""Domains, intervals and contributions are the library's through HTTP, the SDK and the CLI."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from graphkin import InvalidRequest
from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import fit_model
from graphkin_service.cli import app
from tests.learn.samples import batch_of, graphs_of, model_of, quick

pytestmark = pytest.mark.filterwarnings("ignore:.*shares no node label")

TRIANGLE = {"id": "odd", "edges": [[0, 1], [1, 2], [2, 0]], "node_labels": ["foo", "bar", "baz"]}
QUERIES = [*graphs_of(0, 2, seed=1), TRIANGLE]
BATCH = GraphBatch.from_graphs(QUERIES)


def stored(server, name, model):
    server.call("PUT", f"/models/{name}/import", content=model.to_bytes())
    return model


@pytest.fixture(scope="module")
def two_targets():
    batch = batch_of(2, 30)
    sizes = batch.node_counts.tolist()
    metadata = [{"kind": t, "size": n + 0.5} for t, n in zip(batch.targets, sizes, strict=True)]
    return fit_model(batch, quick(targets=["kind", "size"]), metadata=metadata)


def test_http_gives_what_the_library_does(server, name, two_targets):
    for model, path in (
        (model_of("svm", 0), "/predict"),
        (two_targets, "/predict"),
        (two_targets, "/classify"),
    ):
        stored(server, name, model)
        answer = server.post(path, model=name, graphs=QUERIES, coverage=0.8, explain=True)
        assert answer["predictions"] == model.assess(BATCH, coverage=0.8, explain=True)
        assert (answer["coverage"], answer["contributions_exact"]) == (0.8, True)
    for wrong in 0, 1, 90, "most":
        refusal = server.post("/predict", model=name, graphs=QUERIES, coverage=wrong, status=422)
        assert refusal["field"] == "coverage"
    stored(server, name, model_of("random_forest", 2))
    refusal = server.post("/classify", model=name, graphs=QUERIES, coverage=0.8, status=422)
    assert "no effect" in refusal["detail"]
    plain = server.post("/classify", model=name, graphs=QUERIES)["predictions"][0]
    assert plain.keys() == {"label", "probabilities", "in_domain"}


def test_the_sdk_gives_them_beside_values_and_classes(client, server, name, two_targets):
    expected = stored(server, name, model_of("svm", 0)).assess(BATCH, coverage=0.8, explain=True)
    values = client.predict(name, QUERIES, coverage=0.8, explain=True)
    assert values.tolist() == [each["value"] for each in expected]
    assert values.interval.tolist() == [each["interval"] for each in expected]
    assert values.contributions == [each["contributions"] for each in expected]
    assert (values.in_domain, values.contributions_exact) == ([True, True, False], True)
    assert values.to_pandas()["interval_high"].tolist() == values.interval[:, 1].tolist()
    with pytest.raises(ValueError, match="whole"):
        values[::-1].interval  # noqa: B018
    with pytest.raises(InvalidRequest, match="coverage"):
        client.predict(name, QUERIES, coverage=90)

    stored(server, name, replace(model_of("svm", 0), safeguards=None))
    old = client.predict(name, QUERIES)
    assert np.isnan(old.interval).all()
    assert old.in_domain == [None, None, False]

    expected = stored(server, name, two_targets).assess(BATCH, explain=True)
    for found in (call(name, QUERIES, explain=True) for call in (client.classify, client.predict)):
        assert found[0].targets["kind"].label == expected[0]["targets"]["kind"]["label"]
        assert list(found[0].targets["size"].interval) == expected[0]["targets"]["size"]["interval"]
        assert (found[2].in_domain, len(found[2].targets["kind"].contributions)) == (False, 3)
    assert {"kind.probability_a", "size.interval_low", "in_domain"} < set(found.to_pandas())


def test_the_command_line_prints_them_as_columns(server, name, tmp_path, two_targets):
    (file := tmp_path / "graphs.json").write_text(json.dumps(QUERIES))

    def rows(*options):
        result = CliRunner().invoke(
            app, ["classify", name, str(file), "--url", server.url, *options]
        )
        return list(csv.DictReader(io.StringIO(result.stdout)))

    expected = stored(server, name, model_of("svm", 0)).assess(BATCH, coverage=0.8, explain=True)
    usual, _, odd = rows("--coverage", "0.8", "--explain")
    assert [float(usual[f"interval_{end}"]) for end in ("low", "high")] == expected[0]["interval"]
    assert (usual["in_domain"], odd["in_domain"]) == ("true", "false")
    assert odd["domain_reason"] == expected[2]["domain_reason"]
    assert json.loads(usual["contributions"]) == expected[0]["contributions"]
    expected = stored(server, name, two_targets).assess(BATCH)
    assert float(rows()[0]["size.value"]) == expected[0]["targets"]["size"]["value"]
