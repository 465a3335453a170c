"""SMILES and files in, pandas out."""

import numpy as np
import pytest

from graphkin import ConversionError, InvalidGraph, read_graphs, to_graph

MOLECULES = [
    {"id": smiles.lower(), "smiles": smiles, "metadata": {"kind": smiles[-1], "size": len(smiles)}}
    for smiles in ["CO", "CCO", "CCCO", "CCCCO", "CN", "CCN", "CCCN", "CCCCN"]
]


def test_a_string_is_a_molecule(client, name):
    assert client.similarity("OCC", to_graph("CCO")) == 1
    assert client.upsert(name, ["CCO", "c1ccccc1.Cl"]).upserted == 2
    ((hit,),) = client.search(name, "OCC", k=1)
    assert (hit.similarity, hit.metadata) == (1, {"smiles": "CCO"})
    with pytest.raises(InvalidGraph, match=r"graphs\[1\].smiles: 'C1CC' is not valid SMILES"):
        client.embed(["CCO", "C1CC"])
    with pytest.raises(ConversionError, match="read_graphs"):
        client.embed("molecules.csv")


def test_results_convert_to_pandas(client, name):
    ids = [graph["id"] for graph in MOLECULES]
    scores = client.similarity_matrix(MOLECULES, ["CCO", "CN"])
    frame = scores.to_pandas()
    assert (list(frame.index), list(frame.columns), frame.loc["cco", 0]) == (ids, [0, 1], 1)
    with pytest.raises(ValueError, match="whole"):
        scores[::-1].to_pandas()
    assert client.embed(MOLECULES, dimensions=4).to_pandas().loc["cn"].shape == (4,)
    counts = client.embed(MOLECULES, method="vertex_histogram").to_pandas()
    assert counts.groupby("id")["value"].sum().to_dict() == {each: len(each) for each in ids}

    client.upsert(name, MOLECULES)
    hits = client.search(name, ["NCC", "OC"], k=1).to_pandas()
    assert hits[["query", "id", "kind", "size"]].to_numpy().tolist() == [
        [0, "ccn", "N", 3],
        [1, "co", "O", 2],
    ]
    client.fit(name, name, target_column="kind", method="wl", predictor="svm")
    classes = client.classify(name, MOLECULES).to_pandas()
    assert list(classes["id"]) == ids
    assert list(classes["label"]) == list(classes["kind"])
    np.testing.assert_allclose(classes["probability_N"] + classes["probability_O"], 1)
    client.fit(name, name, target_column="size", task="regression", method="wl", predictor="linear")
    values = client.predict(name, MOLECULES).to_pandas()
    assert values["value"].corr(values["size"]) > 0.9


def test_the_service_converts_a_file_as_the_reader_does(client, tmp_path):
    path = tmp_path / "links.csv"
    path.write_text("source,target,kind,length\na,b,x,1.5\nb,c,y,2\n")
    options = {"directed": True, "fields": {"edge_label": "kind", "edge_weight": "length"}}
    assert client.convert(path, **options) == list(read_graphs(path, **options))
