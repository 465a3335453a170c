import io

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite

from graphkin import ReadError, ReadWarning

MATRIX = np.array([[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]])
PATH = {"id": "m", "num_nodes": 3, "edges": [[0, 1], [1, 2]], "edge_weights": [0.5, 2]}


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.mtx", saved(mmwrite, MATRIX)),
        ("m.mtx.gz", saved(mmwrite, sparse.coo_array(MATRIX), symmetry="symmetric")),
        ("m.mtx", saved(mmwrite, sparse.coo_array(MATRIX), symmetry="general")[1:]),
        ("m.npy", saved(np.save, MATRIX)),
        ("m.npz", saved(np.savez_compressed, adjacency=MATRIX)),
        *(
            ("m.npz", saved(sparse.save_npz, sparse.csr_array(MATRIX).asformat(kind)))
            for kind in ("csr", "csc", "coo", "dia")
        ),
        ("m.txt", saved(np.savetxt, MATRIX)),
        ("m.csv", "0;0,5;0\n0,5;0;2\n0;2;0\n"),
        ("m.csv", "sep=,\n0,0.5,0,\n0.5,0,2,\n0,2,0,\n"),
    ],
    ids=range(12),
)
def test_one_matrix_in_every_format(read, name, content):
    assert read(name, content) == [PATH]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,0,0.5,0\nb,0.5,0,2\nc,0,2,0\n",
        "town;c;a;b\na;;;0,5\nb;2;0,5;\nc;;;2\n",
        '"a" "b" "c"\n"a" 0 0.5 0\n"b" 0.5 0 2\n"c" 0 2 0\n',
        "a,b,c\n0,0.5,0\n0.5,0,2\n0,2,0\n",
        "\ta\tb\tc\na\t0\t0.5\t0\nb\t0.5\t0\t2\nc\t0\t2\t0\n",
    ],
)
def test_named_rows_and_columns(read, text):
    assert read("m.csv", text) == [PATH | {"node_ids": ["a", "b", "c"]}]


def test_a_word_in_the_corner_does_not_make_a_header_of_numbers(read):
    rows = ["about 0,1,0,0,1", "1,0,1,0,0", "0,1,0,1,0", "0,0,1,0,0", "1,0,0,0,0"]
    with pytest.raises(ReadError, match="row 1: 'about 0' is not a plain number"):
        read("m.csv", "\n".join(rows))


def test_the_column_numbers_of_pandas_are_no_row(read):
    (graph,) = read("m.csv", "0,1,2\n0,0.5,0\n0.5,0,2\n0,2,0\n")
    assert graph == PATH | {"node_ids": ["0", "1", "2"]}
    assert read("m.csv", "0,1,2\n1,0,1\n2,1,0\n")[0]["edge_weights"] == [1, 2, 1]


def test_format_settles_a_small_square(read):
    text = "1,2,3\n4,5,6\n7,8,9\n"
    assert len(read("m.csv", text)[0]["edges"]) == 3
    assert len(read("m.csv", text, format="matrix")[0]["edges"]) == 9


def test_a_pattern_has_no_weights_and_a_declared_symmetry_is_obeyed(read):
    text = "%%MatrixMarket matrix coordinate pattern symmetric\n% a note\n3 3 2\n2 1\n1 2\n"
    assert read("m.mtx", text, directed=True) == [{"id": "m", "num_nodes": 3, "edges": [[0, 1]]}]
    assert read("m.mtx", text.replace("symmetric", "general"), directed=True)[0]["directed"]


def test_many_matrices(read):
    assert [g["id"] for g in read("m.npy", saved(np.save, [MATRIX] * 2))] == ["m/0", "m/1"]
    with pytest.warns(ReadWarning, match="'y'"):
        graphs = read("m.npz", saved(np.savez, left=MATRIX, right=MATRIX, y=[0, 1]))
    assert graphs == [PATH | {"id": "left"}, PATH | {"id": "right"}]


def test_an_edge_index_in_an_archive(read):
    (graph,) = read("m.npz", saved(np.savez, edge_index=[[0, 1], [1, 0]], y=[3]))
    assert (graph["edges"], graph["target"]) == ([[0, 1]], 3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.npy", saved(np.save, np.array([[{}]])), "pickles are never read"),
        ("m.npz", saved(np.savez, np.array([[{}]])), "pickles are never read"),
        ("m.npy", saved(np.save, np.zeros((3, 2))), "must be square"),
        ("m.npy", saved(np.save, [[np.nan]]), "write 0 for no edge"),
        ("m.npy", saved(np.save, MATRIX)[:-8], "cannot be read"),
        ("m.npz", saved(np.save, MATRIX), "cannot be read"),
        (
            "m.npz",
            saved(np.savez, format="csr", shape=[2, 2], data=[1], indices=[99], indptr=[0, 1, 1]),
            "cannot be read",
        ),
        ("m.mtx", "2 2 1\n1 2\n", "should start with"),
        ("m.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 0\n", "not 2 by 3"),
        ("m.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 7\n", "Line 3"),
        ("m.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1,5\n", "hold ','"),
        ("m.csv", ",a,b\na,0,1\nb,x,0\n", "row 3: 'x' is not"),
    ],
    ids=range(12),
)
def test_damage_is_named(read, name, content, message):
    with pytest.raises(ReadError, match=message):
        read(name, content)
