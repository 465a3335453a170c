"""The docs, executed: every `sh` and `python` block runs, in its page's order.

Blocks marked `console` start servers, install or download, and have tests of their own.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.graphs import dataset
from tests.servers import Graphkin

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
NEW_METHOD = "docs/new-method.md"
FIRST_PAGES = ("README.md", "docs/tutorial.md")
# So that an error answer fails the page.
STRICT_SHELL = 'set -euo pipefail; curl() { command curl -sS --fail-with-body "$@"; }\n'


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S))


@pytest.fixture(scope="module")
def docs_server(tmp_path_factory):
    with Graphkin(tmp_path_factory.mktemp("docs")) as running:
        yield running


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[] if page in FIRST_PAGES else pytest.mark.slow)
        for page in PAGES
        if page != NEW_METHOD and blocks(page, "(?:sh|python)")
    ],
)
def test_the_code_on_a_page_runs(page, docs_server, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    if "ENZYMES.zip" in blocks(page, "sh"):
        shutil.copy(dataset("ENZYMES.zip"), tmp_path)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = docs_server.environment | {"PATH": path, "GRAPHKIN_URL": docs_server.url}
    for program, language, prelude in (("bash", "sh", STRICT_SHELL), ("python", "python", "")):
        code = blocks(page, language).replace("localhost:8000", f"localhost:{docs_server.port}")
        done = subprocess.run(
            [program, "-c", prelude + code], cwd=tmp_path, env=environment, capture_output=True
        )
        assert done.returncode == 0, (done.stdout[-1000:] + done.stderr).decode()


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^)]+)", re.sub("`.*?`", "", prose(ROOT / page))):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_a_new_method_is_one_module_and_one_line(tmp_path):
    (tmp_path / "degree_histogram.py").write_text(blocks(NEW_METHOD, "python"))
    line = re.search(r"Its line in `_CLASSES` is `(.*?)`", PAGES[NEW_METHOD])[1]
    program = f"""
import pathlib, sys, pytest, graphkin_kernels
from graphkin_kernels.methods import registry

graphkin_kernels.methods.__path__.append({str(tmp_path)!r})
registry._CLASSES.update({{{line}}})
graphkin_kernels.METHOD_NAMES = registry.METHOD_NAMES = tuple(registry._CLASSES)

from graphkin_service.cli.in_process import local_client
from tests.graphs import PATH_ABA, TRIANGLE_ABA

with local_client(pathlib.Path({str(tmp_path)!r})) as client:
    client.upsert("shapes", [PATH_ABA, TRIANGLE_ABA])
    (found,) = client.search("shapes", [PATH_ABA], method="degree_histogram")
    assert [round(hit.similarity, 9) for hit in found] == [1, 0.2]
sys.exit(pytest.main(["-q", "tests/kernels/test_contract.py", "-k", "degree_histogram"]))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
