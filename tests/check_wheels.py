"""The pins install without a compiler on every platform that the README names.

Resolving takes minutes, so `make check-wheels` and `make pins` run this, and `make test` does not.
"""

import os
import subprocess

import pytest

from tests.test_packaging import ROOT, UV

PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]
PLATFORMS = {
    "x86_64-manylinux_2_28": PYTHONS,
    "aarch64-manylinux_2_28": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    "x86_64-pc-windows-msvc": PYTHONS[:-1],  # for want of faiss
    "x86_64-apple-darwin": PYTHONS[:-2],  # for want of numba
}


@pytest.mark.parametrize(
    ("platform", "python"), [(name, python) for name in PLATFORMS for python in PLATFORMS[name]]
)
def test_every_pin_has_a_wheel(platform, python):
    command = [UV, "pip", "compile", "-q", "--no-header", "--no-annotate", "--only-binary", ":all:"]
    command += ["--python-platform", platform, "--python-version", python, "--all-extras"]
    command += ["-c", "requirements.txt", "pyproject.toml"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    needed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True).split()
    pins = (ROOT / "requirements.txt").read_text().split()
    assert needed
    assert set(needed) <= set(pins)
