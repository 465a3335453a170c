"""In every format, every option changes what is read or is refused."""

import inspect
import io
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

from graphkin import ReadError, UnusedOption, read_graphs
from graphkin.readers import FORMATS


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


SALT = "CCO.[Na+]"
TABLE = pd.DataFrame({"smiles": [SALT]})
MOL2 = """@<TRIPOS>MOLECULE
salt
3 1
SMALL
NO_CHARGES

@<TRIPOS>ATOM
1 C 0 0 0 C.3
2 O 1.4 0 0 O.3
3 Na 5 0 0 Na
@<TRIPOS>BOND
1 1 2 1
"""
NETWORK = nx.Graph([("é", "b")])
MOLECULE = Chem.MolToMolBlock(Chem.MolFromSmiles(SALT))
FILES = {
    "json": ("g.json", '{"id": "é", "edges": [[0, 1]]}'),
    "ndjson": ("g.ndjson", '{"nodes": [{"id": "é"}], "links": []}'),
    "graphml": ("g.graphml", "".join(nx.generate_graphml(NETWORK)).replace("edgedefault", "x")),
    "gexf": ("g.gexf", "".join(nx.generate_gexf(NETWORK)).replace("defaultedgetype", "x")),
    "gml": ("g.gml", 'graph [ id "é" node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 ] ]'),
    "table": ("g.csv", f"smiles,name\n{SALT},é\n"),
    "table of edges": ("g.csv", "source,target\né,b\n"),
    "smiles": ("g.smi", f"{SALT} é\n"),
    "edgelist": ("g.edges", "é b\nb c\n"),
    "edgelist of NetworkX": ("g.edges", "é b {}\nb c {}\n"),
    "sdf": ("g.sdf", f"é{MOLECULE}"),
    "dot": ("g.dot", "graph { é -- b }"),
    "pajek": ("g.net", '*Vertices 2\n1 "é"\n*Edges\n1 2\n'),
    "gxl": ("g.gxl", '<gxl><graph><node id="é"/><edge from="é" to="é"/></graph></gxl>'),
    "sif": ("g.sif", "é pp b\n"),
    "graph6": ("g.g6", "Bw\n"),
    "mtx": ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1\n"),
    "npy": ("g.npy", written(lambda file: np.save(file, np.eye(2)))),
    "npz": ("g.npz", written(lambda file: np.savez(file, np.eye(2)))),
    "matrix": ("g.csv", ",é,b\né,0,1\nb,1,0\n"),
    "xlsx": ("g.xlsx", written(lambda file: TABLE.to_excel(file, index=False))),
    "parquet": ("g.parquet", written(TABLE.to_parquet)),
    "mol2": ("g.mol2", MOL2),
    "pdb": ("g.pdb", Chem.MolToPDBBlock(Chem.MolFromSmiles(SALT))),
    "tu": ("S_A.txt", "1, 2\n"),
}
VALUES = {
    "smiles_column": "absent",
    "id_column": "absent",
    "target_column": "absent",
    "edge_columns": ("absent", "missing"),
    "metadata_columns": ["absent"],
    "fields": {"node_label": "absent"},
    "directed": True,
    "multigraph": True,
    "coordinates": True,
    "standardize": True,
    "format": "gml",
    "encoding": "utf-16",
}


def test_every_format_and_option_is_tried():
    assert {kind.split()[0] for kind in FILES} == {*FORMATS, "tu"}
    assert {"path", "on_error", *VALUES} == set(inspect.signature(read_graphs).parameters)


@pytest.mark.parametrize("kind", FILES)
def test_no_option_is_ignored(save, kind):
    path = save(*FILES[kind])
    if kind == "tu":
        save("S_graph_indicator.txt", "1\n1\n")
    plain = list(read_graphs(path))
    for option, value in (VALUES | ({"format": "json"} if kind == "gml" else {})).items():
        if option == "directed" and kind in ("dot", "pajek", "gxl"):
            continue  # these declare a direction, which is obeyed
        try:
            with warnings.catch_warnings(action="ignore"):
                graphs = list(read_graphs(path, **{option: value}))
        except ReadError:
            continue
        assert graphs != plain, option


def test_in_a_folder_one_file_with_a_use_is_enough(save):
    save("a.smi", "CCO\n")
    folder = save("b.edges", "0 1\n").parent
    assert [graph.get("directed") for graph in read_graphs(folder, directed=True)] == [None, True]
    with pytest.raises(UnusedOption, match="no use for coordinates"):
        list(read_graphs(folder, coordinates=True))


def test_a_lone_file_is_refused_before_its_first_graph(save):
    with pytest.raises(UnusedOption, match="no use for fields"):
        next(read_graphs(save("a.smi", "CCO\n"), fields={"node_label": "element"}))
