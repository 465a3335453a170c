"""Each file reader against the parser beneath it."""

import csv
import io
import json
import tempfile
import zipfile
from collections import deque
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import networkx as nx
import numpy as np
import pygraphviz
from scipy import io as scipy_io
from scipy import sparse

from benchmarks.harness import (
    datasets,
    duration,
    peak_bytes,
    print_header,
    print_row,
    timed,
)
from graphkin import read_graphs


def main():
    print_header("File", "Baseline", "Baseline's time", "Ours", "Ratio")
    for name in ("NCI1", "ENZYMES", "REDDIT-BINARY"):
        tu(name)
    with tempfile.TemporaryDirectory() as folder:
        for suite in (json_files, edge_lists, markup, other_formats):
            suite(Path(folder))
        memory(Path(folder))


def compare(work, path, baselines, expected, **options):
    """Time reading `path`, which must give graphs with the `expected` numbers of edges."""
    ours = timed(lambda: list(read_graphs(path, **options)), patience=0.5)
    assert [len(graph["edges"]) for graph in ours.result] == expected
    ours.result = None
    for baseline, parse in baselines.items():
        report(work, baseline, timed(parse, patience=0.5).seconds, ours.seconds)


def report(work, baseline, theirs, ours):
    print_row(work, baseline, duration(theirs), duration(ours), f"{ours / theirs:.2f}x")


def edge_counts(graphs):
    return [len(graph["edges"]) for graph in graphs]


def as_arrays(graphs):
    return [
        {key: np.array(value) if isinstance(value, list) else value for key, value in graph.items()}
        for graph in graphs
    ]


def make_dicts(arrays):
    """The least that yielding plain dicts can cost: lists from arrays that are already cut."""
    return [
        {key: value.tolist() if type(value) is np.ndarray else value for key, value in a.items()}
        for a in arrays
    ]


def tu(name):
    path = datasets() / f"{name}.zip"

    def load():
        with zipfile.ZipFile(path) as archive:
            return {
                member.removesuffix(".txt").partition(f"/{name}_")[2]: np.loadtxt(
                    io.TextIOWrapper(archive.open(member)),
                    float if "attributes" in member else np.int32,
                    delimiter=",",
                )
                for member in archive.namelist()
                if member.endswith(".txt") and "readme" not in member.lower()
            }

    tables = load()
    sources, targets = tables["A"].T
    expected = np.bincount(tables["graph_indicator"][sources[sources <= targets] - 1])[1:].tolist()
    arrays = as_arrays(read_graphs(path))
    baseline = {"numpy.loadtxt, and making the dicts": lambda: (load(), make_dicts(arrays))}
    compare(f"TU zip, {name}", path, baseline, expected)


def node_link(graph):
    return {
        "nodes": [{"id": f"n{i}", "label": label} for i, label in enumerate(graph["node_labels"])],
        "edges": [{"source": f"n{a}", "target": f"n{b}"} for a, b in graph["edges"]],
    }


def json_files(folder):
    graphs = list(read_graphs(datasets() / "NCI1.zip"))
    forms = {
        "compact": lambda graph: graph,
        "node-link": node_link,
        "Cytoscape": lambda graph: {
            "elements": {k: [{"data": x} for x in items] for k, items in node_link(graph).items()}
        },
        "JSON Graph Format": lambda graph: {"graph": node_link(graph)},
        "edge_index": lambda graph: {
            "edge_index": np.transpose(graph["edges"] + [e[::-1] for e in graph["edges"]]).tolist(),
            "x": [[label] for label in graph["node_labels"]],
        },
    }
    expected = edge_counts(graphs)
    lines, array = folder / "graphs.ndjson", folder / "graphs.json"
    texts = {name: "\n".join(json.dumps(form(g)) for g in graphs) for name, form in forms.items()}
    array.write_text(json.dumps(graphs))
    del graphs
    baseline = {"msgspec": lambda: msgspec.json.decode(array.read_bytes())}
    compare("JSON, compact, NCI1", array, baseline, expected)
    for name, text in texts.items():
        lines.write_text(text)
        baseline = {"msgspec": lambda: msgspec.json.Decoder().decode_lines(lines.read_bytes())}
        compare(f"NDJSON, {name}, NCI1", lines, baseline, expected)
        compare_streaming(f"NDJSON, {name}, NCI1, streamed", lines)


def compare_streaming(work, path):
    """Neither side keeps its records, so Python's garbage collector has nothing to walk."""

    def parse():
        with path.open() as file:
            deque(map(msgspec.json.Decoder().decode, file), maxlen=0)

    ours = timed(lambda: deque(read_graphs(path), maxlen=0), patience=0.5).seconds
    report(work, "msgspec", timed(parse, patience=0.5).seconds, ours)


def edge_lists(folder):
    path = folder / "edges.csv"
    graphs = list(read_graphs(datasets() / "NCI1.zip"))
    rows = (f"{graph['id']},{a},{b}\n" for graph in graphs for a, b in graph["edges"])
    path.write_text("graph,source,target\n" + "".join(rows))
    expected = edge_counts(graphs)
    del graphs

    def parse():
        with path.open(newline="") as file:
            return list(csv.reader(file))

    compare("Edge-list CSV, NCI1", path, {"csv.reader": parse}, expected)


