"""What the SDK adds to bare httpx, and how fast the command line starts."""

import base64
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import numpy as np

from benchmarks.harness import duration, print_header, print_row, timed, tu_graphs
from graphkin import Client
from tests.servers import Graphkin

CALLS = 300


def compare(work, bare, sdk, calls=1):
    theirs, ours = (timed(side, repeats=15) for side in (bare, sdk))
    np.testing.assert_array_equal(ours.result, theirs.result)
    ratio = ours.seconds / theirs.seconds
    times = (duration(timing.seconds / calls) for timing in (theirs, ours))
    print_row(work, *times, f"{ratio:.2f}x")


def main(http, client):
    graphs = tu_graphs("NCI1")
    pairs = list(zip(graphs[:CALLS], graphs[CALLS:], strict=False))

    def bare_pairs():
        answers = (http.post("/similarity", json={"a": a, "b": b}).json() for a, b in pairs)
        return [answer["similarity"] for answer in answers]

    def bare_embed():
        answer = http.post("/embed", json={"graphs": graphs, "encoding": "base64"}).json()
        return np.frombuffer(
            b"".join(base64.b64decode(row["values"]["data"]) for row in answer["embeddings"])
        )

    print_header("Work", "Bare httpx", "SDK", "Ratio")
    compare(
        "/similarity of one pair", bare_pairs, lambda: [client.similarity(*p) for p in pairs], CALLS
    )
    compare("/embed of 4,110 graphs", bare_embed, lambda: client.embed(graphs).data)

    command = [Path(sys.executable).parent / "graphkin", "--help"]
    started = timed(lambda: subprocess.run(command, capture_output=True, check=True))
    print(f"\n`graphkin --help` takes {duration(started.seconds)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Graphkin(folder) as server:
        main(httpx.Client(base_url=server.url, timeout=60), Client(server.url))
