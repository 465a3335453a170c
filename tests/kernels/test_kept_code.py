"""Compiled code on disk, as later processes find it."""

import os
import subprocess
import sys

PROGRAM = """
from graphkin_kernels.compiled import compiled

@compiled
def total(first, second):
    return first + second

print(total(2, 3), total(2.5, 3.0), sum(total.stats.cache_misses.values()))
"""


def run(tmp_path, program=PROGRAM, folder="kernels"):
    """The two sums, and how many were compiled."""
    (tmp_path / "program.py").write_text(program)
    environment = os.environ | {"GRAPHKIN_KERNEL_DIR": str(tmp_path / folder)}
    command = [sys.executable, tmp_path / "program.py"]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_code_is_used_again_until_it_is_torn_or_its_source_changes(tmp_path):
    assert run(tmp_path) == ["5", "5.5", "2"]
    torn, _ = tmp_path.glob("kernels/*/*")
    torn.write_bytes(torn.read_bytes()[:-100])
    assert run(tmp_path) == ["5", "5.5", "1"]
    assert run(tmp_path) == ["5", "5.5", "0"]
    assert run(tmp_path, PROGRAM.replace("+", "*")) == ["6", "7.5", "2"]


def test_a_folder_that_cannot_be_written_keeps_nothing_anywhere(tmp_path):
    assert run(tmp_path, folder="program.py/kernels") == ["5", "5.5", "2"]
    assert [path.name for path in tmp_path.iterdir()] == ["program.py"]
