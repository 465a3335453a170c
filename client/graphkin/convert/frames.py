"""pandas DataFrames: a table of edges, or an adjacency matrix with named rows and columns."""

from typing import Any

from graphkin.convert.columns import GRAPH_NAMES, matching_pairs, plain_name, usual_ends
from graphkin.convert.fields import Graph, Selection
from graphkin.convert.matrices import from_adjacency, from_named_adjacency
from graphkin.convert.records import from_records, plain
from graphkin.errors import ConversionError


def end_columns(frame: Any) -> tuple[str, str] | None:
    """The columns that hold an edge's ends, unless the frame is a matrix."""
    if len(frame.index) == len(frame.columns) and set(frame.index) == set(frame.columns):
        return None
    names = [name for name in frame.columns if isinstance(name, str)]
    pairs = matching_pairs(names)
    return usual_ends(names) or (
        pairs[0] if len(pairs) == 1 and len(frame.columns) != len(frame.index) else None
    )


def from_frame(frame: Any, selection: Selection) -> Graph:
    if ends := end_columns(frame):
        return _from_edge_table(frame, ends, selection)
    if frame.shape[0] != frame.shape[1]:
        raise ConversionError(
            f"a DataFrame of shape {frame.shape} is no graph: give it columns named source and "
            "target, or make it a square adjacency matrix"
        )
    try:
        matrix = frame.to_numpy(
            dtype="float32" if "float32" in set(map(str, frame.dtypes)) else float, na_value=0
        )
    except (TypeError, ValueError):
        raise ConversionError("an adjacency matrix must hold real numbers") from None
    positions = list(range(len(matrix)))
    named = [names for names in (plain(frame.index), plain(frame.columns)) if names != positions]
    if len(named) == 1 and set(map(str, named[0])) == set(map(str, positions)):
        named = [plain(frame.index), plain(frame.columns)]
    return from_named_adjacency(matrix, named[0], named[-1]) if named else from_adjacency(matrix)


def _from_edge_table(frame: Any, ends: tuple[str, str], selection: Selection) -> Graph:
    for name in frame.columns:
        if plain_name(str(name)) in GRAPH_NAMES and frame[name].nunique() > 1:
            raise ConversionError(
                "this table holds several graphs: "
                f"pass [rows for _, rows in table.groupby({name!r})]"
            )
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    position: dict[Any, int] = {}
    edges, records = [], []
    for index, row in zip(frame.index, rows, strict=True):
        source, target = row.pop(ends[0]), row.pop(ends[1])
        if source is None:
            raise ConversionError(f"row {index} has no {ends[0]}: fill it in or drop the row")
        position.setdefault(source, len(position))
        if target is not None:
            edges.append([position[source], position.setdefault(target, len(position))])
            records.append(row)
    ids = plain(list(position))
    graph = from_records(ids, [], edges, records, selection, directed=False, multigraph=False)
    return {key: plain(value) for key, value in graph.items()}
