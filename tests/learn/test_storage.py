"""Exported models: the same answers elsewhere, and nothing unsound accepted."""

import json

import numpy as np
import pytest
from safetensors.numpy import load

from graphkin_kernels import GraphBatch, InvalidModel
from graphkin_kernels.learn import Model, fit_model
from graphkin_kernels.learn.storage import seal
from tests.learn.samples import PREDICTORS, batch_of, graphs_of, model_of, outputs, quick


def resealed(model, change):
    """An altered file with a correct checksum."""
    arrays = {key: array.copy() for key, array in load(model.to_bytes()).items()}
    manifest = json.loads(arrays["manifest"].tobytes())
    change(arrays, manifest)
    return seal(arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_an_imported_model_is_the_same_model(predictor):
    model, unseen = model_of(predictor, 3), batch_of(3, seed=1)
    loaded = Model.from_bytes(model.to_bytes())
    np.testing.assert_array_equal(outputs(loaded, unseen), outputs(model, unseen))
    assert (loaded.version, loaded.report) == (model.version, model.report)
    assert loaded.to_bytes() == model.to_bytes()
    assert model.version != model_of(predictor, 2).version


def test_kept_graphs_keep_all_that_their_methods_read():
    everything = {"attributes": 2, "edge_attributes": 1, "weights": True, "edge_labels": 2}
    graphs = graphs_of(2, 30, directed=True, multigraph=True, loops=True, **everything)
    batch = GraphBatch.from_graphs(
        [
            graph | {"node_labels": [[label, "x"] for label in graph["node_labels"]]}
            for graph in graphs
        ]
    )
    model = fit_model(batch, quick(method=["wl_attributed", "wwl", "marginalized"], combine="mean"))
    loaded = Model.from_bytes(model.to_bytes())
    assert loaded.support.graphs.digests() == model.support.graphs.digests() != []
    np.testing.assert_array_equal(outputs(loaded, batch), outputs(model, batch))


def test_vectors_of_another_width_are_refused():
    def narrow(arrays, _):
        key = "support0/values_codes" if "support0/values_codes" in arrays else "support0/values"
        arrays[key] = arrays[key][:, :-1]

    with pytest.raises(InvalidModel, match="wrong width"):
        Model.from_bytes(resealed(model_of("dense", 3), narrow))


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("safeguards/domain_numbers", lambda array: array + 1),
        ("safeguards/calibrated", lambda array: array - 1),
        ("domain0/sketches", lambda array: array[:, :64]),
        ("domain0/labels", lambda array: array[:0]),
        ("domain0/limits", lambda array: array * 0),
        ("calibration0/ratios", lambda array: array[::-1]),
        ("calibration0/errors", lambda array: array[1:]),
        ("calibration0/slopes", lambda array: array + 1e6),
    ],
)
def test_unsound_safeguards_are_refused(key, change):
    data = resealed(model_of("svm", 0), lambda arrays, _: arrays.update({key: change(arrays[key])}))
    with pytest.raises(InvalidModel, match="inconsistent"):
        Model.from_bytes(data)


def test_any_damaged_byte_or_cut_is_refused():
    data = model_of("svm", 2).to_bytes()
    for position in range(0, len(data), len(data) // 150):
        flipped = data[:position] + bytes([data[position] ^ 0x11]) + data[position + 1 :]
        for damaged in (flipped, data[:position]):
            with pytest.raises(InvalidModel):
                Model.from_bytes(damaged)


@pytest.mark.parametrize(
    "predictor", ["svm", "pairwise", "dense", "knn", "linear", "random_forest"]
)
def test_every_array_is_checked_for_presence_shape_and_type(predictor):
    model = model_of(predictor, 3)
    changes = [
        lambda arrays, key: arrays.pop(key),
        lambda arrays, key: arrays.update({key: arrays[key][None]}),
        lambda arrays, key: arrays.update({key: arrays[key].astype(np.float16)}),
    ]
    for key in load(model.to_bytes()).keys() - {"manifest", "checksum"}:
        for change in changes:
            with np.errstate(over="ignore"):
                data = resealed(
                    model, lambda arrays, _, key=key, change=change: change(arrays, key)
                )
            with pytest.raises(InvalidModel):
                Model.from_bytes(data)


@pytest.mark.parametrize(
    ("predictor", "key", "place", "value"),
    [
        ("pairwise", "graphs/edges", (0, 0), 200),
        ("pairwise", "graphs/node_offsets", 1, -5),
        ("pairwise", "graphs/edge_offsets", -1, 10**9),
        ("pairwise", "graphs/carries", 0, 255),
        ("svm", "part0/anchors", 0, -1),
        ("svm", "support0/offsets", 1, 10**6),
        ("svm", "support0/ids", 0, -1),
        ("svm", "support0/values_codes", 0, 255),
        ("svm", "part0/coefficients", 0, np.nan),
        ("linear", "part0/features", 1, -1),
        ("random_forest", "part0/roots", 0, -1),
        ("random_forest", "part0/nodes", (0, 0), 10**6),
        ("random_forest", "part0/nodes", (0, 1), 0),
        ("random_forest", "part0/nodes", (-1, 1), 10**6),
        ("random_forest", "part0/nodes", (-1, 0), 0),
    ],
)
def test_indexes_out_of_range_are_refused(predictor, key, place, value):
    data = resealed(model_of(predictor, 2), lambda arrays, _: arrays[key].__setitem__(place, value))
    with pytest.raises(InvalidModel, match="inconsistent"):
        Model.from_bytes(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=4), "upgrade Graphkin"),
        (lambda manifest: manifest["methods"][0].update(version=0), "version 0 of wl"),
        (lambda manifest: manifest["methods"][0]["parameters"].update(name="x"), "inconsistent"),
        (lambda manifest: manifest["methods"][0].update(parameters={"name": "profile"}), "fit"),
        (lambda manifest: manifest["parts"][0].update(methods=[4]), "inconsistent"),
        (lambda manifest: manifest["tasks"][0]["classes"].append("c"), "inconsistent"),
        (lambda manifest: manifest["parts"][0].update(columns=[1]), "inconsistent"),
    ],
)
def test_a_manifest_that_does_not_suit_is_refused(change, message):
    model = model_of("svm", 2)
    assert Model.from_bytes(resealed(model, lambda *_: None)).classes == model.classes
    with pytest.raises(InvalidModel, match=message):
        Model.from_bytes(resealed(model, lambda _, manifest: change(manifest)))
