"""A model as one safetensors file: arrays, a JSON manifest, and a checksum of both.

The checksum catches damage. It does not prove who wrote the file, so every size and index is
checked too, since compiled code checks none.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError

from graphkin_kernels.arrays import Array, Floats, Hashes, Ints, all_finite
from graphkin_kernels.errors import GraphkinError, InvalidModel, TooExpensive
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, ATTRIBUTE_KINDS, Data
from graphkin_kernels.graphs.vocabulary import label_vocabulary
from graphkin_kernels.learn.packing import (
    pack_embeddings,
    pack_graphs,
    unpack_embeddings,
    unpack_graphs,
)
from graphkin_kernels.learn.predictors.base import KINDS, Predictor, ensure
from graphkin_kernels.learn.settings import TaskName
from graphkin_kernels.learn.support import Support, SupportEmbeddings, support_needed
from graphkin_kernels.learn.tasks import TASKS, Task
from graphkin_kernels.learn.trust.safeguards import Safeguards
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.parameters import expect
from graphkin_kernels.methods.registry import stored_method
from graphkin_kernels.runtime.lazy import lazy

FORMAT_VERSION = 3
"""Format 1 kept graphs for every kernel predictor, and no vocabulary. Format 2 had one task, and
no safeguards."""
CURE = "export the model again, or fit it again"

_CHECKSUM = "checksum"
_WIDEST = 10**7
_KEYS_IN_FILE = {"support_indices": "anchors", "encoded_targets": "goals"}
_FIELDS_OF_KEYS = {key: name for name, key in _KEYS_IN_FILE.items()}


@dataclass(frozen=True, eq=False, repr=False)
class ModelData:
    """All that a model file holds."""

    method: Method
    """The fitted method with the most weight, by which the model embeds and searches."""
    tasks: tuple[Task, ...]
    """What it predicts. Their outputs lie side by side."""
    report: dict[str, Any]
    """The fit's validation `score`, what it `tried`, its `choice` and its `warnings`."""
    carried: frozenset[Data]
    """The kinds of data that the training graphs had."""
    widths: Mapping[str, int]
    vocabulary: Hashes
    """The hashes of the training graphs' node labels; empty if the model learnt none."""
    support: Support
    predictors: tuple[Predictor, ...] = ()
    columns: tuple[Ints, ...] = ()
    """For each predictor, the model's outputs that its own are added to."""
    weights: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """A row for each predictor and a column for each of the model's outputs."""
    bias: Floats = field(default_factory=lambda: np.zeros(0))
    safeguards: Safeguards | None = None
    """The domains and the calibration of intervals, which files before format 3 lack."""

    @lazy
    def methods(self) -> list[Method]:
        """All that its predictors use."""
        used = [method for predictor in self.predictors for method in predictor.methods]
        return used or [self.method]

    @lazy
    def reads(self) -> frozenset[Data]:
        """The kinds of data that its answers depend on."""
        return data_read(self.methods, self.carried)


def data_read(methods: Iterable[Method], carried: frozenset[Data]) -> frozenset[Data]:
    """What fitted `methods` read of the data that their training graphs `carried`."""
    return carried.intersection(kind for method in methods for kind in method.read_when_fitted())


class _Versioned(msgspec.Struct):
    format_version: int


class _SavedMethod(msgspec.Struct):
    parameters: dict[str, Any]
    version: int


class _SavedPredictor(msgspec.Struct):
    kind: str
    methods: list[int]
    columns: list[int]


class _SavedTask(msgspec.Struct):
    name: TaskName
    key: str | None
    classes: list[Any]


class _Manifest(_Versioned):
    methods: list[_SavedMethod]
    """The first is the model's own."""
    parts: list[_SavedPredictor]
    tasks: list[_SavedTask]
    report: dict[str, Any]
    carried: list[Data]
    widths: dict[str, int]
    label_parts: dict[int, tuple[int, ...]]


def write(model: ModelData) -> bytes:
    methods = [
        model.method,
        *(method for predictor in model.predictors for method in predictor.methods),
    ]
    number = {method: at for at, method in enumerate(dict.fromkeys(methods))}
    kind_of = {kind: name for name, kind in KINDS.items()}
    support = model.support
    manifest = _Manifest(
        FORMAT_VERSION,
        [_SavedMethod(method.parameters, method.version) for method in number],
        [
            _SavedPredictor(kind_of[type(p)], [number[m] for m in p.methods], columns.tolist())
            for p, columns in zip(model.predictors, model.columns, strict=True)
        ],
        [_SavedTask(task.name, task.key, list(task.classes)) for task in model.tasks],
        model.report,
        [kind for kind in ALL_DATA if kind in model.carried],
        dict(model.widths),
        dict(sorted(support.graphs.label_parts.items())),
    )
    groups = {
        "blend": {"weights": model.weights, "bias": model.bias},
        "graphs": pack_graphs(support.graphs),
        "labels": {"vocabulary": model.vocabulary},
        **(model.safeguards.pack() if model.safeguards else {}),
        **{
            f"support{at}": pack_embeddings(support.embeddings[method.feature_version].rows)
            for at, (method, _) in enumerate(support_needed(model.predictors)[0])
        },
        **{f"method{at}": dict(method.state) for method, at in number.items()},
        **{
            f"part{at}": _renamed(predictor.arrays, _KEYS_IN_FILE)
            for at, predictor in enumerate(model.predictors)
        },
    }
    arrays = {f"{group}/{key}": a for group, held in groups.items() for key, a in held.items()}
    return seal(arrays | {"manifest": np.frombuffer(msgspec.json.encode(manifest), np.uint8)})


