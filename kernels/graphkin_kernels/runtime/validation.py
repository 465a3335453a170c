"""pydantic's errors as ours: one field, what is wrong with it, and the cure."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from graphkin_kernels.errors import GraphkinError, InvalidParameter, suggest

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], value: Any, path: str = "") -> Model:
    """`value` as a `model`. A fault raises `InvalidParameter`, with its field under `path`."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise _explain(error, model, value).under(path) from None


def _explain(error: ValidationError, model: type[BaseModel], value: Any) -> GraphkinError:
    # A misspelt key also leaves the intended one missing: the misspelling is the better news.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    path = _path(fault["loc"], value, keep_last=fault["type"] == "missing")
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, GraphkinError):
        return cause.under(path)
    if fault["type"] == "extra_forbidden":
        known = _keys_at(model, fault["loc"][:-1])
        return InvalidParameter(path, "unknown key", suggest(str(fault["loc"][-1]), known))
    if fault["type"] == "missing":
        return InvalidParameter(path, "missing", "add it")
    cure = fault["msg"].replace("Input should be", "it should be").removeprefix("Value error, ")
    return InvalidParameter(path, "not a valid value", cure)


def _path(location: tuple[int | str, ...], value: Any, *, keep_last: bool) -> str:
    """The JSON path, without the names that pydantic gives the branches of a union."""
    path = ""
    for step in location:
        if isinstance(value, dict) and step in value:
            path, value = f"{path}.{str(step)[:60]}", value[step]
        elif isinstance(value, list | tuple) and isinstance(step, int) and step < len(value):
            path, value = f"{path}[{step}]", value[step]
    return (f"{path}.{location[-1]}" if keep_last else path).removeprefix(".")


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for step in location:
        if step in model.model_fields:
            model = next(_models_in(model.model_fields[str(step)].annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
