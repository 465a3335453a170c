"""A model as one safetensors file: arrays, a JSON manifest, and a checksum of both.

The checksum catches damage. It does not prove who wrote the file, so every size and index is
checked too, since compiled code checks none.
"""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError

from graphkin_kernels.arrays import Array, all_finite, offsets_of, sizes_of
from graphkin_kernels.errors import GraphkinError, InvalidModel
from graphkin_kernels.graphs.batch import ATTRIBUTE_KINDS, GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, Data, from_bits
from graphkin_kernels.learn.parts import KINDS, ensure, within
from graphkin_kernels.learn.settings import Task
from graphkin_kernels.learn.targets import outputs_for
from graphkin_kernels.methods.base import Method, expect
from graphkin_kernels.methods.registry import parse_method

if TYPE_CHECKING:
    from graphkin_kernels.learn.model import Model

FORMAT_VERSION = 1
CURE = "export the model again, or fit it again"

_CHECKSUM = "checksum"
_WIDEST = 10**7


class _Versioned(msgspec.Struct):
    format_version: int


class _SavedMethod(msgspec.Struct):
    parameters: dict[str, Any]
    version: int


class _SavedPart(msgspec.Struct):
    kind: str
    methods: list[int]


class _Manifest(_Versioned):
    methods: list[_SavedMethod]
    """The first is the model's own."""
    parts: list[_SavedPart]
    task: Task | None
    classes: list[Any]
    report: dict[str, Any]
    carried: list[Data]
    widths: dict[str, int]
    label_parts: dict[int, tuple[int, ...]]


def write(model: "Model") -> bytes:
    methods = [model.method, *(method for part in model.parts for method in part.methods)]
    number = {method: at for at, method in enumerate(dict.fromkeys(methods))}
    kind_of = {kind: name for name, kind in KINDS.items()}
    graphs = model.graphs
    labels = set(np.unique(np.append(graphs.node_labels, graphs.edge_labels)).tolist())
    manifest = _Manifest(
        FORMAT_VERSION,
        [_SavedMethod(method.parameters, method.version) for method in number],
        [_SavedPart(kind_of[type(p)], [number[m] for m in p.methods]) for p in model.parts],
        model.task,
        list(model.classes),
        model.report,
        [kind for kind in ALL_DATA if kind in model.carried],
        dict(model.widths),
        {label: graphs.label_parts[label] for label in sorted(labels & graphs.label_parts.keys())},
    )
    groups = {
        "blend": {"weights": model.weights, "bias": model.bias},
        "graphs": _graph_arrays(graphs),
        **{f"method{at}": dict(method.state) for method, at in number.items()},
        **{f"part{at}": part.arrays for at, part in enumerate(model.parts)},
    }
    arrays = {f"{group}/{key}": a for group, held in groups.items() for key, a in held.items()}
    return seal(arrays | {"manifest": np.frombuffer(msgspec.json.encode(manifest), np.uint8)})


def seal(arrays: dict[str, Array]) -> bytes:
    arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    checksum = np.frombuffer(_digest(arrays), np.uint8)
    return safetensors.numpy.save(arrays | {_CHECKSUM: checksum})


def _digest(arrays: dict[str, Array]) -> bytes:
    digest = xxhash.xxh3_128()
    for key in sorted(arrays.keys() - {_CHECKSUM}):
        digest.update(repr((key, arrays[key].dtype.str, arrays[key].shape)).encode())
        digest.update(arrays[key].reshape(-1).view(np.uint8).data)
    return digest.digest()


def checksum_in(data: bytes) -> str:
    """The checksum of a sound file."""
    return safetensors.numpy.load(data)[_CHECKSUM].tobytes().hex()


def read(data: bytes) -> dict[str, Any]:
    """The fields of the Model."""
    try:
        arrays = safetensors.numpy.load(bytes(data))
        text = arrays["manifest"].tobytes()
        version = msgspec.json.decode(text, type=_Versioned).format_version
    except (SafetensorError, KeyError, ValueError, TypeError, RecursionError) as error:
        raise InvalidModel("model", "not a Graphkin model, or a damaged one", CURE) from error
    if version > FORMAT_VERSION:
        problem = f"it has format {version}, and this release reads up to {FORMAT_VERSION}"
        raise InvalidModel("model", problem, "upgrade Graphkin")
    if _CHECKSUM not in arrays or arrays[_CHECKSUM].tobytes() != _digest(arrays):
        raise InvalidModel("model", "it is damaged: the checksum differs", CURE)
    try:
        return _assemble(msgspec.json.decode(text, type=_Manifest), arrays)
    except InvalidModel:
        raise
    except (GraphkinError, ValueError, KeyError, IndexError, TypeError, OverflowError) as error:
        raise InvalidModel("model", f"it is inconsistent ({error})", CURE) from error


