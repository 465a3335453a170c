"""What all files of molecules share: records of text in, described graphs out."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import NamedTuple

from graphkin.convert.fields import Graph, warn
from graphkin.errors import ConversionError
from graphkin.readers.molecule_columns import Cells, Columns
from graphkin.readers.source import Options, Source
from graphkin.readers.workers import map_batches

_BATCH_RECORDS = 256
_BATCH_CHARACTERS = 1 << 19
_CHUNK_CHARACTERS = 1 << 18


class Record(NamedTuple):
    number: int
    """Of its row, line or record, for messages."""
    id: str | None
    structure: str
    """Empty if the entry has none."""
    cells: Cells


def read_records(
    source: Source,
    options: Options,
    records: Iterable[Record],
    convert: Callable[..., Graph],
    columns: Columns,
    unit: str,
) -> Iterator[Graph]:
    """`convert` makes a graph of a structure. It is sent to other processes, so it must pickle."""
    options.use("standardize")
    is_upload = source.limits is not None
    work = partial(_convert_all, convert, standardize=options.standardize, bounded=is_upload)
    batches = _batches(records)
    # A service decides for itself how many cores a request may take.
    done = (
        ((kept, work(task)) for kept, task in batches) if is_upload else map_batches(work, batches)
    )
    empty, first_empty = 0, 0
    try:
        for batch, results in done:
            source.reserve(0)  # which notices that an upload was cancelled
            for record, result in zip(batch, results, strict=True):
                if result is None:
                    empty, first_empty = empty + 1, first_empty or record.number
                    continue
                try:
                    if isinstance(result, str):
                        raise ConversionError(result)
                    if warning := result.pop("warning", None):
                        warn(f"{source.name}: {warning}")
                    graph = {"id": record.id, **result}
                    columns.describe(graph, record.cells)
                except ConversionError as error:
                    options.reject(source.error(error, f"{unit} {record.number}"))
                else:
                    yield graph
    except BrokenExecutor as error:
        raise source.error("a process that was reading it died: is memory short?") from error
    if empty:
        others = f", as were {empty - 1:,} more" if empty > 1 else ""
        warn(f"{source.name}, {unit} {first_empty}: has no structure and was left out{others}")


def _batches(records: Iterable[Record]) -> Iterator[tuple[list[Record], list[str]]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.structure)
        if len(batch) == _BATCH_RECORDS or size > _BATCH_CHARACTERS:
            yield batch, [record.structure for record in batch]
            batch, size = [], 0
    if batch:
        yield batch, [record.structure for record in batch]


def _convert_all(
    convert: Callable[..., Graph], structures: list[str], **settings: bool
) -> Iterator[Graph | str | None]:
    """For each structure its graph, what is wrong with it, or None."""
    for structure in structures:
        try:
            yield convert(structure, **settings) if structure else None
        except ConversionError as error:
            yield str(error)


def pieces(source: Source, split: Callable[[str], list[str]]) -> Iterator[str]:
    """A file's records. `split` cuts whole lines into records, of which the last may go on."""
    with source.text() as text:
        rest = ""
        # Reading as much again as is held keeps a huge record from being searched over and over.
        while chunk := text.read(max(_CHUNK_CHARACTERS, len(rest))) + text.readline():
            *records, rest = split(rest + chunk.removesuffix("\n") + "\n")
            yield from filter(str.strip, records)
        if rest.strip():
            yield rest
