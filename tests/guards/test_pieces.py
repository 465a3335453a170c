"""Large bodies and answers, taken in pieces, against the same taken whole."""

import json

import msgspec
import numpy as np
import pytest

from graphkin_kernels import GraphBatch, InvalidGraph
from graphkin_service.api.http.answers import encode, pieces

AWKWARD = ['"', "\\", '\\"', "],[", "},{", ",", "é\\\\"]


def compact(nodes):
    labels = [AWKWARD[node % len(AWKWARD)] for node in range(nodes)]
    return {"edges": [[node, node // 2] for node in range(nodes)], "node_labels": labels, "id": "}"}


def node_link(nodes):
    graph = compact(nodes)
    return {
        "nodes": [{"id": at, "label": label} for at, label in enumerate(graph["node_labels"])],
        "links": [{"source": source, "target": target} for source, target in graph["edges"]],
        "graph": {"id": "]"},
    }


def read(graphs, **layout):
    return GraphBatch.from_graphs(msgspec.Raw(json.dumps(graphs, **layout)))


@pytest.mark.parametrize("indent", [None, "\t"])
@pytest.mark.parametrize("form", [compact, node_link])
def test_a_long_text_gives_the_same_graphs(form, indent):
    graphs = [form(1 + at % 9) for at in range(1000)]
    graphs.insert(700, form(20_000))
    pieced, whole = read(graphs, indent=indent), GraphBatch.from_graphs(graphs)
    assert (pieced.digests(), pieced.ids) == (whole.digests(), whole.ids)


@pytest.mark.parametrize("nodes", [5, 20_000])
def test_a_fault_in_a_long_text_keeps_its_path(nodes):
    graphs = [compact(5)] * 2000 + [compact(nodes)]
    graphs[-1]["edges"][-1][1] = "x"
    with pytest.raises(InvalidGraph) as caught:
        read(graphs)
    assert caught.value.field == f"graphs[2000].edges[{nodes - 1}][1]"


@pytest.mark.parametrize("ending", ["]", "],}", ",]}", "]}}", "}}", '],"x"}', "]} x", " 1]}"])
def test_a_long_body_that_is_not_json_is_refused(server, ending):
    content = json.dumps({"graphs": [compact(5)] * 2000}).removesuffix("]}") + ending
    assert "not JSON" in server.call("POST", "/embed", content=content, status=422)["detail"]


def test_pieces_of_an_answer_join_up_and_are_small():
    numbers = np.random.default_rng(0).random((3, 50_000))
    answer = {
        "wide": numbers,
        "tall": numbers.reshape(-1, 2),
        "rows": [{"values": row} for row in numbers.reshape(-1, 50)],
        "packed": {"data": numbers.ravel().view("u1").data[:-1], "shape": (3, 50_000)},
        "empty": [[], {}, numbers[:0], msgspec.Raw(b"null"), {1: 2}],
    }
    parts = list(pieces(answer))
    assert b"".join(parts) == encode(answer)
    assert max(len(part) for part in parts if b"," in part) < 100_000
    assert max(map(len, parts)) < 300_000  # base64, which is written a hundred times as fast
