"""Graphs that differ only in their `node_ids` stay apart in caches, collections and models."""

from itertools import permutations

# The same path, whose middle node is a, b or c.
PATHS = [
    {"edges": [[0, 1], [1, 2]], "node_ids": list(ids), "target": ids[1]}
    for ids in permutations("abc")
]
THROUGH_B = {"edges": [[0, 1], [0, 2]], "node_ids": ["b", "a", "c"]}


def test_a_collection_is_searched_by_node_ids_and_follows_a_change_of_them(server, name):
    def scores():
        answer = server.post("/search", collection=name, graphs=[THROUGH_B], method="aligned")
        return {hit["id"]: round(hit["similarity"], 2) for hit in answer["results"][0]}

    server.upsert(name, [PATHS[0] | {"id": "x"}, PATHS[1] | {"id": "y"}])
    assert scores() == {"x": 1, "y": 0.33}
    server.upsert(name, [PATHS[0] | {"id": "y"}])
    assert scores() == {"x": 1, "y": 1}


def test_a_model_fitted_on_a_collection_reads_node_ids(server, name):
    server.upsert(name, [graph | {"id": number} for number, graph in enumerate(PATHS * 3)])
    server.fit(name, collection=name, method="aligned", predictor="svm")
    answer = server.post("/classify", model=name, graphs=[*PATHS, THROUGH_B])
    assert [each["label"] for each in answer["predictions"]] == list("bcacabb")
