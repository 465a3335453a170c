"""Choosing a dump's format, and writing it so that a failure leaves no part of a file."""

import gzip
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Literal, cast, get_args

from graphkin.dumps.tables import write_csv, write_parquet
from graphkin.sdk.errors import InvalidRequest

Format = Literal["ndjson", "csv", "parquet"]
Destination = str | PathLike[str] | IO[bytes]

_BY_SUFFIX = {".ndjson": "ndjson", ".jsonl": "ndjson", ".csv": "csv", ".parquet": "parquet"}


def write_graphs(lines: Iterable[bytes], destination: Destination, format: Format | None) -> None:
    """`lines` holds each graph as a line of JSON."""
    path = Path(destination).expanduser() if isinstance(destination, str | PathLike) else None
    is_gzipped = path is not None and path.suffix.lower() == ".gz"
    chosen = _format(path.with_suffix("") if path and is_gzipped else path, format)
    with ExitStack() as stack:
        file, folder = stack.enter_context(_whole_file(path)) if path else (destination, None)
        file = cast(IO[bytes], file)
        if is_gzipped:
            file = cast(IO[bytes], stack.enter_context(gzip.open(file, "wb", compresslevel=4)))
        if chosen == "ndjson":
            file.writelines(lines)
        else:
            write = write_csv if chosen == "csv" else write_parquet
            write(lines, file, stack.enter_context(TemporaryFile(dir=folder)))


def _format(path: Path | None, given: str | None) -> str:
    named = _BY_SUFFIX.get(path.suffix.lower()) if path else None
    if given not in (None, *get_args(Format)):
        problem = f"{given!r} is not one; use ndjson, csv or parquet"
    elif given and named and given != named:
        problem = f"the file's name says {named}, not {given}; change one of them"
    elif path and not (given or named):
        problem = f"{path.name!r} does not tell it; end the name in .ndjson, .csv or .parquet"
    else:
        return given or named or "ndjson"
    raise InvalidRequest(f"format: {problem}", "invalid_parameter", "format")


@contextmanager
def _whole_file(path: Path) -> Iterator[tuple[IO[bytes], str | None]]:
    """A file that gets its name once it is complete, and a scratch folder on the same disk."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file, None
        return
    path = path.resolve()
    if not path.parent.is_dir():
        problem = f"path: there is no folder {str(path.parent)!r}; make it first"
        raise InvalidRequest(problem, "invalid_parameter", "path")
    with TemporaryDirectory(prefix=".graphkin-", dir=path.parent) as scratch:
        part = Path(scratch, path.name)
        with part.open("wb") as file:
            yield file, scratch
        if path.exists():
            shutil.copymode(path, part)
        part.replace(path)
