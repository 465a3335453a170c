"""Groups of options that several commands share, and the decorator that makes a command."""

import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from functools import lru_cache, wraps
from typing import Annotated, Any, NoReturn

import typer
from typer import BadParameter, Option

from graphkin_service.cli.output import note

FAILED, BAD_INPUT, NOT_FOUND, UNAVAILABLE, UNAUTHORIZED = 1, 2, 3, 4, 5


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Spread dataclass parameters into options, and turn errors into a line and an exit code."""
    own = inspect.signature(function).parameters
    groups = {
        name: inspect.signature(own[name].annotation).parameters
        for name, parameter in own.items()
        if is_dataclass(parameter.annotation)
    }

    @wraps(function)
    def run(**values: Any) -> None:
        for name, members in groups.items():
            values[name] = own[name].annotation(**{key: values.pop(key) for key in members})
        with warnings.catch_warnings():
            _print_warnings()
            _reporting_errors(lambda: function(**values))

    flat = [parameter for name, parameter in own.items() if name not in groups]
    flat += [member for members in groups.values() for member in members.values()]
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    )
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _print_warnings() -> None:
    """Ours are part of the answer, so PYTHONWARNINGS neither hides them nor makes them errors."""
    from graphkin import ReadWarning, ServiceWarning

    @lru_cache(1024)  # each batch of a long file repeats them
    def show_once(message: str) -> None:
        note(f"warning: {message}")

    warnings.showwarning = lambda message, *_: show_once(str(message))
    for category in (ReadWarning, ServiceWarning):
        warnings.simplefilter("always", category)


def _reporting_errors(work: Callable[[], None]) -> None:
    import graphkin

    codes: dict[type, int] = {
        graphkin.JobFailed: FAILED,
        graphkin.NotFound: NOT_FOUND,
        graphkin.Unavailable: UNAVAILABLE,
        graphkin.Unauthorized: UNAUTHORIZED,
    }
    try:
        work()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except graphkin.UnusedOption as error:
        stop(f"{error.file}: this format has no use for {flag_of(error.option)}: leave it out")
    except (graphkin.GraphkinError, OSError) as error:
        stop("\n".join([str(error), *getattr(error, "__notes__", ())]), codes.get(type(error)))


def flag_of(name: str) -> str:
    """The option that stands for an argument of `read_graphs`."""
    singular = {"fields": "field", "metadata_columns": "metadata_column"}.get(name, name)
    return f"--{singular.replace('_', '-')}"


def stop(message: str, code: int | None = None) -> NoReturn:
    for line in message.splitlines():
        note(f"graphkin: {line}")
    raise typer.Exit(code or BAD_INPUT)


def settings_from(
    pairs: list[str] | None, option: str, given: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """KEY=VALUE options, added to the settings that other options have `given`."""
    settings = dict(given or {})
    for key, text in split_pairs(pairs, option).items():
        if key in settings:
            raise BadParameter(f"another option sets {key!r} too; give it once", param_hint=option)
        settings[key] = _value(text)
    return settings


def split_pairs(pairs: list[str] | None, option: str) -> dict[str, str]:
    texts = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals or not key:
            raise BadParameter(f"write KEY=VALUE, not {pair!r}", param_hint=option)
        if key in texts:
            raise BadParameter(f"{key!r} is given twice; give it once", param_hint=option)
        texts[key] = text
    return texts


def _value(text: str) -> Any:
    """JSON if it can be, and otherwise text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def method_from(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith("{") else text
    except ValueError as error:
        raise BadParameter(f"neither a name nor JSON ({error})", param_hint="--method") from None


@dataclass
class Choice:
    method: Annotated[
        str | None, Option("--method", "-m", help="A name or a JSON object; see `graphkin methods`")
    ] = None
    param: Annotated[
        list[str] | None,
        Option("--param", "-p", metavar="KEY=VALUE", help="For the method: -m wl -p iterations=5"),
    ] = None
    model: Annotated[str | None, Option(help="A fitted model, in place of a method")] = None

    def arguments(self) -> dict[str, Any]:
        if self.model is not None and (self.method is not None or self.param):
            other = "--param" if self.param else "--method"
            raise BadParameter(f"--model brings its own method and parameters; leave out {other}")
        method = None if self.method is None else method_from(self.method)
        if self.param:
            from graphkin_kernels import DEFAULT_METHOD

            named = {} if method is None else {"name": method}
            given = method if isinstance(method, dict) else named
            method = {"name": DEFAULT_METHOD} | settings_from(self.param, "--param", given)
        return {"method": method, "model": self.model}
