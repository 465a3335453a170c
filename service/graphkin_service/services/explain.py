"""The use case that says why two graphs score as they do."""

from graphkin_kernels.explain import explain_batch, require_explainable
from graphkin_service.api.schemas.explain import ExplainAnswer, ExplainRequest
from graphkin_service.engine import Engine
from graphkin_service.quick_lane import leave_quick_lane
from graphkin_service.services.compute import choose_fitting


def explain(engine: Engine, request: ExplainRequest) -> ExplainAnswer:
    leave_quick_lane()
    reader = engine.reader(request.fields)
    reader.add(request.a, "a")
    reader.add(request.b, "b")
    batch, warnings = reader.batch(), reader.warnings()
    require_explainable(engine.choose(request).method)
    chosen = choose_fitting(engine, request, batch, warnings)
    limits = request.max_substructures, request.max_nodes
    explanation = explain_batch(chosen.method, batch, reader.graphs, request.normalize, *limits)
    return {**explanation, "exact": chosen.method.is_exact(batch), **chosen.provenance(warnings)}
