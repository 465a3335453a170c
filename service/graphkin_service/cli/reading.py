"""Where a command's graphs come from, and the options for reading them."""

import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, BadParameter, Option

from graphkin_service.cli.batches import Graph
from graphkin_service.cli.options import flag_of, split_pairs, stop

_SOURCES = "A file or folder of graphs, a SMILES, or - for standard input"
GraphFile = Annotated[str, Argument(help=_SOURCES)]
OptionalFile = Annotated[str | None, Argument(help=_SOURCES)]

_SNIFFED_BYTES = 4096
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{")  # a SMILES may start with [ too


@dataclass
class Reading:
    smiles_column: Annotated[str | None, Option(help="The column that holds SMILES")] = None
    id_column: Annotated[str | None, Option(help="The column or key that names a graph")] = None
    target_column: Annotated[str | None, Option(help="The column or key to learn")] = None
    metadata_column: Annotated[
        list[str] | None, Option(help="A column or key to keep [default: all]")
    ] = None
    edge_columns: Annotated[
        tuple[str, str] | None, Option(help="The two columns that hold an edge's ends")
    ] = None
    field: Annotated[
        list[str] | None,
        Option(metavar="FIELD=KEY", help="Where data is: --field node_label=element"),
    ] = None
    directed: Annotated[
        bool | None, Option("--directed/--undirected", help="For files that do not say")
    ] = None
    multigraph: Annotated[bool, Option("--multigraph", help="Count repeated edges")] = False
    coordinates: Annotated[bool, Option("--coordinates", help="Read an SDF's positions")] = False
    standardize: Annotated[
        bool, Option("--standardize", help="Strip counter-ions; use RDKit's standard forms")
    ] = False
    skip_errors: Annotated[bool, Option("--skip-errors", help="Report bad records, go on")] = False
    format: Annotated[str | None, Option(help="For files whose names do not tell")] = None
    encoding: Annotated[str | None, Option(help="Of text files [default: utf-8]")] = None

    def refuse(self, reason: str, *names: str) -> None:
        """Refuse these options, by default all, where they would have no effect."""
        for option in fields(self):
            value = getattr(self, option.name)
            if value not in (option.default, [], ()) and (option.name in names or not names):
                flag = "--undirected" if value is False else flag_of(option.name)
                raise BadParameter(f"{reason}; leave it out", param_hint=flag)

    def kept(self) -> tuple[str, ...]:
        """The keys of a graph that options asked for, to be printed beside its result."""
        asked = {"target": self.target_column is not None, "metadata": self.metadata_column}
        return tuple(key for key, is_asked in asked.items() if is_asked)

    def graphs(self, source: str, beside: str | None = None) -> Iterator[Graph]:
        """The graphs of a file or folder, of standard input (`-`), or of one SMILES.

        `beside` is the command's other source, which may be the one that the options are for.
        """
        from graphkin.strings import names_a_file

        if source == beside == "-":
            raise BadParameter("standard input can be read only once; name a file")
        if not any(each and (each == "-" or names_a_file(each)) for each in (source, beside)):
            others = (option.name for option in fields(self) if option.name != "standardize")
            self.refuse(f"it is for files, and there is no file {source!r}", *others)
        if source == "-":
            return self._piped()
        return self._read(Path(source)) if names_a_file(source) else iter([self._molecule(source)])

    def pair(self, a: str, b: str) -> tuple[Graph, Graph]:
        """The only graph of each of two sources."""
        first, second = list(self.graphs(a, b)), list(self.graphs(b, a))
        if len(first) != 1 or len(second) != 1:
            raise BadParameter("each file must hold exactly one graph")
        return first[0], second[0]

    def _molecule(self, smiles: str) -> Graph:
        from graphkin import ConversionError
        from graphkin.convert.molecules import from_smiles

        try:
            graph = from_smiles(smiles, self.standardize)
        except ConversionError as error:
            raise ConversionError(f"there is no such file or folder, and {error}") from None
        return {"id": smiles, **graph}

    def _piped(self) -> Iterator[Graph]:
        """Through a file, since tables are read twice. Without --format, it is JSON or a table."""
        from graphkin import ReadError

        with TemporaryDirectory() as folder:
            start = sys.stdin.buffer.read(_SNIFFED_BYTES)
            path = Path(folder, "stdin.json" if _JSON_START.match(start) else "stdin.txt")
            with path.open("wb") as file:
                file.write(start)
                shutil.copyfileobj(sys.stdin.buffer, file)
            try:
                yield from self._read(path)
            except ReadError as error:
                stop(str(error).replace(str(path), "standard input"))

    def _read(self, path: Path) -> Iterator[Graph]:
        from graphkin import read_graphs

        chosen = {
            name: keys.split(",") if "," in keys else keys
            for name, keys in split_pairs(self.field, "--field").items()
        }
        return read_graphs(
            path,
            smiles_column=self.smiles_column,
            id_column=self.id_column,
            target_column=self.target_column,
            metadata_columns=self.metadata_column or (),
            edge_columns=self.edge_columns,
            fields=chosen or None,
            directed=self.directed,
            multigraph=self.multigraph,
            coordinates=self.coordinates,
            standardize=self.standardize,
            on_error="skip" if self.skip_errors else "raise",
            format=self.format,
            encoding="utf-8" if self.encoding is None else self.encoding,
        )
