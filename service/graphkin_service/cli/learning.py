"""The commands that fit, score and move models."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from graphkin_service.cli.connection import Connection
from graphkin_service.cli.filtering import Filters, filter_from
from graphkin_service.cli.options import command, method_from, settings_from, stop
from graphkin_service.cli.output import Output, note
from graphkin_service.cli.reading import OptionalFile, Reading
from graphkin_service.cli.waiting import result_of

commands = typer.Typer()

ModelName = Annotated[str, Argument(help="A model's name")]

# Arguments of the SDK's calls that are no settings of a fit.
_NOT_SETTINGS = {
    "collection": "use --collection",
    "graphs": "give FILE",
    "fields": "use --field",
    "name": "give MODEL",
    "wait": "the command always waits",
}


@dataclass
class Fitting:
    collection: Annotated[str | None, Option(help="Learn from this, in place of FILE")] = None
    where: Filters = None
    target: Annotated[
        list[str] | None,
        Option("--target", metavar="KEY", help="One of several columns or keys to learn together"),
    ] = None
    group_by: Annotated[
        str | None, Option(metavar="KEY", help="Keep each value of a key, or scaffold, in one fold")
    ] = None
    method: Annotated[
        list[str] | None,
        Option("--method", "-m", help="Names or JSON objects to choose among [default: auto]"),
    ] = None
    predictor: Annotated[str | None, Option(help="Such as svm or random_forest, or none")] = None
    task: Annotated[str | None, Option(help="classification or regression")] = None
    scoring: Annotated[str | None, Option(help="Such as accuracy, roc_auc or rmse")] = None
    time_budget: Annotated[float | None, Option(help="Estimated core-seconds for a fit")] = None
    seed: Annotated[int | None, Option(help="Fixes the folds and all other draws")] = None
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Any other setting: combine=easymkl")
    ] = None

    def arguments(self, file: str | None, reading: Reading, **others: Any) -> dict[str, Any]:
        if (file is None) == (self.collection is None):
            raise BadParameter("give either FILE or --collection")
        if self.target and reading.target_column is not None:
            raise BadParameter("give each column as a --target", param_hint="--target-column")
        if file is None:
            others["target_column"] = reading.target_column
            unused = replace(reading, target_column=None)
            unused.refuse("it is for reading FILE, so pass it to `load` or fit on the file")
        reading.refuse("a fit does not use it", "metadata_column")
        named = {key: getattr(self, key) for key in ("predictor", "task", "scoring", "time_budget")}
        named |= {"seed": self.seed, "targets": self.target or None, "group_by": self.group_by}
        named |= {"filter": filter_from(self.where), **others}
        if self.method:
            is_auto = self.method == ["auto"]
            named["method"] = "auto" if is_auto else list(map(method_from, self.method))
        given = {key: value for key, value in named.items() if value is not None}
        settings = settings_from(self.option, "--option", given)
        for key in settings.keys() & _NOT_SETTINGS.keys():
            raise BadParameter(
                f"{key!r} is no setting; {_NOT_SETTINGS[key]}", param_hint="--option"
            )
        return settings | {"collection": self.collection, "graphs": file and reading.graphs(file)}


@commands.command()
@command
def fit(
    model: ModelName,
    file: OptionalFile = None,
    *,
    fitting: Fitting,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Fit a model on FILE or on a collection: by default, the collection of the same name."""
    if file is None and fitting.collection is None:
        fitting.collection = model
    arguments = fitting.arguments(file, reading)
    with connection.client(stores=True) as client:
        fitted = result_of(client, client.fit(model, wait=False, **arguments))
    report = fitted["report"]
    if report.get("score") is not None:
        note(f"{report['scoring']} {report['score']:.4f}, cross-validated")
    for key, own in report.get("targets", {}).items():
        score = "none" if own["score"] is None else f"{own['score']:.4f}"
        note(f"  {key}: {own['scoring']} {score}, on {own['graphs']:,} graphs")
    rows = (
        (
            " + ".join(m["name"] for m in part["methods"]),
            part["predictor"],
            part["score"],
            part["weight"],
        )
        for part in report.get("choice", ())
    )
    output.show(("methods", "predictor", "score", "weight"), rows, fitted)


@commands.command()
@command
def evaluate(
    file: OptionalFile = None,
    folds: Annotated[int | None, Option(help="Stratified outer folds [default: 10]")] = None,
    repeats: Annotated[int | None, Option(help="Runs with other folds [default: 1]")] = None,
    *,
    fitting: Fitting,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Measure how well a fit would do on unseen graphs, by nested cross-validation."""
    arguments = fitting.arguments(file, reading, folds=folds, repeats=repeats)
    with connection.client() as client:
        result = result_of(client, client.evaluate(wait=False, **arguments))
    if result["twins"]:
        note(f"{result['twins']:,} test graphs had an identical graph in training")
    columns, rows = ["score", "mean", "std"], _score_rows(result)
    if "targets" in result:
        columns, rows = ["target", *columns], [("(mean)", *row) for row in rows]
        rows += [(key, *row) for key, own in result["targets"].items() for row in _score_rows(own)]
    output.show(columns, rows, result)


def _score_rows(result: dict[str, Any]) -> list[tuple[Any, ...]]:
    return [(name, score["mean"], score["std"]) for name, score in result["scores"].items()]


@commands.command("export")
@command
def export_model(
    model: ModelName,
    file: Path,
    include_graphs: Annotated[
        bool, Option("--include-graphs", help="Agree to export the training graphs that it holds")
    ] = False,
    *,
    connection: Connection,
) -> None:
    """Write a model to one file."""
    from graphkin import ServiceError

    with connection.client() as client:
        try:
            client.export_model(model, file, include_graphs=include_graphs)
        except ServiceError as error:
            if error.field != "include_graphs":
                raise
            stop(
                f"the model {model!r} holds training graphs, which anyone with the file could "
                "read; pass --include-graphs to export it with them"
            )


@commands.command("import")
@command
def import_model(model: ModelName, file: Path, *, connection: Connection) -> None:
    """Store an exported model under a name."""
    with connection.client(stores=True) as client:
        client.import_model(model, file)
