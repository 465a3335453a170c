from graphkin.convert.molecules import from_smiles


def test_stereo_and_smiles_are_stored_and_change_no_score(client, name):
    left, right = (from_smiles(smiles) for smiles in ("[2H][C@](C)(N)O", "[2H][C@@](C)(N)O"))
    client.upsert(name, [left | {"id": "left"}, right | {"id": "right"}])
    for key, graph in (("left", left), ("right", right)):
        stored = client.graph(name, key)
        assert (stored["stereo"], stored["metadata"]) == (graph["stereo"], graph["metadata"])
    assert left["stereo"] != right["stereo"]
    assert client.similarity(left, right) == 1
