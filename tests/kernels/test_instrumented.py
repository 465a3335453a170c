"""The contract and the estimates, on kernels that check bounds and count their loops' iterations.

In a process of its own, as numba reads its settings once. Unoptimised code compiles faster.
"""

import os
import subprocess
import sys

SETTINGS = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "GRAPHKIN_THREADS": "1"}
PROGRAM = "import tests.kernels.loop_counts, pytest; raise SystemExit(pytest.main())"


def test_the_contract_and_the_estimates_hold(pytestconfig):
    run = subprocess.run(
        [
            *(sys.executable, "-c", PROGRAM, "-q", "--tb=short", "-p", "no:cacheprovider"),
            *("tests/kernels/test_contract.py", "tests/kernels/counted_work.py"),
            *("-k", "not another_process"),  # which would compile everything once more
        ],
        env=os.environ | SETTINGS,
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
