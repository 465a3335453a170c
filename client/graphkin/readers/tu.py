"""The TU Dortmund format: one data set as parallel text files, `NAME_A.txt` and its siblings."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import IO, Any

import msgspec
import numpy as np

from graphkin.convert.fields import Graph, warn
from graphkin.convert.records import add_targets
from graphkin.readers.arrays import Array
from graphkin.readers.source import Numbered, Options, Source

Parts = dict[str, Source]
Columns = dict[str, Array]

# Edges are made distinct in blocks of about this many lines, so that sorting stays in the cache.
_BLOCK_LINES = 1 << 16
_BLOCK_CHARACTERS = 1 << 16
_ALL_BUT_SEPARATORS = bytes(set(range(256)) - set(b",\n"))


def read(parts: Parts, options: Options) -> Iterator[Graph]:
    options.use("target_column", "directed", "multigraph")
    for part in ("A", "graph_indicator"):
        if part.lower() not in parts:
            raise next(iter(parts.values())).error(f"its TU data set has no NAME_{part}.txt")
    numbers, graph_of_node, sizes = np.unique(
        _numbers_from_1(parts["graph_indicator"], 1)[:, 0], return_inverse=True, return_counts=True
    )
    graph_of_node = graph_of_node.astype(np.int32)
    ends = _numbers_from_1(parts["a"], 2, len(graph_of_node))
    ends -= 1
    targets = _targets(parts, int(numbers.max(initial=0)), options.target_column)

    node_order = np.argsort(graph_of_node, kind="stable")
    node_starts = np.concatenate([[0], np.cumsum(sizes)])
    position = np.empty(len(node_order), np.int32)
    position[node_order] = np.arange(len(node_order)) - np.repeat(node_starts[:-1], sizes)
    node_data = _taken(_columns(parts, "node", len(node_order)), node_order)
    node_slices = [slice(*bounds) for bounds in pairwise(node_starts.tolist())]

    edge_data = _columns(parts, "edge", len(ends))
    ends, edge_data, line_starts = _by_graph(ends, edge_data, graph_of_node, parts["a"])
    if options.directed is None and _directions_differ(ends, edge_data):
        options = replace(options, directed=True)
        warn(
            "an edge and its reverse carry different data, so the graphs were read as directed; "
            "directed=False keeps one of each pair"
        )
    cuts = np.flatnonzero(np.diff(line_starts[:-1] // _BLOCK_LINES)) + 1
    # JSON would turn NaN into null, which is no fault.
    is_finite = all(np.isfinite(values).all() for values in (node_data | edge_data).values())

    for first, last in pairwise([0, *cuts.tolist(), len(numbers)]):
        lines = slice(line_starts[first], line_starts[last])
        kept, is_parallel = _edge_lines(ends[lines], _taken(edge_data, lines), options)
        kept += lines.start
        data = {"edges": position.take(ends.take(kept, axis=0)), **_taken(edge_data, kept)}
        multigraphs = set(graph_of_node[ends[kept[is_parallel], 0]].tolist())
        starts = np.searchsorted(kept, line_starts[first : last + 1]).tolist()
        edge_text = cache(partial(_EdgeText, data["edges"]))
        for index, (start, stop) in enumerate(pairwise(starts), first):
            number = numbers.item(index)
            graph: Graph = {"id": Numbered(number), "num_nodes": sizes.item(index)}
            for key, values in data.items():
                if key == "edges" and options.text.is_on and is_finite:
                    graph[key] = edge_text().between(start, stop)
                else:
                    graph[key] = values[start:stop].tolist()
            for key, values in node_data.items():
                graph[key] = values[node_slices[index]].tolist()
            if options.directed:
                graph["directed"] = True
            if options.multigraph or index in multigraphs:
                graph["multigraph"] = True
            if targets:
                add_targets(graph, targets[number - 1])
            yield graph


class _EdgeText:
    """The JSON of runs of edges, made without a list for each edge."""

    def __init__(self, edges: Array) -> None:
        text = np.frombuffer(bytearray(msgspec.json.encode(edges.ravel().tolist())), np.uint8)
        between_edges = np.flatnonzero(text == ord(","))[1::2]
        text[between_edges] = ord(";")
        self._text = text.tobytes()
        self._bounds = np.concatenate([[0], between_edges, [len(text) - 1]]).data

    def between(self, start: int, stop: int) -> msgspec.Raw:
        if start == stop:
            return msgspec.Raw(b"[]")
        numbers = self._text[self._bounds[start] + 1 : self._bounds[stop]]
        return msgspec.Raw(b"[[%b]]" % numbers.replace(b";", b"],["))


def _by_graph(
    ends: Array, data: Columns, graph_of_node: Array, source: Source
) -> tuple[Array, Columns, Array]:
    """Edge lines and their data in order of graph, and where each graph's lines start."""
    graph_of_line = graph_of_node.take(ends[:, 0])
    if (crossing := np.flatnonzero(graph_of_line != graph_of_node.take(ends[:, 1]))).size:
        raise source.error("this edge joins nodes of two graphs", f"line {crossing[0] + 1}")
    if (graph_of_line[1:] < graph_of_line[:-1]).any():
        order = np.argsort(graph_of_line, kind="stable")
        ends, data, graph_of_line = ends[order], _taken(data, order), graph_of_line[order]
    graphs = np.arange(graph_of_node.max(initial=-1) + 2, dtype=np.int32)
    return ends, data, np.searchsorted(graph_of_line, graphs)


