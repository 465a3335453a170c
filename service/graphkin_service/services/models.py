"""The use cases that fit, evaluate, describe and move models."""

from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar, cast

from graphkin_kernels import GraphBatch, InvalidParameter, limits
from graphkin_kernels.learn import (
    Evaluation,
    Fit,
    Model,
    check_fit,
    check_targets,
    file_holds_graphs,
    fit_model,
    refuse_unused,
)
from graphkin_kernels.learn import evaluate as cross_validate
from graphkin_service.api.schemas.models import (
    EvaluateRequest,
    FitRequest,
    ModelAnswer,
    TrainingData,
)
from graphkin_service.engine import Engine
from graphkin_service.jobs.process import Progress, run_in_process
from graphkin_service.jobs.runner import Outcome
from graphkin_service.services.reading import read_graphs
from graphkin_service.services.training_data import (
    Annotations,
    Snapshot,
    bytes_of,
    matching_rows,
    named_by_id,
    named_by_position,
)
from graphkin_service.storage.model_cache import no_model
from graphkin_service.storage.records import Collection, Job, StoredModel

Plan = TypeVar("Plan", bound=Fit)

_BYTES_PER_SETTING_CHARACTER = 10  # the ids of splits and the metadata, as Python objects


class _Accepted(NamedTuple, Generic[Plan]):
    """All that a job holds while it waits. The request itself is let go."""

    graphs: GraphBatch | Snapshot
    plan: Plan
    source: Collection | None
    warnings: list[str]
    metadata: list[dict[str, Any]] | None = None

    @property
    def size(self) -> int:
        graphs = self.graphs.size if isinstance(self.graphs, Snapshot) else bytes_of(self.graphs)
        characters = len(self.plan.model_dump_json()) + len(str(self.metadata))
        return graphs + _BYTES_PER_SETTING_CHARACTER * characters

    def read(self) -> tuple[GraphBatch, list[dict[str, Any]] | None]:
        """The graphs and their metadata, in the job's process."""
        if isinstance(self.graphs, GraphBatch):
            return self.graphs, self.metadata
        _, targets, metadata = self.graphs.annotations(self.plan)
        batch = replace(self.graphs.decode(), targets=targets)
        self.graphs.graphs.clear()
        with named_by_id(batch.ids):
            check_fit(batch, self.plan, metadata=metadata)
        return batch, metadata


def fit(engine: Engine, name: str, request: FitRequest) -> Job:
    """Start a job that fits a model and stores it as `name`."""
    accepted = _accept(engine, request, Fit)
    learnt = {} if request.target_column is None else {"target_column": request.target_column}

    def work(progress: Progress) -> Outcome:
        stored, data = run_in_process(_fit, name, accepted, progress=progress)
        stored.summary.update(learnt)
        warnings = _merged(accepted.warnings, stored.summary["report"]["warnings"])
        return Outcome({**describe(stored), "warnings": warnings}, model=(stored, data))

    return engine.jobs.submit("fit", work, accepted.size, collection=request.collection, model=name)


def evaluate(engine: Engine, request: EvaluateRequest) -> Job:
    """Start a job that scores a fit on held-out graphs."""
    accepted = _accept(engine, request, Evaluation)

    def work(progress: Progress) -> Outcome:
        result = run_in_process(_evaluate, accepted, progress=progress)
        result["warnings"] = _merged(accepted.warnings, result["warnings"])
        return Outcome(result | _origin(accepted.source))

    return engine.jobs.submit("evaluate", work, accepted.size, collection=request.collection)


def describe(stored: StoredModel) -> ModelAnswer:
    """A stored model as the API shows it."""
    return cast(ModelAnswer, {"name": stored.name, "version": stored.version, **stored.summary})


def get(engine: Engine, name: str) -> ModelAnswer:
    """The description of the model `name`."""
    stored = engine.store.model(name)
    if stored is None:
        raise no_model(name)
    return describe(stored)


def delete(engine: Engine, name: str) -> None:
    """Delete the model `name`."""
    if not engine.store.delete_model(name):
        raise no_model(name)


def export_file(engine: Engine, name: str, *, include_graphs: bool) -> bytes:
    """The file of the model `name`. One that holds training graphs needs `include_graphs`."""
    data = engine.store.model_data(name)
    if data is None:
        raise no_model(name)
    if not file_holds_graphs(data):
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
    """Check the model file `data`, store it as `name`, and describe it."""
    stored = _record(name, Model.from_bytes(data), None)
    engine.store.put_model(stored, data)
    return describe(stored)


def _accept(
    engine: Engine, request: FitRequest | EvaluateRequest, kind: type[Plan]
) -> _Accepted[Plan]:
    """Set the graphs aside as they are now, and answer the faults that are cheap to see."""
    given = request.model_fields_set - TrainingData.model_fields.keys()
    plan = kind.model_validate(request.model_dump(mode="json", include=given))
    refuse_unused(plan)
    if request.target_column is not None and plan.predictor == "none":
        raise InvalidParameter("target_column", "nothing is learnt from it", "name a predictor")
    if request.target_column is not None and plan.targets:
        raise InvalidParameter("target_column", "`targets` is given too", "list the key there")
    engine.jobs.require_capacity()
    if request.collection is None:
        reader, batch = read_graphs(engine, request.graphs, request.fields)
        rows = matching_rows(reader.graphs, request.filter)
        graphs = [reader.graphs[row] for row in rows.tolist()]
        ids, targets, metadata = Annotations.of(graphs, plan, request.target_column)
        if len(rows) < len(batch):
            # Splits know a graph without an id by its position in the request.
            ids = [int(row) if own is None else own for row, own in zip(rows, ids, strict=True)]
            batch = replace(batch.take(rows), ids=ids)
        batch = replace(batch, targets=targets)
        with named_by_position(rows):
            check_fit(batch, plan, metadata=metadata)
        return _Accepted(batch, plan, None, reader.warnings(), metadata)
    snapshot = Snapshot.take(engine, request.collection, request.target_column, request.filter)
    # The job checks the targets of more graphs than a request could have brought.
    if len(snapshot.graphs) <= engine.settings.max_graphs:
        ids, targets, metadata = snapshot.annotations(plan)
        with named_by_id(ids):
            check_targets(ids, targets, plan, metadata=metadata)
    return _Accepted(snapshot, plan, snapshot.collection, [])


def _fit(name: str, accepted: _Accepted[Fit], progress: Progress) -> tuple[StoredModel, bytes]:
    batch, metadata = accepted.read()
    data = fit_model(batch, accepted.plan, progress, metadata=metadata).to_bytes()
    # Loading it proves that it can be served before it replaces a model that could.
    return _record(name, Model.from_bytes(data), accepted.source), data


def _evaluate(accepted: _Accepted[Evaluation], progress: Progress) -> dict[str, Any]:
    batch, metadata = accepted.read()
    return cross_validate(batch, accepted.plan, progress, metadata=metadata)


def _merged(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))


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
    if model.targets:
        summary["targets"] = {
            task.key: {"task": task.name, "classes": list(task.classes)} for task in model.tasks
        }
    return StoredModel(name, model.version, summary)
