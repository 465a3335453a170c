"""The use cases that turn graphs into scores, embeddings and predictions."""

from typing import Any, cast

import msgspec

from graphkin_kernels import GraphBatch, InvalidParameter
from graphkin_kernels.learn import Model
from graphkin_kernels.representations import Embeddings, empty_map_warnings
from graphkin_service.api.schemas.common import MethodChoice
from graphkin_service.api.schemas.compute import (
    ClassifyAnswer,
    Computed,
    EmbedAnswer,
    EmbedRequest,
    MatrixAnswer,
    MatrixRequest,
    PredictAnswer,
    PredictRequest,
    SimilarityAnswer,
    SimilarityRequest,
)
from graphkin_service.engine import Chosen, Engine
from graphkin_service.quick_lane import leave_quick_lane
from graphkin_service.services.encoding import encode_array, encode_embeddings
from graphkin_service.services.features import represent, represent_cached

_FIRST, _SECOND = slice(0, 1), slice(1, 2)


def similarity(engine: Engine, request: SimilarityRequest) -> SimilarityAnswer:
    reader = engine.reader(request.fields)
    reader.add(request.a, "a")
    reader.add(request.b, "b")
    batch, warnings = reader.batch(), reader.warnings()
    chosen = choose_fitting(engine, request, batch, warnings)
    method = chosen.method.plan(batch)
    rows = represent(engine.cache, method, batch)
    warnings += empty_map_warnings(rows) if request.normalize else []
    left, right = rows.take(_FIRST), rows.take(_SECOND)
    scores = method.score_pair(left, right, normalize=request.normalize)
    return cast(
        SimilarityAnswer, {**scores, "exact": method.is_exact(batch), **chosen.provenance(warnings)}
    )


def matrix(engine: Engine, request: MatrixRequest) -> MatrixAnswer:
    reader = engine.reader(request.fields)
    height = reader.extend(request.graphs, "graphs")
    width = height if request.others is None else reader.extend(request.others, "others")
    engine.check_answer_size(height * width)
    batch, warnings = reader.batch(), reader.warnings()
    chosen = choose_fitting(engine, request, batch, warnings)
    first, second = slice(height), None if request.others is None else slice(height, None)
    method = chosen.method.plan(batch.take(first), second and batch.take(second))
    rows = represent(engine.cache, method, batch)
    warnings += empty_map_warnings(rows) if request.normalize else []
    scores = method.compare(
        rows.take(first), second and rows.take(second), normalize=request.normalize
    )
    return {
        "matrix": encode_array(scores, request.encoding),
        "exact": method.is_exact(batch),
        **chosen.provenance(warnings),
    }


def embed(engine: Engine, request: EmbedRequest) -> EmbedAnswer:
    reader, batch = engine.read(request.graphs, request.fields)
    chosen = engine.choose(request)
    chosen.require_fitted(batch)
    method = chosen.method
    method.require_embedding(request.dimensions)
    if request.dimensions:
        engine.check_answer_size(len(batch) * request.dimensions)
    rows, hits = represent_cached(engine.cache, method, batch)
    assert isinstance(rows, Embeddings)
    warnings = reader.warnings() + method.warnings(batch)
    warnings += empty_map_warnings(rows) if request.normalize else []
    rows = method.as_embeddings(rows, normalize=request.normalize, dimensions=request.dimensions)
    engine.check_answer_size(rows.values.size)
    return {
        "embeddings": encode_embeddings(rows, request.encoding),
        "comparator": "dot" if request.dimensions else method.comparator.name,
        "feature_version": method.embedding_version(request.dimensions),
        "cache": {"hits": hits, "misses": len(batch) - hits},
        "exact": method.is_exact(batch),
        **chosen.provenance(warnings),
    }


def classify(engine: Engine, request: PredictRequest) -> ClassifyAnswer:
    model, batch, warnings = _for_prediction(engine, request, "classification")
    engine.check_answer_size(len(batch) * len(model.classes))
    labels, probabilities = model.classify(batch)
    names = _class_names(model.classes)
    return {
        "predictions": [
            {"label": label, "probabilities": dict(zip(names, row, strict=True))}
            for label, row in zip(labels, probabilities.tolist(), strict=True)
        ],
        **_about(model, batch, warnings),
    }


def predict(engine: Engine, request: PredictRequest) -> PredictAnswer:
    model, batch, warnings = _for_prediction(engine, request, "regression")
    values = model.predict(batch).tolist()
    return {"predictions": [{"value": value} for value in values], **_about(model, batch, warnings)}


def choose_fitting(
    engine: Engine, request: MethodChoice, batch: GraphBatch, warnings: list[str]
) -> Chosen:
    """The request's method, fitted on its own graphs if it needs that. Adds to `warnings`."""
    chosen = engine.choose(request)
    if chosen.model is None and chosen.method.needs_fit(batch):
        leave_quick_lane()
        chosen = Chosen(chosen.method.fit(batch), fitted_on_request=True)
        warnings.append(
            f"{chosen.method.name} was fitted on the graphs of this request, so its scores "
            "cannot be compared with those of another; fit a model for that"
        )
    warnings += chosen.method.warnings(batch)
    return chosen


def _for_prediction(
    engine: Engine, request: PredictRequest, task: str
) -> tuple[Model, GraphBatch, list[str]]:
    model = engine.model(request.model)
    if model.task != task:
        cures = {
            "classification": "use POST /classify",
            "regression": "use POST /predict",
            None: "fit it again with a predictor, on graphs that have targets",
        }
        raise InvalidParameter("model", f"it was not fitted for {task}", cures[model.task])
    reader, batch = engine.read(request.graphs, request.fields)
    return model, batch, reader.warnings()


def _about(model: Model, batch: GraphBatch, warnings: list[str]) -> Computed:
    """Called after predicting, which gives the model's own warnings."""
    return {"exact": model.is_exact(batch), **Chosen(model.method, model).provenance(warnings)}


def _class_names(classes: Any) -> list[str]:
    """JSON keys are text: a string stands for itself, and any other label is its JSON."""
    as_json = [msgspec.json.encode(label).decode() for label in classes]
    names = [
        label if isinstance(label, str) else text
        for label, text in zip(classes, as_json, strict=True)
    ]
    return names if len(set(names)) == len(names) else as_json  # true beside "true"
