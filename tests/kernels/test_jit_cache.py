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


HELPERS = """
import numpy as np
from graphkin_kernels.compiled import compiled

STEP = {step}
TABLE = np.array([0, {entry}])

@compiled
def shifted(number):
    return number + STEP + TABLE[1] + {term}
"""
IMPORTS = {
    "from package.helpers import shifted": "shifted",
    "from package import helpers": "helpers.shifted",
    "import package.helpers": "package.helpers.shifted",
    "from package import renamed": "renamed",
    "import importlib; found = importlib.import_module('package.helpers').shifted": "found",
}


def test_a_change_to_anything_that_is_called_is_seen_however_it_was_imported(tmp_path):
    program = "from graphkin_kernels.compiled import compiled\n"
    for number, (statement, name) in enumerate(IMPORTS.items()):
        program += f"{statement}\n@compiled\ndef call{number}(): return {name}(1)\n"
        program += f"print(call{number}(), sum(call{number}.stats.cache_misses.values()))\n"
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__init__.py").write_text("from .helpers import shifted as renamed")
    for step, entry, term, compiled in [
        (1, 0, 0, 1),
        (1, 0, 0, 0),
        (20, 0, 0, 1),
        (20, 300, 0, 1),
        (20, 300, 4000, 1),
    ]:
        source = HELPERS.format(step=step, entry=entry, term=term)
        (tmp_path / "package/helpers.py").write_text(source)
        assert run(tmp_path, program) == [str(1 + step + entry + term), str(compiled)] * 5


def test_code_unused_for_a_month_is_removed_and_nothing_else(tmp_path):
    run(tmp_path)
    folder = tmp_path / "kernels"
    (folder / "wl-0123456789abcdef").mkdir()
    (folder / "wl-0123456789abcdef/refine-0123456789abcdef.code").touch()
    (folder / "mine").mkdir()
    (folder / "mine/notes.code").touch()
    for path in folder.glob("*/*"):
        os.utime(path, (0, 0))
    program = PROGRAM.replace("total(2.5, 3.0), ", "")
    program += (
        "from graphkin_kernels.runtime.jit_cache import remove_unused_code; remove_unused_code()"
    )
    assert run(tmp_path, program) == ["5", "0"]
    assert sorted(path.name[:5] for path in folder.glob("*/*")) == ["notes", "total"]
    assert len(list(folder.iterdir())) == 2


def test_an_argument_whose_class_has_moved_is_compiled_again(tmp_path):
    program = """
from graphkin_kernels.compiled import compiled
from {} import Pair

@compiled
def first(pair):
    return pair.a

print(first(Pair(1, 2)))
"""
    for module in ("before", "after"):
        source = tmp_path / f"{module}.py"
        source.write_text("from collections import namedtuple; Pair = namedtuple('Pair', 'a b')")
        assert run(tmp_path, program.format(module)) == ["1"]
        source.unlink()
