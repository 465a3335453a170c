"""The use cases that fit, evaluate, describe and move models."""

import re
from typing import Any, TypeVar, cast

import msgspec

from graphkin_kernels import GraphBatch, InvalidGraph, InvalidParameter, limits
from graphkin_kernels.budget import Budget
from graphkin_kernels.errors import brief
from graphkin_kernels.learn import Evaluation, Fit, Model, check_fit, fit_model, storage
from graphkin_kernels.learn import evaluate as cross_validate
from graphkin_service.engine import Engine, no_model
from graphkin_service.jobs.process import Progress, run_in_process
from graphkin_service.jobs.runner import Outcome
from graphkin_service.schemas.models import EvaluateRequest, FitRequest, ModelAnswer, TrainingData
from graphkin_service.store.base import Collection, Job, StoredModel

Plan = TypeVar("Plan", bound=Fit)

_GRAPHS_PER_DECODE = 2048


def fit(engine: Engine, name: str, request: FitRequest) -> Job:
    batch, plan, source, warnings = _prepare(engine, request, Fit)

    def work(progress: Progress) -> Outcome:
        data = run_in_process(_fit_to_bytes, batch, plan, progress=progress)
        stored = _record(name, Model.from_bytes(data), source)
        noted = warnings + stored.summary["report"]["warnings"]
        return Outcome({**describe(stored), "warnings": noted}, model=(stored, data))

    return engine.jobs.submit("fit", work)


def evaluate(engine: Engine, request: EvaluateRequest) -> Job:
    batch, plan, source, warnings = _prepare(engine, request, Evaluation)

    def work(progress: Progress) -> Outcome:
        result = run_in_process(cross_validate, batch, plan, progress=progress)
        result["warnings"] = warnings + result.get("warnings", [])
        return Outcome(result | _origin(source))

    return engine.jobs.submit("evaluate", work)


def describe(stored: StoredModel) -> ModelAnswer:
    return cast(ModelAnswer, {"name": stored.name, "version": stored.version, **stored.summary})


def get(engine: Engine, name: str) -> ModelAnswer:
    stored = engine.store.model(name)
    if stored is None:
        raise no_model(name)
    return describe(stored)


def delete(engine: Engine, name: str) -> None:
    if not engine.store.delete_model(name):
        raise no_model(name)


def export_file(engine: Engine, name: str, *, include_graphs: bool) -> bytes:
    data = engine.store.model_data(name)
    if data is None:
        raise no_model(name)
    if not storage.holds_graphs(data):
        return data
    # A file of the first format has graphs even where their embeddings would do.
    with limits(seconds=engine.settings.max_job_seconds):
        model = Model.from_bytes(data)
    if model.holds_graphs and not include_graphs:
        problem = (
            f"the file would hold {len(model.support.graphs)} of the training graphs, "
            "since the model compares with them by a method that has no embedding"
        )
        cure = (
            "send include_graphs=true (on the command line, --include-graphs) to export them, "
            "or fit with a method such as wl"
        )
        raise InvalidParameter("include_graphs", problem, cure)
    return model.to_bytes()


def import_file(engine: Engine, name: str, data: bytes) -> ModelAnswer:
    stored = _record(name, Model.from_bytes(data), None)
    engine.store.put_model(stored, data)
    return describe(stored)


def _prepare(
    engine: Engine, request: FitRequest | EvaluateRequest, kind: type[Plan]
) -> tuple[GraphBatch, Plan, Collection | None, list[str]]:
    """Read the data now, so that the job sees this revision and faults are answered at once."""
    given = request.model_fields_set - TrainingData.model_fields.keys()
    plan = kind.model_validate(request.model_dump(mode="json", include=given))
    source, warnings = None, []
    if request.collection is not None:
        with limits(nodes=Budget().nodes):  # the limit on requests is not one on collections
            source, batch = _read_collection(engine, request.collection)
    else:
        reader, batch = engine.read(request.graphs, request.fields)
        warnings = reader.warnings()
    with limits(seconds=engine.settings.max_job_seconds):
        try:
            check_fit(batch, plan)
        except InvalidGraph as error:
            raise (_in_collection(error, batch) if source else error) from None
    return batch, plan, source, warnings


def _in_collection(error: InvalidGraph, batch: GraphBatch) -> InvalidGraph:
    """The caller sent no `graphs`, and knows a stored graph by its id alone."""
    match = re.fullmatch(r"graphs(?:\[(\d+)\]\.(.+))?", error.field)
    if not match:
        return error
    where = (
        f"in the {match[2]} of its graph {brief(batch.ids[int(match[1])])}, " if match[1] else ""
    )
    return InvalidGraph("collection", where + error.problem, error.cure)


def _read_collection(engine: Engine, name: str) -> tuple[Collection, GraphBatch]:
    collection, by_key = engine.store.snapshot(name)
    # By id, so that the folds depend on the contents alone; shorter first puts numbers in order.
    graphs = [by_key[key] for key in sorted(sorted(by_key), key=len)]
    # In parts, since graphs take ten times the room as Python objects.
    parts = [
        GraphBatch.from_graphs(map(msgspec.Raw, graphs[start : start + _GRAPHS_PER_DECODE]))
        for start in range(0, max(len(graphs), 1), _GRAPHS_PER_DECODE)
    ]
    return collection, GraphBatch.concatenate(parts)


def _fit_to_bytes(batch: GraphBatch, plan: Fit, progress: Progress) -> bytes:
    return fit_model(batch, plan, progress).to_bytes()


def _origin(source: Collection | None) -> dict[str, Any]:
    return {"collection": source and source.name, "revision": source and source.revision}


def _record(name: str, model: Model, source: Collection | None) -> StoredModel:
    summary = {
        "task": model.task,
        "classes": list(model.classes),
        "method": model.method.parameters,
        **_origin(source),
        "report": model.report,
    }
    return StoredModel(name, model.version, summary)
