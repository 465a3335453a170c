"""The use case that applies a stored model to graphs."""

from typing import cast

from graphkin_kernels import InvalidParameter
from graphkin_service.api.schemas.predictions import PredictAnswer, PredictRequest
from graphkin_service.engine import Engine
from graphkin_service.services.encoding import check_answer_size
from graphkin_service.services.method_choice import Chosen
from graphkin_service.services.reading import read_graphs

_CURES = {
    "classification": "use POST /classify",
    "regression": "use POST /predict",
    None: "fit it again with a predictor, on graphs that have targets",
}


def predict(engine: Engine, request: PredictRequest, task: str) -> PredictAnswer:
    """Each graph's prediction, from a model of this `task` or one of several targets."""
    model = engine.models.get(request.model)
    if model.task != task and not model.targets:
        raise InvalidParameter("model", f"it was not fitted for {task}", _CURES[model.task])
    has_intervals = model.task != "classification"
    if "coverage" in request.model_fields_set and not has_intervals:
        raise InvalidParameter("coverage", "it has no effect on classes", "leave it out")
    reader, batch = read_graphs(engine, request.graphs, request.fields)
    warnings = reader.warnings()
    numbers = len(batch) * sum(len(each.classes) or 3 for each in model.tasks)
    numbers += request.explain * len(batch.node_labels) * len(model.tasks)
    check_answer_size(engine.settings, numbers)
    found = model.assess(batch, coverage=request.coverage, explain=request.explain)
    provenance = Chosen(model.method, model).provenance(warnings)
    answer = cast(
        PredictAnswer, {"predictions": found, "exact": model.is_exact(batch), **provenance}
    )
    if has_intervals:
        answer["coverage"] = request.coverage
    if request.explain:
        answer["contributions_exact"] = model.explains_exactly
    return answer
