"""Every method by every operation, interface, kind of graph and size; then the cells, ranked.

Any names of methods or workloads as arguments narrow it. All cells go to `.work/sweep.csv`.
"""

import csv
import gc
import json
import sys
import tempfile
from functools import partial
from itertools import product

import httpx
import numpy as np

from benchmarks.harness import WORK_DIR, peak_bytes, timed
from benchmarks.interfaces import OPERATIONS, CommandLine, Http, Library, Sdk, grakel_work
from benchmarks.ranking import plot, rank
from benchmarks.workloads import SCALES, WORKLOADS, inputs_of
from graphkin_kernels import METHOD_NAMES, GraphkinError, NoEmbedding, limits
from tests.servers import Graphkin

MOST_SECONDS = 1.0
"""Work that a method estimates at more core-seconds is refused, and counted as that."""
SERVER = {"max_request_seconds": MOST_SECONDS, "cache_bytes": 1}

briefly = partial(timed, repeats=5, patience=0.03)


def library_cell(library, operation):
    work = getattr(library, operation)
    with limits(seconds=MOST_SECONDS):
        timing = briefly(work)
        figures = {"library": timing.seconds, "library_bytes": peak_bytes(work)}
        return figures | {"estimate": library.estimate(operation)}, np.ravel(timing.result)


def served_cell(http, sdk, command_line, operation, expected):
    send, call = partial(http.send, operation), getattr(sdk, operation)
    memory = http.peak(send)
    raw, called = briefly(send), briefly(call)
    printed = briefly(partial(command_line.run, operation))
    for found in (http.numbers(raw.result), called.result, command_line.numbers(printed.result)):
        np.testing.assert_allclose(np.ravel(found), expected, rtol=1e-6, atol=1e-9)
    figures = {"http": raw.seconds, "http_bytes": memory, "command": printed.seconds}
    figures["printing"] = briefly(partial(json.dumps, json.loads(printed.result))).seconds
    return figures | {"sdk": called.seconds, "sdk_bytes": peak_bytes(call)}, raw.result


def cells(server, workload, scale, names):
    inputs = inputs_of(workload, scale)
    server.upsert("known", [graph | {"id": at} for at, graph in enumerate(inputs.known)])
    http, sdk, command_line = (each(server, inputs) for each in (Http, Sdk, CommandLine))
    gc.freeze()  # or the collection before each of the many short runs would take longer than it
    round_trip = briefly(partial(server.http.get, "/healthz")).seconds
    parsing = {key: briefly(partial(json.loads, body)).seconds for key, body in http.bodies.items()}
    items = sum(graph["num_nodes"] + len(graph["edges"]) for graph in inputs.graphs)
    for name in names:
        library = Library(name, inputs)
        for operation in OPERATIONS:
            cell = {"workload": workload, "scale": scale, "method": name, "operation": operation}
            try:
                figures, expected = library_cell(library, operation)
                cell |= figures | {"items": items}
                model = "classifier" if operation == "classify" else "embedder"
                content = getattr(library, model).to_bytes()
                server.http.put(f"/models/{model}/import", content=content).raise_for_status()
                figures, answer = served_cell(http, sdk, command_line, operation, expected)
                reading = briefly(partial(json.loads, answer)).seconds
                cell |= figures | {"round_trip": round_trip, "json": parsing[operation] + reading}
                if scale == 1 and (peer := grakel_work(name, inputs, operation)):
                    theirs = briefly(peer)
                    np.testing.assert_allclose(np.ravel(theirs.result), expected)
                    cell["grakel"] = theirs.seconds
            except NoEmbedding:
                continue
            except GraphkinError as error:
                cell["refused"] = error.code
            except httpx.HTTPStatusError as error:
                if error.response.status_code not in (413, 422):
                    raise
                cell["refused"] = error.response.json()["code"]
            yield cell


def main(arguments):
    names = [name for name in METHOD_NAMES if name in arguments] or METHOD_NAMES
    workloads = [name for name in WORKLOADS if name in arguments] or WORKLOADS
    found = []
    for workload, scale in product(workloads, SCALES):
        print(f"{workload} times {scale}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder, Graphkin(folder, **SERVER) as server:
            found += cells(server, workload, scale, names)
    with (WORK_DIR / "sweep.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, {key: None for cell in found for key in cell})
        writer.writeheader()
        writer.writerows(found)
    rank(found)
    if not arguments:
        plot(found)


if __name__ == "__main__":
    main(sys.argv[1:])
