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


def test_damaged_text_is_read_as_by_the_reader_or_left_to_it():
    rng, taken = random.Random(1), 0
    pieces = [*(bytes([byte]) for byte in b'[]{}",:\\ 0\0\n'), b"", b"null", b',"edges":[]']
    for _ in range(3000):
        texts = [json.dumps(random_graph(rng), **rng.choice(SPELLINGS)).encode() for _ in "12"]
        at, which = rng.randrange(len(min(texts, key=len)) + 1), rng.randrange(2)
        texts[which] = (
            texts[which][:at] + rng.choice(pieces) + texts[which][at + rng.randrange(3) :]
        )
        if quick := read_if_compact(texts):
            batch, stored = slowly(texts)
            assert (quick.batch.digests(), quick.encoded()) == (batch.digests(), stored)
            taken += 1
    assert taken > 100


@pytest.mark.parametrize(
    "texts",
    [
        [b'{"edges":[[0,1]', b"[1,2]]}", b'{"edges":[[0,1]]},{"edges":[[0,1]]}'],
        [b'{"id":1', b'"edges":[[0,1]]},{"edges":[[0,1]]}'],
        [b'{"edges":[[0,1]]}', b"7", b'{"edges":[[0,1]]}'],
        [b'{"edges":[[0,1]],"node_labels":[1,2],"node_l\\u0061bels":null}'],
        [b'{"edges":[[0,1]],"node_labels":[1,2],"node_labels":null}'],
        [b'{"edges"[]}'] * 1000,
    ],
)
def test_texts_that_only_look_like_graphs_are_left_to_the_reader(texts):
    assert read_if_compact(texts) is None


def test_many_graphs_are_decoded_in_runs():
    graphs = [{"edges": [[0, 1]], "id": n, "metadata": {"text": "x" * 99}} for n in range(2000)]
    text = json.dumps(graphs, indent=1).encode()
    assert list(map(json.loads, read_if_compact(msgspec.Raw(text)).encoded())) == graphs
    for damaged in (text + b"]", text[:-1] + b",]", text[:-1] + b",7]", b"[7," + text[1:]):
        assert read_if_compact(msgspec.Raw(damaged)) is None
