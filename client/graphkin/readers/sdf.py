"""SDF and MOL files."""

from collections.abc import Iterator
from itertools import chain

from graphkin.convert.fields import Graph, listed
from graphkin.convert.molecules import from_sdf_record
from graphkin.errors import ConversionError
from graphkin.readers.cells import Unreadable, column_values, metadata_values
from graphkin.readers.source import Numbered, Options, Source

_CHUNK_CHARACTERS = 1 << 20
_END = "\n$$$$"


def read(source: Source, options: Options) -> Iterator[Graph]:
    options.use("id_column", "target_column", "metadata_columns", "coordinates")
    named = (options.id_column, options.target_column, *options.metadata_columns)
    unseen = {str(key) for key in named if key is not None}
    present: dict[str, str] = {}
    for position, record in enumerate(_records(source)):
        try:
            graph, title, data = from_sdf_record(record, coordinates=options.coordinates)
            present |= data
            yield _described(graph, title, data, position, options)
        except ConversionError as error:
            options.reject(source.error(error, f"record {position + 1}"))
    if unseen := {key for key in unseen if _field(present, key) is None}:
        raise source.error(
            f"no record has the field {listed(unseen)}; the fields are {listed(present) or 'none'}"
        )


def _described(
    graph: Graph, title: str, data: dict[str, str], position: int, options: Options
) -> Graph:
    name = title if options.id_column is None else _field(data, options.id_column)
    graph = {"id": name or Numbered(position), **graph}
    key = "target" if options.target_column is None else str(options.target_column)
    if (cell := _field(data, key)) and (target := column_values([cell])[0]) is not None:
        if isinstance(target, Unreadable):
            raise ConversionError(target.problem)
        graph["target"] = target
    for key in options.metadata_columns:
        if (cell := _field(data, key)) and (value := metadata_values([cell])[0]) is not None:
            graph.setdefault("metadata", {})[key] = value
    return graph


def _field(data: dict[str, str], key: str) -> str | None:
    others = (value for name, value in data.items() if name.casefold() == key.casefold())
    return data[key] if key in data else next(others, None)


def _records(source: Source) -> Iterator[str]:
    """Splitting here keeps a damaged record from taking its neighbours with it."""
    with source.text() as text:
        rest = ""
        # A chunk ends with a whole line, so that the line that ends a record is never cut.
        chunks = iter(lambda: text.read(_CHUNK_CHARACTERS) + text.readline(), "")
        for chunk in chain(chunks, [_END + "\n"]):
            first, *others = (rest + chunk).split(_END)
            *records, rest = [first, *(record.partition("\n")[2] for record in others)]
            yield from filter(str.strip, records)
