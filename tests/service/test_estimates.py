"""Answers say when their scores are estimates, and folded vectors keep the method's scores."""

import numpy as np
import pytest

from tests.graphs import SIX_CYCLE, two_classes

BODIES = {
    "/similarity": {"a": SIX_CYCLE, "b": SIX_CYCLE},
    "/similarity/matrix": {"graphs": [SIX_CYCLE]},
    "/embed": {"graphs": [SIX_CYCLE]},
}


@pytest.mark.parametrize("path", BODIES)
def test_sampled_scores_are_marked(server, path):
    exact = server.post(path, method="graphlet", **BODIES[path])
    assert (exact["exact"], exact["warnings"]) == (True, [])
    sampled = server.post(path, method={"name": "graphlet", "samples": 10}, **BODIES[path])
    assert sampled["exact"] is False
    assert ["are estimates" in warning for warning in sampled["warnings"]] == [True]


def test_folded_vectors_keep_the_default_score(server):
    graphs = two_classes(0, 10)
    vectors = np.array(server.post("/embed", graphs=graphs, dimensions=8192)["embeddings"])
    scores = server.post("/similarity/matrix", graphs=graphs)["matrix"]
    assert np.abs(vectors @ vectors.T - scores).max() < 0.05
