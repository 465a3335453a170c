"""Files in, graphs in the compact form out. A format's module is imported when first needed."""

import codecs
import inspect
import io
import os
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from importlib import import_module
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

from graphkin.convert.fields import Fields, Graph, Selection, listed, warn
from graphkin.convert.records import identity
from graphkin.errors import ReadError, UnusedOption
from graphkin.ids import MadeUpId, made_up_id
from graphkin.readers.discovery import FORMATS, Item, find, find_among
from graphkin.readers.display_names import settle_labels
from graphkin.readers.limits import Limits, ReadCancelled, ReadLimitExceeded
from graphkin.readers.source import Numbered, OnError, Options, Source
from graphkin.streams import GraphStream

__all__ = ["FORMATS", "ReadCancelled", "ReadLimitExceeded", "read_bytes", "read_graphs"]

_READERS = {
    "json": ("json_files", "read_document"),
    "ndjson": ("json_files", "read_lines"),
    "graphml": ("markup", "read_graphml"),
    "gml": ("gml", "read"),
    "gexf": ("markup", "read_gexf"),
    "gxl": ("markup", "read_gxl"),
    "dot": ("dot", "read"),
    "pajek": ("pajek", "read"),
    "sif": ("line_formats", "read_sif"),
    "graph6": ("line_formats", "read_graph6"),
    "mtx": ("matrices", "read_matrix_market"),
    "npy": ("matrices", "read_npy"),
    "npz": ("matrices", "read_npz"),
    "matrix": ("matrices", "read_text"),
    "pair": ("table_pairs", "read"),
    "table": ("tables", "read_table"),
    "smiles": ("tables", "read_smiles_list"),
    "edgelist": ("tables", "read_edge_list"),
    "xlsx": ("sheets", "read_xlsx"),
    "parquet": ("sheets", "read_parquet"),
    "sdf": ("sdf", "read"),
    "mol2": ("mol2", "read"),
    "pdb": ("pdb", "read"),
    "tu": ("tu", "read"),
}
_DECLARE_THEIR_ENCODING = ("graphml", "gexf", "gxl", "npy", "npz", "xlsx", "parquet")


def read_graphs(
    path: str | os.PathLike[str],
    *,
    smiles_column: str | None = None,
    id_column: str | None = None,
    target_column: str | int | None = None,
    edge_columns: tuple[str, str] | None = None,
    metadata_columns: Sequence[str] = (),
    fields: Fields | None = None,
    directed: bool | None = None,
    multigraph: bool = False,
    coordinates: bool = False,
    standardize: bool = False,
    on_error: OnError = "raise",
    format: str | None = None,
    encoding: str = "utf-8",
) -> Iterator[Graph]:
    """Yield the graphs of a file, a zip archive or a folder as dicts in the compact form.

    Args:
        smiles_column: The column of a table that holds SMILES.
        id_column: The column, SDF field or graph key that names each graph.
        target_column: Likewise for the class or value; for TU, a column number from 0.
        edge_columns: The two columns of an edge list that hold an edge's ends.
        metadata_columns: The columns, SDF fields or graph keys to keep as metadata; by default
            all.
        fields: The keys or columns to read as `node_label`, `node_attributes`, `edge_label`,
            `edge_weight` and `edge_attributes`.
        directed: Whether edges have a direction, where the file does not say.
        multigraph: Whether a repeated edge counts each time, where the file does not say.
        coordinates: Whether to read an SDF's atom positions as node attributes.
        standardize: Whether to strip molecules' counter-ions and bring them to a standard form.
        on_error: "raise" a `ReadError` at a bad record, "skip" it with a `ReadWarning`, or
            call a function with the error and go on.
        format: One of `FORMATS`, for files whose names do not tell.
        encoding: The encoding of text files.

    An option that means nothing to any of the files raises `UnusedOption`.
    """
    arguments = dict(locals())
    options, encoding = _checked(str(arguments.pop("path")), **arguments)

    def items() -> Iterator[tuple[Item, bool]]:
        yield from find(Path(path).expanduser(), format, encoding, options.reject)

    return GraphStream(_read_all(items(), str(path), options), options.text)


def read_bytes(
    data: bytes,
    filename: str,
    *,
    max_bytes: int,
    is_cancelled: Callable[[], bool] = lambda: False,
    **reading_options: Any,
) -> Iterator[Graph]:
    """As `read_graphs`, for the content of one file or zip archive that need not be trusted.

    No other file or address is opened: `filename` only tells the format and names the graphs.

    Args:
        max_bytes: The most that the file may expand to, by decompression or by the sizes that it
            declares. More raises `ReadLimitExceeded`.
        is_cancelled: Asked as the file is read and after each graph. True raises `ReadCancelled`.
    """
    arguments = inspect.signature(read_graphs).bind(filename, **reading_options)
    arguments.apply_defaults()
    options, encoding = _checked(filename, **arguments.kwargs)
    limits = Limits(max_bytes, is_cancelled)
    name = PurePosixPath(filename.replace("\\", "/")).name
    if not name.strip("."):
        raise ReadError(filename, "is not a file's name: give one such as graphs.csv")
    source = Source(name, PurePosixPath(name), lambda: io.BytesIO(data), encoding, limits)
    items = find_among([source], name, arguments.kwargs["format"], options.reject)

    def graphs() -> Iterator[Graph]:
        for graph in _read_all(items, name, options):
            limits.check_cancelled()
            yield graph

    return graphs()


