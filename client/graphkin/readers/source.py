"""What every reader is given: a file to open and the caller's options."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any, Literal, cast

from graphkin.convert.fields import Graph, Selection, listed, warn
from graphkin.errors import ReadError

OnError = Literal["raise", "skip"] | Callable[[ReadError], object]


@dataclass(frozen=True)
class Source:
    """A file on disk or in an archive. `path` is relative to what the caller asked to read."""

    name: str
    path: PurePosixPath
    opener: Callable[[], IO[bytes]]
    encoding: str

    @property
    def is_gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def unzipped_path(self) -> PurePosixPath:
        return self.path.with_suffix("") if self.is_gzipped else self.path

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as file:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.is_gzipped else file
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise self.error(f"cannot be read: {error}") from error

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        try:
            with self.binary() as file, io.TextIOWrapper(file, self.encoding) as text:
                yield text
        except UnicodeError as error:
            raise self.error(
                f"is not {self.encoding.removesuffix('-sig')} text: save it as UTF-8, "
                'or pass its encoding, such as "cp1252" or "utf-16"'
            ) from error

    def error(self, problem: object, place: str | None = None) -> ReadError:
        return ReadError(self.name, str(problem), place)


@dataclass(frozen=True)
class Options:
    """The arguments of `read_graphs`, which describes them."""

    smiles_column: str | None
    id_column: str | None
    target_column: str | int | None
    edge_columns: tuple[str, str] | None
    metadata_columns: Sequence[str]
    selection: Selection
    directed: bool | None
    multigraph: bool
    coordinates: bool
    standardize: bool
    on_error: OnError
    damaged_files: set[str] = field(default_factory=set)
    unused: set[str] = field(default_factory=set)
    """The options given for which no file so far has had a use."""
    absent_metadata: set[str] = field(default_factory=set)
    """The `metadata_columns` that nothing read so far has had."""

    def use(self, *names: str) -> None:
        """Each reader names the options that mean something in its format."""
        self.unused.difference_update(names)
        if "metadata_columns" in names:
            self.absent_metadata.clear()  # a reader of columns refuses missing ones itself

    def use_graph_keys(self) -> None:
        """The options of formats whose graphs go through `describe`."""
        self.use("id_column", "target_column", "directed", "multigraph")
        self.unused.discard("metadata_columns")

    @cached_property
    def leaves_compact_graphs(self) -> bool:
        """Whether a graph that is already in the compact form is yielded as it is."""
        names_keys = self.id_column or self.target_column is not None or self.metadata_columns
        return not (names_keys or self.directed or self.multigraph)

    def reject(self, error: ReadError) -> None:
        """Deal with one bad record; returns if reading should go on without it."""
        if self.on_error == "raise":
            raise error from None
        self.damaged_files.add(error.file)
        if self.on_error == "skip":
            warn(f"skipped {error}")
        else:
            self.on_error(error)

    def describe(self, graph: Graph, about: Mapping[str, Any], source: Source) -> None:
        """Take the id, target and metadata that the caller named from a graph's own data."""
        for option, key in (("id", self.id_column), ("target", self.target_column)):
            if key is None:
                continue
            if key not in about:
                raise source.error(
                    f"{option}_column names {key!r}, but the graph has {listed(about) or 'no keys'}"
                )
            graph[option] = about[str(key)]
        if metadata := {key: about[key] for key in self.metadata_columns if key in about}:
            graph["metadata"] = graph.get("metadata", {}) | metadata
            self.absent_metadata.difference_update(metadata)


def is_comment(line: str) -> bool:
    """A code fence counts as one."""
    return line.lstrip().startswith(("#", "%", "```", "~~~"))


class Numbered(str):
    """An id that is only a position in its file, and so needs the file's name in a folder."""