def markup(folder):
    graphs = list(islice(read_graphs(datasets() / "PROTEINS.zip"), 40))
    formats = {
        "GraphML": (nx.write_graphml, nx.read_graphml),
        "GML": (nx.write_gml, nx.read_gml),
        "GEXF": (nx.write_gexf, nx.read_gexf),
    }
    for name, (write, parse) in formats.items():
        (folder / name).mkdir()
        paths = [folder / name / f"{graph['id']}.{name.lower()}" for graph in graphs]
        for graph, path in zip(graphs, paths, strict=True):
            network = nx.Graph(graph["edges"])
            network.add_nodes_from((i, {"kind": x}) for i, x in enumerate(graph["node_labels"]))
            write(network, path)
        baseline = {"NetworkX": lambda parse=parse, paths=paths: list(map(parse, paths))}
        work = f"{name}, 40 files of PROTEINS"
        compare(work, folder / name, baseline, edge_counts(graphs), fields={"node_label": "kind"})


def other_formats(folder):
    """A matrix's parser makes no Python objects, so its baseline also makes the list of edges."""
    network = nx.gnm_random_graph(5000, 25_000, seed=0)
    matrix = nx.to_scipy_sparse_array(network)
    dense = matrix[:700, :700].toarray()
    edges = list(network.edges)

    def listed(matrix):
        return np.column_stack(sparse.triu(matrix).coords).tolist()

    def split(path):
        return [line.split() for line in path.read_text().splitlines()]

    def written(name, text):
        (folder / name).write_text(text)
        return folder / name

    lines = "".join(f"{a + 1} {b + 1}\n" for a, b in edges)
    vertices = "".join(f'{node + 1} "n{node}"\n' for node in network)
    pajek = written("g.net", f"*Vertices {len(network)}\n{vertices}*Edges\n{lines}")
    scipy_io.mmwrite(market := folder / "g.mtx", matrix, symmetry="symmetric")
    sparse.save_npz(npz := folder / "g.npz", matrix)
    np.save(npy := folder / "g.npy", dense)
    np.savetxt(text := folder / "matrix.csv", dense, fmt="%d", delimiter=",")
    dot = written("g.dot", "graph {" + "".join(f"{a} -- {b};\n" for a, b in edges) + "}")
    sif = written("g.sif", "".join(f"n{a} pp n{b}\n" for a, b in edges))
    elements = [f'<node id="{node}"/>' for node in network]
    elements += [f'<edge from="{a}" to="{b}"/>' for a, b in edges]
    gxl = written("g.gxl", f'<gxl><graph edgemode="undirected">{"".join(elements)}</graph></gxl>')
    baselines = {
        dot: {
            "PyGraphviz, listing the edges": lambda: pygraphviz.AGraph(filename=dot).edges(),
        },
        pajek: {"NetworkX": lambda: nx.read_pajek(pajek)},
        gxl: {"ElementTree": lambda: ElementTree.parse(gxl)},
        sif: {"str.split": lambda: split(sif)},
        market: {"SciPy, listing the edges": lambda: listed(scipy_io.mmread(market))},
        npz: {"SciPy, listing the edges": lambda: listed(sparse.load_npz(npz))},
    }
    for path, baseline in baselines.items():
        compare(f"{path.suffix}, 25,000 edges", path, baseline, [len(edges)])
    baselines = {
        npy: {"NumPy, listing the edges": lambda: listed(np.load(npy))},
        text: {"numpy.loadtxt, listing the edges": lambda: listed(np.loadtxt(text, delimiter=","))},
    }
    for path, baseline in baselines.items():
        compare(f"{path.suffix} matrix, 700 nodes", path, baseline, [np.triu(dense).sum()])
    small = [nx.gnm_random_graph(12, 20, seed) for seed in range(2000)]
    (graph6 := folder / "g.g6").write_bytes(b"".join(map(nx.to_graph6_bytes, small)))
    compare(
        "graph6, 2,000 graphs", graph6, {"NetworkX": lambda: nx.read_graph6(graph6)}, [20] * 2000
    )


def memory(folder):
    print_header("File", "Peak memory, 2,000 graphs", "20,000 graphs")
    network = nx.gnm_random_graph(12, 20, seed=0)
    lines = {
        "g.ndjson": json.dumps(nx.node_link_data(network, edges="edges")) + "\n",
        "g.g6": nx.to_graph6_bytes(network).decode(),
    }
    for name, line in lines.items():
        peaks = []
        for count in (2000, 20_000):
            (path := folder / name).write_text(line * count)
            peaks.append(peak_bytes(lambda path=path: deque(read_graphs(path), maxlen=0)))
        print_row(path.suffix, *(f"{peak / 1000:,.0f} kB" for peak in peaks))


if __name__ == "__main__":
    main()
