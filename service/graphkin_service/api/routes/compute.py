from graphkin_service.api.http.routing import QUERY, EngineDep, new_router
from graphkin_service.api.schemas.compute import (
    EmbedAnswer,
    EmbedRequest,
    MatrixAnswer,
    MatrixRequest,
)
from graphkin_service.api.schemas.predictions import PredictAnswer, PredictRequest
from graphkin_service.services import compute, predictions

router = new_router("compute")


@router.post("/similarity/matrix", openapi_extra=QUERY)
def similarity_matrix(engine: EngineDep, body: MatrixRequest) -> MatrixAnswer:
    """The similarity of each of `graphs` to each of `others`."""
    return compute.matrix(engine, body)


@router.post("/embed", openapi_extra=QUERY)
def embed(engine: EngineDep, body: EmbedRequest) -> EmbedAnswer:
    """A vector for each graph. Vectors with the same `feature_version` can be compared."""
    return compute.embed(engine, body)


def classify(engine: EngineDep, body: PredictRequest) -> PredictAnswer:
    """Each graph's class under a fitted model, with the probability of every class."""
    return predictions.predict(engine, body, "classification")


def predict(engine: EngineDep, body: PredictRequest) -> PredictAnswer:
    """Each graph's value under a regression model, with an interval."""
    return predictions.predict(engine, body, "regression")
