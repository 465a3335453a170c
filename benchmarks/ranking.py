"""The sweep's cells, ranked by how far each is from its peer or from what its work needs."""

from collections import Counter, defaultdict

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from benchmarks.harness import PICTURES, duration, print_header, print_row
from benchmarks.workloads import WORKLOADS
from graphkin_kernels import METHOD_NAMES

SHOWN = 6
_FIXED_SECONDS, _FIXED_BYTES = 0.5e-3, 1e5  # what even an empty call takes, which no estimate has


def _growth(cell, key, fixed=0.0):
    """Over that of the work's size: ten times the graphs make a hundred times the pairs."""
    size = 100 if cell["operation"] == "matrix" and cell["workload"] != "large" else 10
    return cell[key] / (cell["smaller"][key] + fixed) / size


GAPS = {
    "Library time / GraKeL's": lambda c: c["library"] / c["grakel"],
    "Library time / (its own estimate + 0.5 ms)": (
        lambda c: c["library"] / (c["estimate"] + _FIXED_SECONDS)
    ),
    "HTTP / (library + an empty request + json.loads of body and answer)": (
        lambda c: c["http"] / (c["library"] + c["round_trip"] + c["json"])
    ),
    "SDK / (HTTP + the same json.loads)": lambda c: c["sdk"] / (c["http"] + c["json"]),
    "Command / (SDK + the same json.loads + json.dumps of what it prints)": (
        lambda c: c["command"] / (c["sdk"] + c["json"] + c["printing"])
    ),
    "Growth of library time / growth of the work": lambda c: _growth(c, "library"),
    "Growth of HTTP time / growth of the work": lambda c: _growth(c, "http"),
    "Growth of library memory / growth of the work": (
        lambda c: _growth(c, "library_bytes", _FIXED_BYTES)
    ),
}


def _name(cell):
    return f"{cell['method']}, {cell['operation']}, {cell['workload']} x{cell['scale']}"


def _complete(cells):
    """With NaN for what was not measured, and each large cell knowing its small one."""
    filled = [defaultdict(lambda: np.nan, cell) for cell in cells]
    small = {_name(cell): cell for cell in filled}
    for cell in filled:
        known = small.get(_name(cell | {"scale": 1})) if cell["scale"] > 1 else None
        cell["smaller"] = known or defaultdict(lambda: np.nan)
    return filled


def rank(cells):
    refusals = Counter(cell["refused"] for cell in cells if "refused" in cell)
    print(f"\n{len(cells)} cells; refused: {dict(refusals)}")
    cells, worst = _complete(cells), {}
    print_header("Ratio", "Cells", "Median", "95th percentile", "Worst", "Which")
    for title, gap in GAPS.items():
        measured = (pair for cell in cells if not np.isnan((pair := (gap(cell), cell))[0]))
        worst[title] = ranked = sorted(measured, key=lambda pair: -pair[0])
        if ranked:
            figures = np.percentile([ratio for ratio, _ in ranked], [50, 95, 100])
            print_row(title, len(ranked), *(f"{x:.2g}" for x in figures), _name(ranked[0][1]))
    for title, ranked in worst.items():
        print_header(
            title, "Cell", "Library", "HTTP", "SDK", "Command", "Library's peak", "Server's rise"
        )
        for ratio, cell in ranked[:SHOWN]:
            times = (duration(cell[key]) for key in ("library", "http", "sdk", "command"))
            sizes = (f"{cell[key] / 1e6:.3g} MB" for key in ("library_bytes", "http_bytes"))
            print_row(f"{ratio:.2g}", _name(cell), *times, *sizes)


def plot(cells):
    figure = Figure(figsize=(11, 8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = ("A pair through HTTP", "Embedding the larger input in the library")
    shown = (("pair", 1, "http"), ("embed", 10, "library"))
    by_name = {_name(cell): cell for cell in cells}
    for axes, title, (operation, scale, key) in zip(panels, titles, shown, strict=True):
        names = [[f"{m}, {operation}, {w} x{scale}" for w in WORKLOADS] for m in METHOD_NAMES]
        times = [[1e3 * by_name.get(name, {}).get(key, np.nan) for name in row] for row in names]
        axes.imshow(times, cmap="YlOrRd", norm=LogNorm(0.3, 3000), aspect="auto")
        for (row, column), time in np.ndenumerate(times):
            missing = "refused" if names[row][column] in by_name else ""
            text = missing if np.isnan(time) else f"{float(f'{time:.2g}'):g}"
            axes.text(column, row, text, ha="center", va="center", fontsize=8)
        axes.set_xticks(range(len(WORKLOADS)), WORKLOADS, fontsize=8, rotation=30, ha="right")
        axes.set_yticks(range(len(METHOD_NAMES)), METHOD_NAMES, fontsize=9)
        axes.set_title(f"{title}, in ms", fontsize=10)
    figure.savefig(PICTURES / "sweep.png", dpi=90)
