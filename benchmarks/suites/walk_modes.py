"""Where walk's explicit form gives way to its implicit one, and whether `auto` follows."""

import gc

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from benchmarks.harness import PICTURES, duration, print_header, print_row, timed
from graphkin_kernels import GraphBatch, make_method

GRAPHS, NODES, MEAN_DEGREE = 64, 20, 3
ALPHABETS = (1, 2, 3, 5, 8, 16, 32)
LENGTHS = (1, 2, 3, 4, 5, 6)
MODES = ("explicit", "implicit", "auto")


def random_batch(labels):
    rng = np.random.default_rng(0)
    return GraphBatch.from_graphs(
        {
            "num_nodes": NODES,
            "edges": np.argwhere(
                np.triu(rng.random((NODES, NODES)) < MEAN_DEGREE / (NODES - 1), 1)
            ).tolist(),
            "node_labels": rng.integers(labels, size=NODES).tolist(),
        }
        for _ in range(GRAPHS)
    )


def measure(batch, length):
    """The seconds in each mode, and the form that `auto` chose."""
    methods = [make_method("walk", iterations=length, mode=mode) for mode in MODES]
    timings = [timed(lambda m=m: m.gram(batch), repeats=9, patience=0.06) for m in methods]
    for timing in timings[1:]:
        np.testing.assert_allclose(timing.result, timings[0].result)
    return [timing.seconds for timing in timings], methods[-1].plan(batch).has_embedding


def plot(seconds, chose_explicit):
    figure = Figure(figsize=(6.4, 4.4), layout="constrained")
    axes = figure.subplots()
    ratios = seconds[..., 0] / seconds[..., 1]
    image = axes.imshow(
        ratios, cmap="RdBu_r", norm=LogNorm(0.01, 100), origin="lower", aspect="auto"
    )
    for (row, column), explicit in np.ndenumerate(chose_explicit):
        colour = "white" if abs(np.log10(ratios[row, column])) > 1.1 else "black"
        axes.text(column, row, "E" if explicit else "I", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(LENGTHS)), LENGTHS)
    axes.set_yticks(range(len(ALPHABETS)), ALPHABETS)
    axes.set(xlabel="Walk length", ylabel="Distinct labels")
    axes.set_title(
        f"Gram matrix of {GRAPHS} random graphs: {NODES} nodes, mean degree {MEAN_DEGREE}\n"
        "auto chose the explicit (E) or the implicit (I) form",
        fontsize=10,
    )
    figure.colorbar(image, label="Explicit time / implicit time")
    figure.savefig(PICTURES / "walk-modes.png", dpi=110)


def main():
    measure(random_batch(2), 2)
    gc.freeze()  # or the collection before each of the many short runs would take longer than it
    cells = [[measure(batch, n) for n in LENGTHS] for batch in map(random_batch, ALPHABETS)]
    seconds, chose_explicit = (
        np.array([[c[part] for c in row] for row in cells]) for part in (0, 1)
    )
    plot(seconds, chose_explicit)
    best = seconds[..., :2].min(axis=2)
    excess = seconds[..., 2] / best
    print("\nThe better form (E or I), its time, and auto's time over that.")
    print_header("Labels", *(f"Length {length}" for length in LENGTHS))
    for row, labels in enumerate(ALPHABETS):
        forms = ["EI"[form] for form in seconds[row, :, :2].argmin(axis=1)]
        columns = zip(forms, best[row], excess[row], strict=True)
        print_row(
            labels, *(f"{form} {duration(time)}, {ratio:.2f}x" for form, time, ratio in columns)
        )
    print(f"\nauto's worst cell takes {excess.max():.2f}x the better form.")


if __name__ == "__main__":
    main()
