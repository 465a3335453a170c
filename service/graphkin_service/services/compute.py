"""The use cases that turn graphs into scores and embeddings."""

from typing import Any, NamedTuple, cast

from graphkin_kernels import Cost, GraphBatch, Method
from graphkin_kernels.representations import Embeddings, empty_map_warnings
from graphkin_service.api.schemas.compute import (
    EmbedAnswer,
    EmbedRequest,
    MatrixAnswer,
    MatrixRequest,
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
