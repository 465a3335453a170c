"""The quick reading of compact JSON, against `GraphReader`."""

import json
import random

import msgspec
import numpy as np
import pytest

from graphkin_kernels import InvalidGraph
from graphkin_kernels.graphs import GraphReader, read_documents, read_headers, read_if_compact

LABELS = ["C", "", 'a,"]\\', "[", "é", "long label " * 3, 1, 1.0, "1", 2.5, True, None, []]
LABELS += [["C", 1], ["C", 1.0], [None], ["],[", "x"], "12345678", "123456789", 10**20]
SPELLINGS = [{"separators": (",", ":"), "ensure_ascii": False}, {}, {"indent": 1}]


def random_graph(rng):
    nodes = rng.randint(1, 5)
    pairs = [[a, b] for a in range(nodes) for b in range(a + 1) if rng.random() < 0.4]
    labels = rng.sample(LABELS, rng.randint(1, 4))
    optional = {
        "id": rng.choice(["a", 7, 1.5]),
        "node_labels": rng.choices(labels, k=nodes),
        "edge_labels": rng.choices(labels, k=len(pairs)),
        "edge_weights": rng.choices([1, 2.5, None], k=len(pairs)),
        "node_attributes": [[rng.random(), 1] for _ in range(nodes)],
        "node_ids": list("abcde"[:nodes]),
        "directed": rng.random() < 0.5,
        "target": rng.choice(LABELS),
        "metadata": {"edges": [1, {"a": " , "}]},
        "stereo": {"isotopes": [[0, 13]]},
    }
    members = [item for item in optional.items() if rng.random() < 0.5]
    if not pairs or rng.random() < 0.5 or max(map(max, pairs)) < nodes - 1:
        members.append(("num_nodes", nodes))
    members.append(("edges", pairs))
    return dict(rng.sample(members, len(members)))


def slowly(texts):
    reader = GraphReader()
    reader.extend(list(map(msgspec.Raw, texts)), "graphs")
    batch = reader.batch()
    return batch, [msgspec.json.format(msgspec.json.encode(g), indent=-1) for g in reader.graphs]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_batch_and_the_stored_text_are_those_of_the_reader(spelling):
    rng = random.Random(0)
    for _ in range(60):
        graphs = [random_graph(rng) for _ in range(rng.randint(1, 6))]
        texts = [json.dumps(graph, **spelling).encode() for graph in graphs]
        batch, stored = slowly(texts)
        for given in (texts, msgspec.Raw(b"[%b]" % b" , ".join(texts))):
            quick = read_if_compact(given)
            for key, array in batch.arrays().items():
                np.testing.assert_array_equal(quick.batch.arrays()[key], array, key, strict=True)
            for key in ("ids", "targets", "node_ids", "stereo", "label_parts", "first_entries"):
                assert getattr(quick.batch, key) == getattr(batch, key)
            assert quick.encoded() == stored
        assert [each.metadata for each in read_headers(stored)] == [
            graph.get("metadata") for graph in graphs
        ]


@pytest.mark.parametrize(
    "members",
    [
        b'"node_labels":["C"]',
        b'"node_labels":[]',
        b'"node_labels":"CO"',
        b'"node_labels":["C",{"a":1,"b":2}]',
        b'"node_labels":["C",[["O"]]]',
        b'"node_labels":["C",1e999]',
        b'"node_labels":["C","\xff"]',
        b'"node_labels":["C","O"],"num_nodes":3',
        b'"edge_labels":[]',
        b'"edge_labels":[ ]',
        b'"edge_labels":["a","b"]',
        b'"num_nodes":1',
        b'"node_label":["C","O"]',
    ],
)
def test_faults_are_left_to_the_reader(members):
    texts = [b'{"edges":[[0,1]],"node_labels":["C","O"]}', b'{"edges":[[0,1]],%b}' % members]
    assert read_if_compact(texts) is None
    with pytest.raises(InvalidGraph, match=r"graphs\[1\]"):
        read_documents(texts)


def test_a_structure_hash_covers_all_but_the_id_target_and_metadata():
    plain = b'{"edges":[[0,1]],"node_labels":["C","O"]'
    same = [plain + b"}", plain + b',"id":1,"target":2,"metadata":{"a":1}}']
    others = [b',"directed":true}', b',"node_ids":["a","b"]}', b',"edge_labels":[1]}']
    texts = [*same, *(plain + other for other in others)]
    hashes = read_documents(texts).structure_hashes().tolist()
    assert (hashes[0], len(set(hashes))) == (hashes[1], 4)
    beside_another_form = read_documents([*texts, b'{"nodes":[{"id":0}],"links":[]}'])
    assert beside_another_form.structure_hashes().tolist()[:-1] == hashes
