"""The use cases that turn graphs into scores, embeddings and predictions."""

from typing import Any, NamedTuple, cast

import msgspec

from graphkin_kernels import Cost, GraphBatch, InvalidParameter, Method
from graphkin_kernels.learn import Model
from graphkin_kernels.representations import Embeddings, empty_map_warnings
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
from graphkin_service.engine import Engine
from graphkin_service.services.encoding import check_answer_size, encode_array, encode_embeddings
from graphkin_service.services.features import represent, represent_cached, worth_caching
from graphkin_service.services.method_choice import Chosen, choose, choose_fitting
from graphkin_service.services.reading import new_reader, read_graphs

_FIRST, _SECOND = slice(0, 1), slice(1, 2)


class Pair(NamedTuple):
    """Two graphs that have been read and costed, and are yet to be scored."""

    batch: GraphBatch
    chosen: Chosen
    method: Method
    """The chosen method, in the form that is fastest for these graphs."""
    read: GraphBatch
    """The batch without what the method does not read."""
    cost: Cost
    costly: bool
    """Whether scoring may ask the cache."""
    normalize: bool
    warnings: list[str]


def read_pair(engine: Engine, request: SimilarityRequest, a: Any, b: Any) -> Pair:
    """The first half of /similarity. `a` and `b` are the request's graphs, decoded or not."""
    reader = new_reader(engine, request.fields)
    reader.add(a, "a")
    reader.add(b, "b")
    batch, warnings = reader.batch(), reader.warnings()
    chosen = choose_fitting(engine, request, batch, warnings)
    method = chosen.method.plan(batch)
    cost = method.cost(read := batch.restricted(method.use))
    return Pair(batch, chosen, method, read, cost, worth_caching(cost), request.normalize, warnings)


def score_pair(engine: Engine, pair: Pair) -> SimilarityAnswer:
    """The second half of /similarity: the pair's score, and its distance if it has one."""
    batch, chosen, method, read, cost, costly, normalize, warnings = pair
    rows = represent(engine.cache, method, batch, cost) if costly else method.represent(read, cost)
    warnings += empty_map_warnings(rows) if normalize else []
    left, right = rows.take(_FIRST), rows.take(_SECOND)
    scores = method.score_pair(left, right, normalize=normalize)
    return cast(
        SimilarityAnswer, {**scores, "exact": method.is_exact(batch), **chosen.provenance(warnings)}
    )


def matrix(engine: Engine, request: MatrixRequest) -> MatrixAnswer:
    """The scores or distances of the request's `graphs` to its `others`, or to themselves."""
    reader = new_reader(engine, request.fields)
    height = reader.extend(request.graphs, "graphs")
    width = height if request.others is None else reader.extend(request.others, "others")
    check_answer_size(engine.settings, height * width)
    batch, warnings = reader.batch(), reader.warnings()
    chosen = choose_fitting(engine, request, batch, warnings)
    first, second = slice(height), None if request.others is None else slice(height, None)
    method = chosen.method.plan(batch.take(first), second and batch.take(second))
    rows = represent(engine.cache, method, batch)
    warnings += empty_map_warnings(rows) if request.normalize else []
    compare = method.distances if request.output == "distance" else method.compare
    scores = compare(rows.take(first), second and rows.take(second), normalize=request.normalize)
    return {
        "matrix": encode_array(scores, request.encoding),
        "exact": method.is_exact(batch),
        **chosen.provenance(warnings),
    }


def embed(engine: Engine, request: EmbedRequest) -> EmbedAnswer:
    """A vector for each of the request's graphs, and how many came from the cache."""
    reader, batch = read_graphs(engine, request.graphs, request.fields)
    chosen = choose(engine, request)
    chosen.require_fitted(batch)
    method = chosen.method
    method.require_embedding(request.dimensions)
    if request.dimensions:
        check_answer_size(engine.settings, len(batch) * request.dimensions)
    rows, hits = represent_cached(engine.cache, method, batch)
    assert isinstance(rows, Embeddings)
    warnings = reader.warnings() + method.warnings(batch)
    warnings += empty_map_warnings(rows) if request.normalize else []
    rows = method.as_embeddings(rows, normalize=request.normalize, dimensions=request.dimensions)
    check_answer_size(engine.settings, rows.values.size)
    return {
        "embeddings": encode_embeddings(rows, request.encoding),
        "comparator": "dot" if request.dimensions else method.comparator.name,
        "feature_version": method.embedding_version(request.dimensions),
        "cache": {"hits": hits, "misses": len(batch) - hits},
        "exact": method.is_exact(batch),
        **chosen.provenance(warnings),
    }


def classify(engine: Engine, request: PredictRequest) -> ClassifyAnswer:
    """Each graph's class and class probabilities under the request's model."""
    model, batch, warnings = _for_prediction(engine, request, "classification")
    check_answer_size(engine.settings, len(batch) * len(model.classes))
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
    """Each graph's value under the request's regression model."""
    model, batch, warnings = _for_prediction(engine, request, "regression")
    values = model.predict(batch).tolist()
    return {"predictions": [{"value": value} for value in values], **_about(model, batch, warnings)}


def _for_prediction(
    engine: Engine, request: PredictRequest, task: str
) -> tuple[Model, GraphBatch, list[str]]:
    model = engine.models.get(request.model)
    if model.task != task:
        cures = {
            "classification": "use POST /classify",
            "regression": "use POST /predict",
            None: "fit it again with a predictor, on graphs that have targets",
        }
        raise InvalidParameter("model", f"it was not fitted for {task}", cures[model.task])
    reader, batch = read_graphs(engine, request.graphs, request.fields)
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
