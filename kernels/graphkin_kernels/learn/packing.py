"""Graphs and embeddings as the arrays of a model file. Unpacking checks every size and index."""

from collections.abc import Mapping

import numpy as np

from graphkin_kernels.arrays import Array, Ints, offsets_of, sizes_of
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, ATTRIBUTE_KINDS, from_bits
from graphkin_kernels.graphs.labels import LabelParts
from graphkin_kernels.learn.predictors.base import ensure, within
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.parameters import expect
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import DenseVectors, Embeddings, Representation, SparseMaps

Arrays = dict[str, Array]


def pack_embeddings(rows: Representation) -> Arrays:
    """Ids and counts repeat from graph to graph, so they are dictionary-encoded."""
    if isinstance(rows, SparseMaps):
        return {"offsets": rows.offsets} | _encode("ids", rows.ids) | _encode("values", rows.values)
    assert isinstance(rows, DenseVectors)
    return _encode("values", rows.values)


def unpack_embeddings(arrays: Arrays, method: Method, count: int) -> Embeddings:
    if method.representation is DenseVectors:
        return DenseVectors(_decode(arrays, "values", np.float64, count, None))
    ids = _decode(arrays, "ids", np.int64, None)
    values = _decode(arrays, "values", np.float64, len(ids))
    offsets = _offsets(arrays, "offsets", count, len(ids), 0)
    falls = np.flatnonzero(ids[1:] <= ids[:-1]) + 1
    ensure(within(ids, 0, 1 << ID_BITS) and np.isin(falls, offsets).all(), "features do not rise")
    return SparseMaps(offsets, ids, values)


def _encode(name: str, values: Array) -> Arrays:
    # By their bits, and in the order of first appearance, on which a model's version depends.
    words = values.reshape(-1).view(np.uint64)
    _, firsts, codes = np.unique(words, return_index=True, return_inverse=True)
    codes = firsts.argsort().argsort().astype(np.min_scalar_type(len(firsts)))[codes]
    if codes.nbytes + firsts.nbytes >= values.nbytes:
        return {name: values}
    return {name: values.reshape(-1)[np.sort(firsts)], f"{name}_codes": codes.reshape(values.shape)}


def _decode(arrays: Arrays, name: str, dtype: type, *shape: int | None) -> Array:
    values, codes = arrays[name], arrays.get(f"{name}_codes")
    if codes is not None:
        (distinct,) = expect(arrays, name, dtype, None)
        ensure(codes.dtype.kind == "u" and within(codes, 0, distinct), f"{name} are out of range")
        values = values[codes]
    expect({name: values}, name, dtype, *shape)
    return values


def _offsets(arrays: Arrays, name: str, count: int, items: int, least: int) -> Ints:
    expect(arrays, name, np.int64, count + 1)
    sizes = sizes_of(arrays[name])
    ensure(within(sizes, least, items + 1) and sizes.sum() == items, f"{name} do not add up")
    ensure((arrays[name] == offsets_of(sizes)).all(), f"{name} do not start at 0")
    return arrays[name]


def pack_graphs(graphs: GraphBatch) -> Arrays:
    """Data that no graph has is left out, and node numbers take as few bytes as they need."""
    blank = {"edge_labels", "edge_weights"} - graphs.carried
    arrays = {name: array for name, array in graphs.arrays().items() if name not in blank}
    narrow = np.min_scalar_type(graphs.node_counts.max(initial=0))
    return arrays | {"edges": graphs.edges.astype(narrow)}


def unpack_graphs(arrays: Arrays, widths: Mapping[str, int], label_parts: LabelParts) -> GraphBatch:
    (count,) = expect(arrays, "carries", np.uint8, None)
    (nodes,) = expect(arrays, "node_labels", np.uint64, None)
    ensure(arrays["edges"].dtype.kind == "u", "edges are not node numbers")
    edges, _ = expect(arrays, "edges", arrays["edges"].dtype.type, None, 2)
    arrays = {"edge_labels": np.zeros(edges, np.uint64), "edge_weights": np.ones(edges)} | arrays
    expect(arrays, "multigraph", np.bool_, count)
    expect(arrays, "edge_labels", np.uint64, edges)
    expect(arrays, "edge_weights", np.float64, edges)
    ensure(within(arrays["carries"], 0, 1 << len(ALL_DATA)), "unknown kinds of data")
    carried = from_bits(int(np.bitwise_or.reduce(arrays["carries"])))
    for kind, items, least in zip(ATTRIBUTE_KINDS, (nodes, edges), (1, 0), strict=True):
        expect(arrays, kind, np.float64, items, widths[kind] if kind in carried else None)
        _offsets(arrays, kind.replace("attributes", "offsets"), count, items, least)
    limits = np.repeat(sizes_of(arrays["node_offsets"]), sizes_of(arrays["edge_offsets"]))
    ensure(within(arrays["edges"], 0, limits[:, None]), "an edge leads to a missing node")
    hashes = [part for label, parts in label_parts.items() for part in (label, *parts)]
    ensure(all(0 <= value < 2**64 for value in hashes), "a label is out of range")
    arrays["edges"] = arrays["edges"].astype(np.int32)
    tidy, conflict = GraphBatch.from_arrays(arrays, label_parts).coalesced()
    ensure(conflict < 0, "an edge is repeated")
    return tidy