def _directions_differ(ends: Array, data: Columns) -> bool:
    """Whether some pair of nodes is listed both ways, but not with the same data."""
    if not data:
        return False
    source, target = ends.T.astype(np.int64)
    pairs = np.minimum(source, target) << 32 | np.maximum(source, target)
    rows = np.column_stack(list(data.values()))
    up, down = (np.flatnonzero(side) for side in (source < target, source > target))
    up, down = (lines[np.argsort(pairs[lines], kind="stable")] for lines in (up, down))
    if np.array_equal(pairs[up], pairs[down]) and np.array_equal(
        rows[up], rows[down], equal_nan=True
    ):
        return False
    up, down = up[np.isin(pairs[up], pairs[down])], down[np.isin(pairs[down], pairs[up])]
    upward, downward = (
        np.unique(np.column_stack([np.sort(ends[lines]), rows[lines]]), axis=0)
        for lines in (up, down)
    )
    return not np.array_equal(upward, downward, equal_nan=True)


def _edge_lines(ends: Array, data: Columns, options: Options) -> tuple[Array, Array]:
    """The lines to keep, and the positions among them of edges parallel to an earlier one.

    An undirected edge's reverse is dropped. A line repeated with the same data is one
    edge; with other data, as in temporal data sets, it is a parallel edge.
    """
    kept = np.arange(len(ends)) if options.directed else _forward_lines(ends)
    pairs = ends.view(np.int64)[:, 0].take(kept)
    if options.multigraph or np.diff(np.sort(pairs)).all():
        return kept, kept[:0]
    if data:
        rows = np.column_stack([ends[kept], *_taken(data, kept).values()])
        distinct = np.sort(np.unique(rows, axis=0, return_index=True)[1])
        kept, pairs = kept[distinct], pairs[distinct]
    firsts = np.sort(np.unique(pairs, return_index=True)[1])
    return (kept, np.delete(np.arange(len(kept)), firsts)) if data else (kept[firsts], kept[:0])


def _forward_lines(ends: Array) -> Array:
    """The positions in `ends` left after dropping each downward edge whose reverse is listed."""
    source, target = ends.T.astype(np.int64, order="C")
    is_upward = source <= target
    up, down = np.flatnonzero(is_upward), np.flatnonzero(~is_upward)
    pairs = np.minimum(source, target) << 32 | np.maximum(source, target)
    upward, mirrored = np.sort(pairs.take(up)), pairs.take(down)
    if np.array_equal(upward, np.sort(mirrored)):
        return up
    is_upward[down] = np.append(upward, -1)[np.searchsorted(upward, mirrored)] != mirrored
    return np.flatnonzero(is_upward)