def _renamed(arrays: dict[str, Array], names: dict[str, str]) -> dict[str, Array]:
    return {names.get(key, key): array for key, array in arrays.items()}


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
    """The checksum stored in a file that was checked before."""
    return safetensors.numpy.load(data)[_CHECKSUM].tobytes().hex()


def file_holds_graphs(data: bytes) -> bool:
    """Whether the model file `data`, which was checked before, has training graphs in it."""
    return bool(len(safetensors.numpy.load(data)["graphs/carries"]))


def read(data: bytes) -> dict[str, Any]:
    """The fields of `ModelData` from a file, checked."""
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
        if version < 3:
            text = _with_listed_task(text, arrays)
        return _assemble(msgspec.json.decode(text, type=_Manifest), arrays)
    except (InvalidModel, TooExpensive):
        raise
    except (GraphkinError, ValueError, KeyError, IndexError, TypeError, OverflowError) as error:
        raise InvalidModel("model", f"it is inconsistent ({error})", CURE) from error


def _with_listed_task(text: bytes, arrays: dict[str, Array]) -> bytes:
    """The manifest of a file with at most one task, as format 3 has it. This changes `arrays`."""
    manifest = msgspec.json.decode(text)
    task = {"name": manifest["task"], "key": None, "classes": manifest["classes"]}
    outputs = len(arrays["blend/bias"]) if task["name"] else 0
    arrays["blend/weights"] = np.repeat(arrays["blend/weights"][:, None], outputs, axis=1)
    arrays["blend/bias"] = arrays["blend/bias"][:outputs]
    parts = [part | {"columns": list(range(outputs))} for part in manifest["parts"]]
    return msgspec.json.encode(manifest | {"tasks": [task] if outputs else [], "parts": parts})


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
    graphs = unpack_graphs(groups["graphs"], manifest.widths, manifest.label_parts)
    tasks = _tasks(manifest.tasks)
    outputs = sum(task.outputs for task in tasks)
    ensure(bool(manifest.parts) == bool(tasks), "the tasks and predictors differ")
    expect(groups["blend"], "weights", np.float64, len(manifest.parts), outputs)
    expect(groups["blend"], "bias", np.float64, outputs)
    predictors = []
    for at, saved in enumerate(manifest.parts):
        ensure(saved.methods and min(saved.methods) >= 0, "a predictor has no method")
        own = _renamed(groups[f"part{at}"], _FIELDS_OF_KEYS)
        predictor = KINDS[saved.kind](tuple(methods[m] for m in saved.methods), **own)
        columns = saved.columns
        ensure(columns and all(0 <= at < outputs for at in columns), "an output is missing")
        predictor.check(len(columns))
        predictors.append(predictor)
    if manifest.format_version == 1:
        vocabulary = label_vocabulary(graphs)
        support = Support.gather(predictors, graphs, lambda m, rows: m.represent(graphs.take(rows)))
    else:
        expect(groups["labels"], "vocabulary", np.uint64, None)
        vocabulary, support = groups["labels"]["vocabulary"], _support(predictors, graphs, groups)
    carried, safeguards = frozenset(manifest.carried), None
    if "safeguards" in groups:
        reads = data_read((each for p in predictors for each in p.methods), carried)
        safeguards = Safeguards.unpack(groups, len(tasks), reads, manifest.widths)
    return {
        "method": methods[0],
        "tasks": tasks,
        "report": manifest.report,
        "carried": carried,
        "widths": manifest.widths,
        "vocabulary": vocabulary,
        "support": support,
        "predictors": tuple(predictors),
        "columns": tuple(np.array(saved.columns, np.int64) for saved in manifest.parts),
        "weights": groups["blend"]["weights"],
        "bias": groups["blend"]["bias"],
        "safeguards": safeguards,
    }


def _tasks(saved: list[_SavedTask]) -> tuple[Task, ...]:
    for each in saved:
        classifies = each.name == "classification"
        ensure(len(each.classes) > 1 if classifies else not each.classes, "wrong classes")
    keys = {each.key for each in saved}
    ensure(len(saved) == 1 or len(keys - {None}) == len(saved), "the targets' keys are wrong")
    return tuple(TASKS[each.name](each.key, tuple(each.classes)) for each in saved)


def _support(
    predictors: list[Predictor], graphs: GraphBatch, groups: dict[str, dict[str, Array]]
) -> Support:
    """The file has one row for each training graph that the predictors name, in rising order."""
    embedded, graph_indices, _ = support_needed(predictors)
    ensure(len(graph_indices) == len(graphs), "the support indices and the graphs differ in number")
    embeddings = {
        method.feature_version: SupportEmbeddings(
            support_indices, unpack_embeddings(groups[f"support{at}"], method, len(support_indices))
        )
        for at, (method, support_indices) in enumerate(embedded)
    }
    return Support(embeddings, graphs, graph_indices)


def _method(saved: _SavedMethod, state: dict[str, Array]) -> Method:
    method = stored_method(saved.parameters)
    if method.version != saved.version:
        problem = (
            f"it was fitted with version {saved.version} of {method.name}, and this release has "
            f"version {method.version}, whose features differ"
        )
        raise InvalidModel("model", problem, "fit it again")
    return method.with_state(state)
