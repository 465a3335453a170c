import os
import subprocess
import sys

import pytest

from graphkin_kernels import GraphBatch, InvalidGraph


@pytest.mark.slow
def test_the_decoder_stays_within_its_arrays(pytestconfig):
    """In a process of its own, as numba reads this setting once."""
    done = subprocess.run(
        [sys.executable, "-m", "tests.guards.decoder_properties"],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_node_numbers_may_be_written_with_a_point():
    batch = GraphBatch.from_graphs([{"edges": [[0.0, 2.0]], "num_nodes": 4.0}])
    assert (batch.edges.tolist(), batch.node_counts.tolist()) == ([[0, 2]], [4])
    with pytest.raises(InvalidGraph, match=r"edges\[0\]\[1\]"):
        GraphBatch.from_graphs([{"edges": [[0.0, 1.5]]}])
