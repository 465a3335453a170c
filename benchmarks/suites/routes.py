"""What people do with a collection, through all four interfaces, with nothing set.

`sweep` varies the method, and this the route. The command is a new process that calls the server,
so its time includes Python's start. Names of inputs or routes as arguments narrow the run.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

from benchmarks.harness import datasets, duration, print_header, print_row, timed
from benchmarks.route_calls import Routes
from benchmarks.workloads import control_flow_graph
from graphkin import read_graphs
from tests.servers import Graphkin

SIZES, QUERIES = (200, 10_000), 20

briefly = partial(timed, repeats=3, patience=0.3)


def molecules(count):
    """Of the ChEMBL screening set, as active or not."""
    graphs = list(read_graphs(datasets() / "screening_chembl.csv.gz", target_column="target"))
    chosen = (graphs[at] for at in np.random.default_rng(0).permutation(len(graphs))[:count])
    return [graph | {"target": int(graph["target"] != "decoy")} for graph in chosen]


def programs(count):
    return list(map(control_flow_graph, range(count)))


INPUTS = {
    molecules: {"smiles": "c1ccccc1C(=O)N"},
    programs: {"directed": True, "edges": [[0, 1], [1, 2], [2, 0]], "node_labels": [1, 2, 3]},
}


def row(server, calls):
    def command():
        words = [server.program, *calls.command, *["--json"] * (not calls.prints_lines)]
        environment = os.environ | {"GRAPHKIN_URL": server.url}
        done = subprocess.run(words, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        if calls.prints_lines:
            return calls.printed(map(json.loads, done.stdout.splitlines()))
        return calls.printed(json.loads(done.stdout))

    works = calls.library, calls.http, calls.sdk, calls.command and command
    timings = [work and briefly(work, prepare=calls.prepare) for work in works]
    answers = [list(timing.result) for timing in timings if timing]
    assert all(answer == answers[0] for answer in answers), [answer[:5] for answer in answers]
    return [duration(timing.seconds) if timing else "" for timing in timings]


def main(arguments):
    names = [name for name in Routes.NAMES if name in arguments] or Routes.NAMES
    for make in [each for each in INPUTS if each.__name__ in arguments] or INPUTS:
        graphs = make(max(SIZES) + QUERIES)
        for at, graph in enumerate(graphs):
            graph["id"] = f"{at:06}"
            graph.setdefault("metadata", {})["size"] = len(graph["node_labels"])
        print_header(make.__name__.title(), "Graphs", "Library", "HTTP", "SDK", "Command")
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder, Graphkin(folder) as server:
                routes = Routes(server, graphs[:size], graphs[-QUERIES:], INPUTS[make])
                gc.freeze()  # or the collection before each short run would take longer than it
                for name in names:
                    if size == SIZES[0] or name not in Routes.OF_ONE_SIZE:
                        print_row(name, f"{size:,}", *row(server, getattr(routes, name)()))


if __name__ == "__main__":
    main(sys.argv[1:])
