"""Run the named suites, or all but the long ones: `python -m benchmarks [SUITE ...]`."""

import pkgutil
import subprocess
import sys
from pathlib import Path

LONG = {
    "accuracy",
    "clusters",
    "dask_search",
    "edit_distance",
    "filters",
    "honest_scores",
    "load",
    "loading",
    "papers",
    "predictions",
    "quality",
    "routes",
    "scale",
    "search",
    "sweep",
    "targets",
    "threads",
}

suites = [suite.name for suite in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]
for name in sys.argv[1:] or [suite for suite in suites if suite not in LONG]:
    if name not in suites:
        sys.exit(f"No suite is called {name}: choose from {', '.join(suites)}.")
    print(f"\n## {name}", flush=True)
    # A process each, so that no suite inherits another's memory or threads.
    subprocess.run([sys.executable, "-m", f"benchmarks.suites.{name}"], check=True)