def _checked(
    file: str, *, fields: Fields | None, format: str | None, encoding: str, **others: Any
) -> tuple[Options, str]:
    """The options, and the name of the codec."""
    if (on_error := others["on_error"]) not in ("raise", "skip") and not callable(on_error):
        raise ReadError(file, f'on_error is {on_error!r}: use "raise", "skip" or a function')
    if format not in (None, *FORMATS):
        raise ReadError(file, f"format is {format!r}: use one of {', '.join(FORMATS)}")
    try:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        io.TextIOWrapper(io.BytesIO(), encoding)  # which refuses codecs such as zlib
    except (LookupError, ValueError):
        raise ReadError(file, f"there is no encoding named {encoding!r}") from None
    if isinstance(others["metadata_columns"], str):
        others["metadata_columns"] = [others["metadata_columns"]]
    options = Options(selection=Selection(fields), **others)
    given = others | {"format": format, "encoding": encoding != "utf-8-sig", "on_error": None}
    # The column 0 is a choice, though it is false.
    options.unused.update(name for name, value in given.items() if value or type(value) is int)
    options.absent_metadata.update(options.metadata_columns)
    return options, encoding


def _read_all(
    items: Iterator[tuple[Item, bool]], name: str, options: Options
) -> Generator[Graph, None, None]:
    first = list(islice(items, 1))

    def graphs() -> Iterator[Graph]:
        for item, is_alone in chain(first, items):
            yield from _read(item, is_alone, options)
        _refuse_unused(name, options, with_fields=True)
        if mistakes := options.selection.mistakes():
            raise ReadError(name, mistakes[0])
        if absent := options.absent_metadata:
            raise ReadError(name, f"metadata_columns names {listed(absent)}, which no graph has")

    # One TU data set numbers its graphs, and its labels are no names.
    is_settled = any(item.format == "tu" and is_alone for item, is_alone in first)
    yield from graphs() if is_settled else _with_distinct_ids(settle_labels(graphs()), name)


def _refuse_unused(file: str, options: Options, *, with_fields: bool) -> None:
    unused = sorted(options.unused)
    if with_fields and options.selection.chosen and not options.selection.was_applied:
        unused.append("fields")
    if unused:
        raise UnusedOption(file, unused[0])


def _read(item: Item, is_alone: bool, options: Options) -> Iterator[Graph]:
    module, function = _READERS[item.format]
    reader = getattr(import_module(f"{__name__}.{module}"), function)
    if item.format != "tu":
        options.use("format")
    if item.format not in _DECLARE_THEIR_ENCODING:
        options.use("encoding")
    try:
        if item.source.limits and item.format in ("xlsx", "npz"):
            with item.source.archive() as archive:
                item.source.reserve(sum(member.file_size for member in archive.infolist()))
        graphs = reader(item.parts or item.source, options)
        head = list(islice(graphs, 1))
        if not head and item.source.name not in options.damaged_files:
            raise item.source.error("holds no graphs")
        if is_alone:
            # Before anything is stored. In JSON, a later record may be of another form.
            _refuse_unused(item.source.name, options, with_fields=module != "json_files")
        if is_alone and module == "json_files":
            yield from chain(head, graphs)
            return
        if head and head[0].get("id") is None:
            head += islice(graphs, 1)
        file, stem = item.source.name, PurePosixPath(item.stem).name
        for number, graph in enumerate(chain(head, graphs)):
            name = graph.get("id")
            if name is None:
                is_single = number == 0 and len(head) == 1
                graph["id"] = made_up_id(item.stem if is_single else f"{item.stem}/{number}", file)
            elif isinstance(name, Numbered) and is_alone:
                graph["id"] = made_up_id(str(name), file, stem)
            elif isinstance(name, Numbered):
                graph["id"] = made_up_id(f"{item.stem}/{name}", file)
            yield graph
    except ReadError as error:
        # With nothing else to read, skipping the file would only hide the error.
        if is_alone:
            raise
        options.reject(error)


def _with_distinct_ids(graphs: Iterator[Graph], path: str) -> Iterator[Graph]:
    """Numbers repeated ids, since storing graphs under one id would keep only the last."""
    seen = _SeenIds()
    repeats: Counter[Hashable] = Counter()
    for graph in graphs:
        if (name := graph.get("id")) is not None:
            key = first = identity(str(name) if isinstance(name, MadeUpId) else name)
            is_first_repeat = not repeats
            while not seen.add(key):
                repeats[first] += 1
                file = name.file if isinstance(name, MadeUpId) else path
                graph["id"] = made_up_id(f"{name} ({repeats[first] + 1})", file)
                key = identity(graph["id"])
            if key != first and is_first_repeat:
                warn(f"ids repeat, so repeats are numbered: a second {name!r} is {graph['id']!r}")
        yield graph


class _SeenIds:
    """A set in which a run such as a/0, a/1, a/2 takes no more memory as it grows."""

    def __init__(self) -> None:
        self._others: set[Hashable] = set()
        self._run_lengths: dict[str, int] = {}

    def add(self, key: Hashable) -> bool:
        """Whether the id is new."""
        if key in self._others:
            return False
        if isinstance(key, str):
            prefix = key.rstrip("0123456789")
            digits, length = key[len(prefix) :], self._run_lengths.get(prefix, 0)
            if digits == str(length):
                self._run_lengths[prefix] = length + 1
                return True
            if (
                length
                and 0 < len(digits) < 19
                and digits == str(int(digits))
                and int(digits) < length
            ):
                return False
        self._others.add(key)
        return True
