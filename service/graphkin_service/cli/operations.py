"""The commands that look after a service: backup, restore and compile."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer
from typer import Argument, Option

from graphkin_service.cli.options import FAILED, stop

if TYPE_CHECKING:
    from graphkin_service.settings import Settings
    from graphkin_service.storage.records import Contents

commands = typer.Typer()

DataDir = Annotated[Path | None, Option(help="The embedded store [default: graphkin-data]")]
StoreUrl = Annotated[str | None, Option(help="The Redis store: redis://host:port")]


@commands.command()
def backup(
    file: Annotated[Path, Argument(help="The file to write, or - for standard output")],
    data_dir: DataDir = None,
    store_url: StoreUrl = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite the file if it exists")] = False,
) -> None:
    """Write all collections, models and jobs to a file. The service may keep running."""
    from graphkin_service.storage import open_store
    from graphkin_service.storage.backup import back_up, write_backup

    piped = _is_piped(file, sys.stdout)
    if piped and replace:
        stop("--replace: standard output is no file to overwrite; leave it out")
    with _one_line_errors():
        settings = _settings(data_dir, store_url)
        with closing(open_store(settings, create=False)) as store:
            if piped:
                contents = write_backup(store, sys.stdout.buffer)
            else:
                contents = back_up(store, file, replace=replace)
    target = "standard output" if piped else file
    typer.echo(f"Saved {_counted(contents)} from {_place(settings)} to {target}", err=piped)


@commands.command()
def restore(
    file: Annotated[
        Path, Argument(help="A file written by `graphkin backup`, or - for standard input")
    ],
    data_dir: DataDir = None,
    store_url: StoreUrl = None,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite collections and models of the same names")
    ] = False,
) -> None:
    """Add a backup to a store of either kind, all or nothing. The service may keep running."""
    from graphkin_service.storage import open_store
    from graphkin_service.storage.backup import restore as restore_file
    from graphkin_service.storage.backup import restore_from

    with _one_line_errors():
        settings = _settings(data_dir, store_url)
        opening = partial(open_store, settings)
        if _is_piped(file, sys.stdin):
            contents = restore_from(opening, sys.stdin.buffer, "standard input", replace=replace)
        else:
            contents = restore_file(opening, file, replace=replace)
    print(f"Restored {_counted(contents)} to {_place(settings)}")


@commands.command("compile")
def compile_kernels() -> None:
    """Compile every kernel now, so that no request or job waits for the compiler."""
    from graphkin_kernels.runtime import CACHE_ROOT
    from graphkin_service.cli.compiling import compile_everything

    with _one_line_errors():
        compile_everything(lambda step: typer.echo(f"Compiling {step}", err=True))
    print(f"The kernels are compiled, in {CACHE_ROOT}")


@contextmanager
def _one_line_errors() -> Iterator[None]:
    from graphkin_kernels.errors import GraphkinError

    try:
        yield
    except (GraphkinError, OSError) as error:
        stop(str(error), FAILED)


def _is_piped(file: Path, stream: TextIO) -> bool:
    if str(file) == "-" and stream.isatty():
        stop("-: a terminal would garble a backup; redirect it, and give docker compose exec -T")
    return str(file) == "-"


def _settings(data_dir: Path | None, store_url: str | None) -> "Settings":
    """The store named on the command line, whatever kind the environment names."""
    from graphkin_kernels.errors import InvalidParameter
    from graphkin_kernels.runtime import validated
    from graphkin_service.settings import Settings

    if data_dir and store_url:
        raise InvalidParameter("--data-dir", "--store-url names a store too", "give one of them")
    given: dict[str, Any] = {"data_dir": data_dir} if data_dir else {}
    if data_dir or store_url:
        given["store_url"] = store_url
    return validated(Settings, given)


def _place(settings: "Settings") -> str:
    return "the Redis store" if settings.store_url else str(settings.data_dir)


def _counted(contents: "Contents") -> str:
    return (
        f"{len(contents.collections)} collections ({sum(contents.collections.values())} graphs), "
        f"{len(contents.models)} models and {contents.jobs} jobs"
    )