def _taken(columns: Columns, rows: Array | slice) -> Columns:
    return {key: values[rows] for key, values in columns.items()}


def _targets(parts: Parts, count: int, column: str | int | None) -> list[list[Any]]:
    """Each graph's labels followed by its attributes, or the one of these that is the target."""
    tables = [
        values.reshape(count, -1).tolist() for values in _columns(parts, "graph", count).values()
    ]
    if column is None and "graph_labels" in parts and tables[0] and len(tables[0][0]) == 1:
        return tables[0]
    rows = [[value for part in row for value in part] for row in zip(*tables, strict=True)]
    width = len(rows[0]) if rows else 0
    if column is None:
        if width > 1:
            warn(
                f"each graph has {width} targets, kept in metadata.targets; "
                f"choose one with target_column, from 0 to {width - 1}"
            )
        return rows
    if not str(column).isdecimal() or int(column) >= width:
        raise parts["a"].error(
            f"target_column is {column!r}, but must number one of {width} target columns from 0"
        )
    return [[row[int(column)]] for row in rows]


def _columns(parts: Parts, owner: str, count: int) -> Columns:
    columns = {}
    for key in (f"{owner}_labels", f"{owner}_attributes"):
        if key not in parts:
            continue
        is_label = key.endswith("labels")
        values = _load(parts[key], np.int64 if is_label else np.float64)
        if len(values) != count:
            raise parts[key].error(f"has {len(values):,} lines for {count:,} {owner}s")
        columns[key] = values[:, 0] if is_label and values.shape[1] == 1 else values
    return columns


def _numbers_from_1(source: Source, width: int, highest: int = 2**31 - 1) -> Array:
    values = _load(source, np.int32)
    if values.dtype != np.int32:
        raise source.error("should hold whole numbers only")
    if values.size and values.shape[1] != width:
        raise source.error(f"has {values.shape[1]} numbers on a line, but should have {width}")
    if values.size and (values.min() < 1 or values.max() > highest):
        line = np.flatnonzero(((values < 1) | (values > highest)).any(axis=1))[0]
        raise source.error(f"numbers must run from 1 to {highest:,}", f"line {line + 1}")
    return values.reshape(-1, width)


def _load(source: Source, dtype: type) -> Array:
    """The file as a table of `dtype` if that holds its numbers exactly, or else of floats."""
    with source.text() as text, suppress(ValueError):
        return _load_tidy(text, dtype)
    # NumPy warns of an empty file, which here is a data set without edges.
    # This is slower, but allows blank lines, and whole numbers as numpy.savetxt writes them.
    with warnings.catch_warnings(action="ignore", category=UserWarning), source.text() as text:
        try:
            values = np.loadtxt(filter(str.strip, text), comments=None, delimiter=",", ndmin=2)
        except UnicodeError:
            raise
        except ValueError as error:
            problem = str(error).partition("; use `usecols`")[0]
            raise source.error(f"should be numbers between commas, but {problem}") from None
    with np.errstate(invalid="ignore"):
        converted: Array = values.astype(dtype)
    return converted if (converted == values).all() else values


def _load_tidy(text: IO[str], dtype: type) -> Array:
    """NumPy takes far longer for a line than for a number, so it gets many lines as one."""
    blocks = []
    while block := text.read(_BLOCK_CHARACTERS) + text.readline():
        lines = block.rstrip()
        separators = lines.encode().translate(None, _ALL_BUT_SEPARATORS) + b"\n"
        rows = separators.count(b"\n")
        if not lines or separators != separators[: separators.index(b"\n") + 1] * rows:
            raise ValueError("the lines differ in length")
        numbers: Array = np.loadtxt([lines.replace("\n", ",")], dtype, comments=None, delimiter=",")
        blocks.append(numbers.reshape(rows, -1))
    return np.concatenate(blocks)
