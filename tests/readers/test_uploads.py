"""`read_bytes`: the same readers, on a file that cannot be trusted."""

import gzip
import io
import zipfile

import numpy as np
import pytest

from graphkin import ReadError
from graphkin.readers import ReadCancelled, ReadLimitExceeded, read_bytes

LIMIT = 100_000


def upload(name, content, **options):
    data = content.encode() if isinstance(content, str) else content
    return list(read_bytes(data, name, max_bytes=LIMIT, **options))


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def arrays(**named):
    np.savez_compressed(file := io.BytesIO(), **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.csv.gz", "source,target\n" + "a,b\n" * 20_000),  # read several times, counted once
        ("g.graphml", "<graphml><graph><node id='a'/></graph></graphml>"),
        ("g.dot", "digraph { {a b} -> {c d} }"),
        ("g.npz", arrays(matrix=np.eye(3))),
        ("g.zip", zipped({"x/nodes.csv": "id\na\nb\nc\n", "x/edges.csv": "from,to\na,b\n"})),
        ("g.zip", zipped({"S_A.txt": "1, 2\n", "S_graph_indicator.txt": "1\n1\n"})),
    ],
    ids=range(6),
)
def test_bytes_give_what_the_file_gives(read, tmp_path, name, content):
    expected = read(name, content, directed=True)
    assert upload(name, (tmp_path / name).read_bytes(), directed=True) == expected


WORDS = " ".join(f"n{i}" for i in range(300))
EXPANDING = {
    "g.json.gz": gzip.compress(b" " * 10 * LIMIT),
    "g.npz.gz": gzip.compress(b"\0" * 10 * LIMIT),
    "one.zip": zipped({"g.csv": " " * 10 * LIMIT}),
    "many.zip": zipped({f"{i}.json": " " * (LIMIT // 10) for i in range(11)}),
    "twice.zip": zipped({"g.json.gz": gzip.compress(b" " * 10 * LIMIT)}),
    "g.xlsx": zipped({"xl/sharedStrings.xml": " " * 10 * LIMIT}),
    "dense.npz": arrays(matrix=np.zeros((400, 400))),
    "sparse.npz": arrays(format="coo", shape=[10**9] * 2, data=[1], row=[0], col=[0]),
    "nodes.mtx": "%%MatrixMarket matrix coordinate real general\n999999999 999999999 0\n",
    "edges.mtx": "%%MatrixMarket matrix coordinate real general\n2 2 999999999\n",
    "g.net": "*Vertices 999999999\n",
    "g.s6": ":~~?~~~~~\n",
    "counts.txt": "999999999 2\n0 1\n1 999999998\n",
    "ragged.csv": "source,target" + ",x" * 1000 + "\n" + "a,b\n" * 1000,
    "groups.dot": f"graph {{ {{{WORDS}}} -- {{{WORDS}}} }}",
    "lists.dot": "graph {{ {0} -- {0} }}".format(WORDS.replace(" ", ",")),
    "named.dot": f"graph {{ subgraph s {{{WORDS}}} subgraph s {{}} -- subgraph s {{}} }}",
    "defaults.graphml": f"<graphml><key id='label'><default>{WORDS}</default></key><graph>"
    + "".join(f"<node id='{i}'/>" for i in range(300))
    + "</graph></graphml>",
}


@pytest.mark.parametrize("name", EXPANDING)
def test_a_small_file_that_expands_is_refused_and_never_skipped(name):
    assert len(EXPANDING[name]) < LIMIT / 5
    with pytest.raises(ReadLimitExceeded, match="more than 100,000 bytes"):
        upload(name, EXPANDING[name], on_error="skip")


@pytest.mark.parametrize("kind", ["graphml", "gexf", "gxl"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_refused(save, kind, encoding):
    other = save("other.txt", "private")
    for entity in ('"text"', f'SYSTEM "{other.as_uri()}"'):
        text = f"<!DOCTYPE {kind} [<!ENTITY e {entity}>]><{kind}><graph>&e;</graph></{kind}>"
        with pytest.raises(ReadError, match="declares entities"):
            upload(f"g.{kind}", text.encode(encoding))


def test_no_other_file_is_read(save):
    definitions = save("other.dtd", '<!ATTLIST node id CDATA "private">')
    text = f'<!DOCTYPE gxl SYSTEM "{definitions}"><gxl><graph><node/></graph></gxl>'
    with pytest.raises(ReadError, match="has no id"):
        upload("g.gxl", text)
    save("S_graph_indicator.txt", "1\n1\n1\n")
    path = save("S_A.txt", "1, 2\n")
    assert [(g["id"], g["num_nodes"]) for g in upload(str(path), "7, 8\n")] == [("S_A", 2)]
    assert upload("g.zip", zipped({f"../..{path}": "7, 8\n"}))[0]["node_ids"] == ["7", "8"]


def test_compressions_that_cannot_be_bounded_are_refused():
    with pytest.raises(ReadError, match="unusual compression"):
        upload("g.zip", zipped({"g.edges": "1 2\n"}, zipfile.ZIP_BZIP2))
    with pytest.raises(ReadError, match="no encoding"):
        upload("g.edges", "1 2\n", encoding="zlib")


def test_cancelling_between_graphs_and_within_one():
    cancelled = []
    graphs = read_bytes(b"Bw\nBw\nBw\n", "g.g6", max_bytes=LIMIT, is_cancelled=lambda: cancelled)
    next(graphs)
    cancelled.append(True)
    with pytest.raises(ReadCancelled):
        next(graphs)
    with pytest.raises(ReadCancelled):
        upload("g.json", " " * 90_000, is_cancelled=lambda: True, on_error="skip")
