"""Methods that other installed packages register."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.servers import Graphkin

GUIDE = (Path(__file__).parents[2] / "docs/new-method.md").read_text()
SHARED_IDS = """
from typing import Literal

import numpy as np

from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.explain.findings import Findings, Part
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime import warn
from graphkin_kernels.search.pairwise import Scanner


class SharedIds(CountMethod):
    name: Literal["shared_ids"] = "shared_ids"
    reads, reads_node_ids, handling = (), True, Handling("ignored", "ignored", "ignored")
    explainer = property(lambda self: "shared_ids:explain")
    comparator = property(lambda self: Counting("dot"))

    def _cost(self, batch):
        return Cost(1e7 * batch.node_counts)  # enough to be cached

    def _represent(self, batch):
        return SparseMaps.tally(batch.node_offsets, batch.node_id_hashes())


class Counting(Overlap):
    searcher = "shared_ids:Announcing"

    def score_pair(self, left, right, *, normalize):
        shared = self.matrix(left, right, normalize=False).item()
        return super().score_pair(left, right, normalize=normalize) | {"shared": shared}


class Announcing(Scanner):
    def find(self, *arguments):
        warn("searched by the plug-in")
        return super().find(*arguments)


def explain(method, batch, rows, wording):
    ids = np.split(batch.node_id_hashes(), batch.node_counts[:1])
    _, a, b = np.intersect1d(*ids, return_indices=True)
    return Findings(
        "assignment", True, a, b, {"similarity": np.ones(len(a))}, np.ones(1),
        lambda number: Part(0, a, b, "shared ids"),
        extra_keys=lambda names: {"kept": names(0, a)},
    )
"""
FAULTS = {
    "unloadable": "No module named 'missing_dependency'.*uninstall the package faulty",
    "not_a_method": "json:loads is not a subclass of Method",
    "misnamed": "'misnamed' as the default of `name`",
    "gap": "graphkin and faulty each have a method called 'gap'; uninstall faulty",
}


def from_guide(language):
    return re.search(rf"^```{language}\n(.*?)^```", GUIDE, re.M | re.S)[1]


def install(site, package, source, methods):
    """The files that an installer leaves."""
    (site / f"{package}.py").write_text(source)
    (about := site / f"{package}-1.0.dist-info").mkdir()
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in methods.items()]
    (about / "entry_points.txt").write_text("\n".join(["[graphkin.methods]", *lines]))


@pytest.fixture(scope="module")
def python_path(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    methods = tomllib.loads(from_guide("toml"))["project"]["entry-points"]["graphkin.methods"]
    install(site, "degree_histogram", from_guide("python"), methods)
    install(site, "shared_ids", SHARED_IDS, {"shared_ids": "shared_ids:SharedIds"})
    targets = "faulty:Method", "json:loads", "shared_ids:SharedIds", "shared_ids:SharedIds"
    install(site, "faulty", "import missing_dependency", dict(zip(FAULTS, targets, strict=True)))
    return {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}


@pytest.fixture(scope="module")
def served(python_path, tmp_path_factory):
    server = Graphkin(tmp_path_factory.mktemp("plugins"))
    server.environment |= python_path
    with server:
        yield server


def named(ids):
    return {"edges": [], "node_ids": list(ids), "id": ids}


def test_the_guides_method_works_in_the_library(python_path):
    program = f"""
from graphkin_kernels import GraphBatch, make_method
batch = GraphBatch.from_graphs({[PATH_ABA, TRIANGLE_ABA]!r})
print(make_method("degree_histogram").gram(batch)[0, 1])
"""
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | python_path)
    assert float(printed) == pytest.approx(0.2)


def test_the_guides_method_works_over_http(served):
    answer = served.post("/similarity", a=PATH_ABA, b=TRIANGLE_ABA, method="degree_histogram")
    assert answer["similarity"] == pytest.approx(0.2)
    listed = {method["name"] for method in served.call("GET", "/methods")["methods"]}
    assert "degree_histogram" in listed
    assert listed.isdisjoint(FAULTS)


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_plug_in_is_named_and_refused(served, name):
    answer = served.post("/similarity", a=PATH_ABA, b=PATH_ABA, method=name, status=422)
    assert re.search(FAULTS[name], answer["detail"])
    assert re.search(FAULTS[name], served.log.read_text())


def test_node_ids_are_read_and_are_part_of_cache_keys(served):
    for ids, shared in (("ab", 2), ("bc", 1), ("cd", 0)):
        answer = served.post("/similarity", a=named("ab"), b=named(ids), method="shared_ids")
        assert (answer["shared"], answer["similarity"]) == (shared, shared / 2)


def test_a_plug_in_explains_its_own_scores(served):
    answer = served.post("/explain", a=named("ab"), b=named("bc"), method="shared_ids")
    assert answer["matching"]["pairs"] == [{"a": "b", "b": "b", "similarity": 1}]
    assert (answer["kept"], answer["shared"]) == (["b"], 1)


def test_a_plug_in_brings_its_own_searcher(served):
    served.upsert("named", [named("ab"), named("bc")])
    answer = served.post("/search", collection="named", graphs=[named("cd")], method="shared_ids")
    assert [(hit["id"], hit["similarity"]) for hit in answer["results"][0]] == [
        ("bc", 0.5),
        ("ab", 0),
    ]
    assert "searched by the plug-in" in answer["warnings"]