def _assemble(manifest: _Manifest, arrays: dict[str, Array]) -> dict[str, Any]:
    ensure(all(map(all_finite, arrays.values())), "a number is not finite")
    groups: dict[str, dict[str, Array]] = {}
    for path, array in arrays.items():
        group, _, key = path.partition("/")
        groups.setdefault(group, {})[key] = np.require(array, requirements=["C", "A", "W"])

    methods = [
        _method(saved, groups.get(f"method{at}", {})) for at, saved in enumerate(manifest.methods)
    ]
    widths = [manifest.widths[kind] for kind in ATTRIBUTE_KINDS]
    ensure(all(0 <= width <= _WIDEST for width in widths), "attribute widths are out of range")
    graphs = _graphs(groups["graphs"], manifest)
    outputs = outputs_for(len(manifest.classes))
    classifies = manifest.task == "classification"
    ensure(len(manifest.classes) > 1 if classifies else not manifest.classes, "wrong classes")
    ensure(bool(manifest.parts) == (manifest.task is not None), "the task and predictors differ")
    expect(groups["blend"], "weights", np.float64, len(manifest.parts))
    expect(groups["blend"], "bias", np.float64, outputs)
    parts = []
    for at, saved in enumerate(manifest.parts):
        ensure(saved.methods and min(saved.methods) >= 0, "a predictor has no method")
        part = KINDS[saved.kind](tuple(methods[m] for m in saved.methods), **groups[f"part{at}"])
        part.check(outputs, len(graphs))
        parts.append(part)
    return {
        "method": methods[0],
        "task": manifest.task,
        "classes": tuple(manifest.classes),
        "report": manifest.report,
        "carried": frozenset(manifest.carried),
        "widths": manifest.widths,
        "graphs": graphs,
        "parts": tuple(parts),
        "weights": groups["blend"]["weights"],
        "bias": groups["blend"]["bias"],
    }


def _method(saved: _SavedMethod, state: dict[str, Array]) -> Method:
    method = parse_method(saved.parameters)
    if method.version != saved.version:
        problem = (
            f"it was fitted with version {saved.version} of {method.name}, and this release has "
            f"version {method.version}, whose features differ"
        )
        raise InvalidModel("model", problem, "fit it again")
    return method.with_state(state)


def _graph_arrays(graphs: GraphBatch) -> dict[str, Array]:
    """Data that no graph has is left out, and node numbers take as few bytes as they need."""
    names = [
        each.name for each in fields(graphs) if each.name not in ("label_parts", "ids", "targets")
    ]
    blank = {"edge_labels", "edge_weights"} - graphs.carried
    arrays = {name: getattr(graphs, name) for name in names if name not in blank}
    narrow = np.min_scalar_type(graphs.node_counts.max(initial=0))
    return arrays | {"edges": graphs.edges.astype(narrow)}


def _graphs(arrays: dict[str, Array], manifest: _Manifest) -> GraphBatch:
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
        expect(arrays, kind, np.float64, items, manifest.widths[kind] if kind in carried else None)
        name = kind.replace("attributes", "offsets")
        expect(arrays, name, np.int64, count + 1)
        sizes = sizes_of(arrays[name])
        ensure(within(sizes, least, items + 1) and sizes.sum() == items, f"{name} do not add up")
        ensure((arrays[name] == offsets_of(sizes)).all(), f"{name} do not start at 0")
    limits = np.repeat(sizes_of(arrays["node_offsets"]), sizes_of(arrays["edge_offsets"]))
    ensure(within(arrays["edges"], 0, limits[:, None]), "an edge leads to a missing node")
    hashes = [part for label, parts in manifest.label_parts.items() for part in (label, *parts)]
    ensure(all(0 <= value < 2**64 for value in hashes), "a label is out of range")
    arrays["edges"] = arrays["edges"].astype(np.int32)
    graphs = GraphBatch(
        **arrays,
        label_parts=manifest.label_parts,
        ids=[None] * count,
        targets=[None] * count,
    )
    tidy, conflict = graphs.tidied()
    ensure(conflict < 0, "an edge is repeated")
    return tidy
