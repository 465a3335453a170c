"""Whole requests against a plain FastAPI app: one worker each, on loopback, with wrk for rates."""

import base64
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    duration,
    print_header,
    print_row,
    timed,
    tu_graphs,
)
from benchmarks.wrk import latency, rate
from tests.servers import Graphkin, Redis

JSON = {"content-type": "application/json"}


class PlainApp(Graphkin):
    def command(self):
        where = ["--app-dir", str(Path(__file__).parents[1]), "--port", str(self.port)]
        return [sys.executable, "-m", "uvicorn", "plain_app:app", "--no-access-log", *where]


def request_time(server, path, body):
    content = json.dumps(body).encode()
    timing = timed(lambda: server.http.post(path, content=content, headers=JSON, timeout=900))
    timing.result = timing.result.raise_for_status().json()
    return timing


def ratio_row(work, against, theirs, ours, ratio):
    print_row(work, against, theirs, ours, f"{ratio:.2f}")


def rates(plain, ours, with_redis, graphs):
    pairs = [{"a": a, "b": b, "method": "wl"} for a, b in itertools.pairwise(graphs)]
    for pair in pairs[:20]:
        scores = [
            each.post("/similarity", **pair)["similarity"] for each in (plain, ours, with_redis)
        ]
        np.testing.assert_allclose(scores, scores[0])
    peer, ceiling = rate(plain, "/similarity", pairs), rate(plain, "/ceiling", pairs)
    alone, cached = rate(ours, "/similarity", pairs), rate(with_redis, "/similarity", pairs)
    print_header("Work", "Against", "Theirs", "Ours", "Ratio")
    for work, against, theirs, found in (
        ("/similarity of molecule pairs", "the plain app", peer, alone),
        ("the same", "a route that only validates", ceiling, alone),
        ("the same with the Redis cache", "the plain app", peer, cached),
    ):
        per_second = (f"{value:,.0f}/s" for value in (theirs, found))
        ratio_row(work, against, *per_second, found / theirs)


def classify_against_similarity(ours, graphs):
    pairs = [{"a": a, "b": b, "method": "wl_oa"} for a, b in itertools.pairwise(graphs)]
    similarity = 1 / rate(ours, "/similarity", pairs)
    for predictor in ("svm", "random_forest"):
        ours.fit(predictor, graphs=graphs, method="wl_oa", predictor=predictor)
        bodies = [{"model": predictor, "graphs": [graph]} for graph in graphs]
        ours.post("/classify", **bodies[0])
        classify = 1 / rate(ours, "/classify", bodies)
        work, ratio = f"/classify of one molecule, {predictor} on all NCI1", classify / similarity
        times = map(duration, (similarity, classify))
        ratio_row(work, "our /similarity", *times, ratio)


def cold_embed(ours, graphs):
    runs = []
    for shift in range(1, 8):  # other labels each time, so that nothing is in the cache
        fresh = [g | {"node_labels": [x + 40 * shift for x in g["node_labels"]]} for g in graphs]
        content = json.dumps({"graphs": fresh, "method": "wl"}).encode()
        timing = timed(lambda body=content: ours.http.post("/embed", content=body), repeats=1)
        assert len(timing.result.json()["embeddings"]) == len(graphs)
        runs.append(timing.first_call)
    # In a process of its own: this one's many objects would slow its garbage collections.
    program = "import json,sys,timeit; b=sys.stdin.read(); print(min(timeit.repeat("
    program += "lambda: json.loads(b), 'import gc; gc.enable()', number=1, repeat=7)))"
    parsing = float(subprocess.check_output([sys.executable, "-c", program], input=content))
    ratio, times = min(runs) / parsing, map(duration, (parsing, min(runs)))
    ratio_row("/embed of all NCI1, cold cache", "json.loads", *times, ratio)


def speedup_row(work, theirs, ours):
    times, ratio = map(duration, (theirs, ours)), theirs / ours
    ratio_row(work, "the plain app", *times, ratio)


def matrix(plain, ours, graphs):
    path, body = "/similarity/matrix", {"graphs": graphs, "method": "wl", "encoding": "base64"}
    answers = [server.post(path, **body)["matrix"]["data"] for server in (plain, ours)]
    np.testing.assert_allclose(*(np.frombuffer(base64.b64decode(data)) for data in answers))
    times = (latency(server, path, [body]) for server in (plain, ours))
    speedup_row(f"{path} of {len(graphs):,} graphs, base64", *times)


def classify(plain, ours, graphs):
    shuffled = [graphs[at] for at in np.random.default_rng(0).permutation(len(graphs))]
    training, unseen = shuffled[:-1000], shuffled[-1000:]
    gram = ours.post("/similarity/matrix", graphs=training, method="wl_oa", encoding="base64")
    plain.post("/fit", graphs=training, gram=gram["matrix"]["data"])
    ours.fit("svm", graphs=training, method="wl_oa", predictor="svm", tuning={"C": [1]})
    trained = f"wl_oa trained on the other {len(training):,} of NCI1"
    bodies = [{"model": "svm", "graphs": [graph]} for graph in unseen]
    times = (latency(server, "/classify", bodies) for server in (plain, ours))
    speedup_row(f"/classify of 1 of 1,000 graphs, {trained}", *times)
    body = {"model": "svm", "graphs": unseen}
    timings = [request_time(server, "/classify", body) for server in (plain, ours)]
    labels = [[each["label"] for each in timing.result["predictions"]] for timing in timings]
    # Our labels follow calibrated probabilities, which moves the threshold a little.
    assert np.mean(np.equal(*labels)) > 0.9
    speedup_row("/classify of all 1,000", *(timing.seconds for timing in timings))


if __name__ == "__main__":
    nci1 = [{k: g[k] for k in ("edges", "node_labels", "target")} for g in tu_graphs("NCI1")]
    with (
        tempfile.TemporaryDirectory() as folder,
        Redis(f"{folder}/redis") as redis,
        PlainApp(f"{folder}/plain") as plain,
        Graphkin(f"{folder}/ours") as ours,
        Graphkin(f"{folder}/cached", cache_url=redis.url) as with_redis,
    ):
        rates(plain, ours, with_redis, nci1)
        classify_against_similarity(ours, nci1)
        cold_embed(ours, nci1)
        matrix(plain, ours, nci1[:1000])
        classify(plain, ours, nci1)
