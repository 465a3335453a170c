"""What every reader is given: a file to open and the caller's options."""

import gzip
import io
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any, Literal, cast

from graphkin.convert.fields import Graph, Selection, listed, warn
from graphkin.convert.records import GRAPH_KEYS, plain
from graphkin.errors import ReadError
from graphkin.readers.limits import Limits, MeteredFile
from graphkin.streams import TextMode

OnError = Literal["raise", "skip"] | Callable[[ReadError], object]


@dataclass(frozen=True)
class Source:
    """A file on disk or in an archive. `path` is relative to what the caller asked to read."""

    name: str
    path: PurePosixPath
    opener: Callable[[], IO[bytes]]
    encoding: str
    limits: Limits | None = None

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
                data = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.is_gzipped else file
                yield io.BufferedReader(MeteredFile(data, self.reserve)) if self.limits else data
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

    def reserve(self, size: int) -> None:
        """Call before building what a file only declares, with the bytes that it would take."""
        if self.limits:
            self.limits.reserve(self.name, size)

    @contextmanager
    def archive(self) -> Iterator[zipfile.ZipFile]:
        with self.binary() as file, zipfile.ZipFile(file) as archive:
            for member in archive.infolist() if self.limits else ():
                # Only deflated data is expanded a bounded piece at a time.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise self.error("has an unusual compression: zip it with the default one")
            yield archive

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
    text: TextMode = field(default_factory=TextMode)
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
        """Take the id, target and metadata from a graph's own data, all of which is kept
        unless the caller chose among it."""
        if about and not self.metadata_columns:
            taken = (*GRAPH_KEYS, self.id_column, self.target_column)
            if kept := _finite(plain({k: v for k, v in about.items() if k not in taken})):
                own = graph.get("metadata", {})
                graph["metadata"] = kept | own if isinstance(own, dict) else own
        for option, key in (("id", self.id_column), ("target", self.target_column)):
            if key is None:
                continue
            if key not in about:
                raise source.error(
                    f"{option}_column names {key!r}, but the graph has {listed(about) or 'no keys'}"
                )
            graph[option] = _finite(plain(about[str(key)]))
        if metadata := {
            key: _finite(plain(about[key])) for key in self.metadata_columns if key in about
        }:
            graph["metadata"] = graph.get("metadata", {}) | metadata
            self.absent_metadata.difference_update(metadata)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null, and keys without a value are dropped."""
    if isinstance(value, dict):
        items = ((key, _finite(item)) for key, item in value.items())
        return {key: item for key, item in items if item not in (None, "", {})}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def is_comment(line: str) -> bool:
    """A code fence counts as one, as does the line that tells Excel the delimiter."""
    return line.lstrip().startswith(("#", "%", "```", "~~~", "sep="))


def is_hash_name(text: str) -> bool:
    """Whether `text` starts as a hashtag or #N/A does, with no space after the mark."""
    return re.match(r"[#%]\w", text) is not None


class Numbered(str):
    """An id that is only a position in its file, and so needs the file's name in a folder."""
