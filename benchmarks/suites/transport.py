"""The exact transport solver, wegl and continuous wwl against POT."""

from dataclasses import replace

import numpy as np
import ot
from scipy import sparse
from scipy.spatial.distance import cdist

from benchmarks.harness import speedup_header, speedup_row, timed, tu_graphs
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.algorithms.network_simplex import solve
from graphkin_kernels.compare.transport import plan_workspace
from graphkin_kernels.learn import Fit, fit_model
from graphkin_kernels.runtime.budget import UNMETERED
from graphkin_kernels.runtime.threads import THREADS

PIVOTS = 10**8  # POT's default gives up on the largest graphs
BRIEFLY = {"repeats": 3, "patience": 1.0}


def sample(name, count=None):
    """A batch and its description: the whole data set, or a seeded part of it."""
    graphs = tu_graphs(name)
    if count is None:
        return GraphBatch.from_graphs(graphs), name
    chosen = np.random.default_rng(0).choice(len(graphs), count, replace=False)
    return GraphBatch.from_graphs([graphs[at] for at in chosen]), f"{count} random graphs of {name}"


def uniform(count):
    return np.full(count, 1 / count)


def each_set(points):
    return np.split(points.values, points.offsets[1:-1])


def paper_wegl(batch):
    """With as many reference points as an average graph has, however many that is."""
    return make_method("wegl", max_references=10_000).fit(batch)


def solver(name, count):
    """The problems that wegl poses, on ready costs; both sides get the longer side as rows."""
    batch, _ = sample(name, count)
    method = paper_wegl(batch)
    references = method.state["references"]
    pairs = [sorted((own, references), key=len) for own in each_set(method.points(batch))]
    problems = [cdist(longer, shorter, "sqeuclidean") for shorter, longer in pairs]
    shares = [tuple(map(uniform, costs.shape)) for costs in problems]
    masses = [[np.ones(size, np.int64) for size in costs.shape] for costs in problems]
    workspace = plan_workspace(*np.max([costs.shape for costs in problems], axis=0))

    ours = timed(
        lambda: [solve(UNMETERED, c, *m, workspace) for c, m in zip(problems, masses, strict=True)]
    )
    theirs = timed(
        lambda: [ot.emd(*s, c, numItermax=PIVOTS) for c, s in zip(problems, shares, strict=True)],
        **BRIEFLY,
    )
    expected = [np.vdot(plan, costs) for plan, costs in zip(theirs.result, problems, strict=True)]
    np.testing.assert_allclose([plan.cost for plan in ours.result], expected, rtol=1e-9)
    work = f"solver, one thread, {count} problems from {name} ({len(references)} references)"
    speedup_row(work, "ot.emd", theirs, ours)


def scipy_points(method, batch):
    """wegl's points for undirected graphs without edge data, the whole batch in each product."""
    counts = batch.node_counts
    offsets = batch.node_offsets + np.arange(len(batch) + 1)  # with a virtual node after each graph
    size, virtual = offsets[-1], offsets[1:] - 1
    edges = batch.edges + offsets[:-1].repeat(batch.edge_counts)[:, None]
    spokes = np.column_stack((np.delete(np.arange(size), virtual), virtual.repeat(counts)))
    ends = np.vstack((edges, spokes))
    weights = np.append(np.ones(len(edges)), 1 / counts.repeat(counts))
    half = sparse.csr_array((weights, ends.T), shape=(size, size))
    adjacency = half + half.T + sparse.diags_array(1 - half.diagonal())
    scales = sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
    diffusion = scales @ adjacency @ scales

    # The peer takes the one-hot inputs from us, and diffuses only the columns that PCA keeps.
    tables = method.state["projection"]
    inputs = sparse.csr_array(method._inputs(batch)[::-1], shape=(size, tables.shape[1]))
    points = inputs @ tables[-1]
    for table in tables[-2::-1]:
        points = diffusion @ points + inputs @ table
    return np.split(points - method.state["offset"], offsets[1:-1])


def scipy_wegl(method, batch):
    references = method.state["references"]
    count, vectors = len(references), []
    for points in scipy_points(method, batch):
        costs = cdist(references, points, "sqeuclidean")
        plan = ot.emd(uniform(count), uniform(len(points)), costs, numItermax=PIVOTS)
        vectors.append((count * plan @ points - references).ravel() / np.sqrt(count))
    return np.array(vectors)


def wegl(name, count):
    batch, description = sample(name, count)
    method = paper_wegl(batch)
    # A fresh copy each time, so that listing the neighbours is timed too.
    ours = timed(lambda: method.embed(batch.take(np.arange(len(batch)))).values)
    theirs = timed(lambda: scipy_wegl(method, batch), **BRIEFLY)
    # Optimal plans can tie, but they all give the same product with the reference points.
    references = method.state["references"].ravel()
    np.testing.assert_allclose(ours.result @ references, theirs.result @ references, atol=1e-9)
    equal = np.isclose(ours.result, theirs.result, atol=1e-7).all(axis=1).mean()
    assert equal > 0.9, f"only {equal:.0%} of the vectors are equal"
    work = f"wegl embedding, {THREADS} threads, {description}"
    speedup_row(work, "SciPy, ot.emd per graph", theirs, ours)


def wwl(name, count):
    batch, description = sample(name, count)
    method = make_method("wwl", scheme="continuous").fit(batch)
    sets = each_set(method.represent(batch))
    masses = [uniform(len(points)) for points in sets]

    def pot_gram():
        distances = np.zeros((len(sets), len(sets)))
        for a, b in zip(*np.triu_indices(len(sets), 1), strict=True):
            distances[a, b] = ot.emd2(masses[a], masses[b], cdist(sets[a], sets[b]))
        return np.exp(-method.comparator.gamma * (distances + distances.T))

    ours, theirs = timed(lambda: method.gram(batch), **BRIEFLY), timed(pot_gram, **BRIEFLY)
    np.testing.assert_allclose(ours.result, theirs.result, rtol=1e-9)
    work = f"continuous wwl Gram, {THREADS} threads, {description}"
    speedup_row(work, "ot.emd2 per pair on ready node embeddings", theirs, ours)


def classify_one(name):
    """New graphs one at a time. The two methods' classes may differ."""
    graphs = tu_graphs(name)
    shuffled = [graphs[at] for at in np.random.default_rng(0).permutation(len(graphs))]
    training = GraphBatch.from_graphs(shuffled[:4000])
    unseen = [GraphBatch.from_graphs([graph]) for graph in shuffled[4000:4020]]

    def each_graph(method, predictor):
        folds = {} if predictor == "random_forest" else {"inner_folds": 2}
        model = fit_model(training, Fit(method=method, predictor=predictor, **folds))
        timing = timed(lambda: [model.classify(replace(batch)) for batch in unseen], **BRIEFLY)
        return replace(timing, seconds=timing.seconds / len(unseen))

    theirs = each_graph({"name": "wwl", "scheme": "continuous"}, predictor="svm")
    for predictor in ("random_forest", "linear", "svm"):
        work = f"classifying one graph, wegl and {predictor} on 4,000 of {name}"
        ours = each_graph("wegl", predictor=predictor)
        speedup_row(work, "our continuous wwl and svm", theirs, ours)


if __name__ == "__main__":
    speedup_header()
    solver("NCI1", 1000)
    solver("PROTEINS", 1000)
    solver("DD", 60)
    wegl("NCI1", None)
    wegl("PROTEINS", None)
    wegl("DD", None)
    wegl("REDDIT-BINARY", 500)
    wwl("ENZYMES", None)
    classify_one("NCI1")
