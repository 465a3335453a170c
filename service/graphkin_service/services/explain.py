"""The use case that says why two graphs score as they do."""

from graphkin_kernels.explain import explain_batch, require_explainable
from graphkin_service.api.schemas.explain import ExplainAnswer, ExplainRequest
from graphkin_service.engine import Engine
from graphkin_service.services.method_choice import choose, choose_fitting
from graphkin_service.services.reading import new_reader


def explain(engine: Engine, request: ExplainRequest) -> ExplainAnswer:
    """The score of the request's pair, with the nodes and substructures behind it."""
    reader = new_reader(engine, request.fields)
    reader.add(request.a, "a")
    reader.add(request.b, "b")
    batch, warnings = reader.batch(), reader.warnings()
    require_explainable(choose(engine, request).method)
    chosen = choose_fitting(engine, request, batch, warnings)
    limits = request.max_substructures, request.max_nodes
    explanation = explain_batch(chosen.method, batch, reader.graphs, request.normalize, *limits)
    return {**explanation, "exact": chosen.method.is_exact(batch), **chosen.provenance(warnings)}
