from graphkin_service.api.http.routing import QUERY, TheEngine, new_router
from graphkin_service.api.schemas.compute import (
    ClassifyAnswer,
    EmbedAnswer,
    EmbedRequest,
    MatrixAnswer,
    MatrixRequest,
    PredictAnswer,
    PredictRequest,
    SimilarityAnswer,
    SimilarityRequest,
)
from graphkin_service.services import compute

router = new_router("compute")


@router.post("/similarity", openapi_extra=QUERY)
def similarity(engine: TheEngine, body: SimilarityRequest) -> SimilarityAnswer:
    """How alike two graphs are. Higher always means more alike."""
    return compute.similarity(engine, body)


@router.post("/similarity/matrix", openapi_extra=QUERY)
def similarity_matrix(engine: TheEngine, body: MatrixRequest) -> MatrixAnswer:
    """The similarity of each of `graphs` to each of `others`."""
    return compute.matrix(engine, body)


@router.post("/embed", openapi_extra=QUERY)
def embed(engine: TheEngine, body: EmbedRequest) -> EmbedAnswer:
    """A vector for each graph. Vectors with the same `feature_version` can be compared."""
    return compute.embed(engine, body)


@router.post("/classify", openapi_extra=QUERY)
def classify(engine: TheEngine, body: PredictRequest) -> ClassifyAnswer:
    """Each graph's class under a fitted model, with the probability of every class."""
    return compute.classify(engine, body)


@router.post("/predict", openapi_extra=QUERY)
def predict(engine: TheEngine, body: PredictRequest) -> PredictAnswer:
    """Each graph's value under a regression model."""
    return compute.predict(engine, body)
