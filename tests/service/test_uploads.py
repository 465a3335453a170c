"""SMILES and whole files over HTTP."""

import gzip
import io
import json
import zipfile

import pytest

from tests.servers import Graphkin

TABLE = b"smiles,mass,kind\nCCO,46.07,a\nCCCO,60.1,a\nCCN,45.08,b\n"
ETHANOL = {"smiles": "CCO"}


def convert(server, content, **query):
    return server.http.post("/convert", content=content, params=query)


def upload(server, name, content, **query):
    return server.http.put(f"/collections/{name}/graphs", content=content, params=query)


def test_smiles_is_a_graph_on_every_route(server, name):
    assert server.post("/similarity", a=ETHANOL, b={"smiles": "OCC"})["similarity"] == 1
    assert server.post("/similarity/matrix", graphs=[ETHANOL], others=[ETHANOL])["matrix"] == [[1]]
    assert server.post("/explain", a=ETHANOL, b=ETHANOL)["similarity"] == 1
    assert len(server.post("/embed", graphs=[ETHANOL])["embeddings"]) == 1
    assert server.post("/layout", graphs=[ETHANOL])["drawings"][0]["num_nodes"] == 3
    graphs = [
        {"smiles": "C" * size + end, "id": f"{end}{size}", "target": end, "metadata": {"n": size}}
        for size in range(1, 5)
        for end in "ON"
    ]
    lines = "\n".join(map(json.dumps, graphs))
    headers = {"Content-Type": "application/x-ndjson"}
    server.http.put(f"/collections/{name}/graphs", content=lines, headers=headers)
    ((hit,),) = server.post("/search", collection=name, graphs=[ETHANOL], k=1)["results"]
    assert (hit["id"], hit["target"], hit["metadata"]) == ("O2", "O", {"smiles": "CCO", "n": 2})
    server.fit(name, graphs=graphs, method="wl", predictor="svm")
    assert server.post("/classify", model=name, graphs=[ETHANOL])["predictions"][0]["label"] == "O"


def test_stereoisomers_without_ids_are_both_kept(server, name):
    graphs = convert(server, b"C[C@H](N)O\nC[C@@H](N)O\n", filename="a.smi").json()["graphs"]
    bare = [{k: v for k, v in graph.items() if k not in ("id", "metadata")} for graph in graphs]
    answer = server.http.put(f"/collections/{name}/graphs", json={"graphs": bare}).json()
    assert answer["upserted"] == 2


def test_a_file_is_converted_with_its_options_and_warnings(server):
    query = {"filename": "t.csv.gz", "target_column": "kind", "metadata_columns": ["mass", "kind"]}
    answer = convert(server, gzip.compress(TABLE + b"C1C,1,c\n"), on_error="skip", **query).json()
    assert [(g["target"], g["metadata"]["mass"]) for g in answer["graphs"]] == [
        ("a", 46.07),
        ("a", 60.1),
        ("b", 45.08),
    ]
    assert ["row 5" in warning for warning in answer["warnings"]] == [True]
    edges = convert(server, b"x,y\n1,2\n", filename="e.csv", edge_columns=["y", "x"], directed=True)
    (graph,) = edges.json()["graphs"]
    assert (graph["directed"], len(graph["edges"])) == (True, 1)


@pytest.mark.parametrize(
    ("content", "query", "code", "field"),
    [
        (TABLE, {}, "invalid_parameter", "filename"),
        (TABLE, {"filename": "t.csv", "smile_column": "x"}, "invalid_parameter", "smile_column"),
        (TABLE, {"filename": "t.csv", "replace": True}, "invalid_parameter", "replace"),
        (TABLE, {"filename": "t.csv", "directed": True}, "invalid_parameter", "directed"),
        (TABLE, {"filename": "t.csv", "fields": "{"}, "invalid_parameter", "fields"),
        (TABLE, {"filename": "t.docx"}, "invalid_file", "body"),
        (b"\n", {"filename": "t.csv"}, "invalid_file", "body"),
        (TABLE + b"C1C,1,c\n", {"filename": "t.csv"}, "invalid_file", "body"),
    ],
)
def test_faults_are_named(server, content, query, code, field):
    problem = convert(server, content, **query).json()
    assert (problem["status"], problem["code"], problem["field"]) == (422, code, field)


def test_a_second_file_without_ids_replaces_nothing(server, name):
    first = upload(server, name, TABLE, filename="a.csv").json()
    second = upload(server, name, b"CCCl\nCCBr\n", filename="b.smi").json()
    assert second["ids"] == [f"b/{each}" for each in first["ids"][:2]]
    assert upload(server, name, b"CCCl\nCCBr\n", filename="b.smi").json()["unchanged"] == 2
    mixed = upload(server, name, b"CCF named\nCCI\n", filename="c.smi").json()
    assert (mixed["ids"], mixed["replaced"]) == (["named", "c/1"], 0)
    assert server.http.get(f"/collections/{name}").json()["count"] == 7
    assert upload(server, name, b"CF named\n", filename="d.smi", replace=False).status_code == 422
    assert upload(server, name, b"CF named\n", filename="d.smi").json()["replaced"] == 1
    assert upload(server, name, b'{"graphs": []}', format="json").json()["field"] == "format"


def test_uploads_stay_within_the_limits_and_read_no_other_file(tmp_path):
    (secret := tmp_path / "secret.csv").write_bytes(TABLE.replace(b"kind", b"open-sesame"))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        members.writestr("a.edges", "1 2\n" * 5_000_000)
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    graph = '<graphml><graph><node id="&{};"/></graph></graphml>'
    files = {
        "a.zip": archive.getvalue(),
        "a.edges.gz": gzip.compress(b"1 2\n" * 5_000_000),
        "a.smi": b"C\n" * 101,
        "a.mtx": b"%%MatrixMarket matrix coordinate pattern general\n999999999 999999999 0\n",
        "laughs.graphml": f'<!DOCTYPE g [<!ENTITY e0 "ha">{laughs}]>{graph.format("e9")}',
        "file.graphml": f'<!DOCTYPE g [<!ENTITY s SYSTEM "{secret.as_uri()}">]>{graph.format("s")}',
        str(secret): b"\n",
    }
    with Graphkin(tmp_path / "server", max_body_bytes=2**20, max_graphs=100) as server:
        for filename, content in files.items():
            for answer in (
                convert(server, content, filename=filename),
                upload(server, "c", content, filename=filename),
            ):
                expected = "too_large" if filename.startswith("a.") else "invalid_file"
                assert answer.json()["code"] == expected, filename
                assert "open-sesame" not in answer.text
        assert server.http.get("/collections").json()["collections"] == []


def test_a_fit_takes_its_target_from_a_column(server, name):
    graphs = [
        {"smiles": "C" * size + end, "id": f"{end}{size}", "target": 0, "metadata": {"end": end}}
        for size in range(1, 5)
        for end in "ON"
    ]
    server.upsert(name, graphs)
    for source in ({"collection": name}, {"graphs": graphs}):
        server.fit(name, **source, target_column="end", method="wl", predictor="svm")
        assert sorted(server.http.get(f"/models/{name}").json()["classes"]) == ["N", "O"]
        refusal = server.http.post("/evaluate", json=source | {"target_column": "ends"}).json()
        assert "did you mean 'end'" in refusal["detail"]
