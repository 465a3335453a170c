"""Clients that generators make from the published OpenAPI document."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from graphkin_service.api.schemas.common import ETHANOL, PROPANOL

ROOT = Path(__file__).parents[2]
DOCUMENT, COMPOUNDS = ROOT / "openapi/openapi.json", ROOT / "examples/compounds.json"
SCHEMAS = json.loads(DOCUMENT.read_bytes())["components"]["schemas"]
PYTHON = ROOT / ".tools/python-client/bin/python"
NODE_TOOLS = ROOT / ".tools/typescript-client/node_modules/.bin"
AMINE = {"edges": [[0, 1], [1, 2], [2, 3], [2, 4]], "node_labels": ["C", "C", "C", "C", "N"]}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_a_generated_python_client_makes_the_readmes_calls(server, name, tmp_path):
    assert PYTHON.exists(), "openapi-python-client is missing: `make test` installs it"
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    generate = [PYTHON, "-m", "openapi_python_client", "generate", "--path", DOCUMENT]
    generate += ["--meta", "none", "--output-path", "generated", "--config", "config.json"]
    done = run(*generate, cwd=tmp_path)
    left_out = re.findall(r"^WARNING.*\n\n(.*)|^Unable.*", done.stdout + done.stderr, re.M)
    assert left_out == ["Unsupported content type application/x-ndjson"]

    program = [PYTHON, Path(__file__).with_name("readme_calls.py"), server.url, name, COMPOUNDS]
    answers = json.loads(run(*program, env=os.environ | {"PYTHONPATH": str(tmp_path)}).stdout)
    query = {"collection": name, "id": "hexan-2-one"}
    embedded = server.post("/embed", graphs=[ETHANOL], method={"name": "wl", "iterations": 1})
    assert answers["similarity"] == server.post("/similarity", a=ETHANOL, b=PROPANOL)
    assert answers["embed"]["embeddings"] == embedded["embeddings"]
    assert answers["upsert_graphs"]["upserted"] == 72
    assert answers["search"] == server.post("/search", collection=name, k=3, graphs=[query])
    assert answers["classify"] == server.post("/classify", model=name, graphs=[AMINE])
    assert answers["classify"]["predictions"][0]["label"] == "amine"


@pytest.mark.skipif(not shutil.which("npm"), reason="it needs Node")
def test_generated_typescript_types_accept_the_readmes_requests(tmp_path):
    assert NODE_TOOLS.exists(), "openapi-typescript is missing: `make test` installs it"
    readme = dict(re.findall(r"8000/(\w+) -d '(.*?)'", (ROOT / "README.md").read_text(), re.S))
    node_link = {"nodes": [{"id": 0, "element": "C"}], "links": [], "metadata": {"year": 2001}}
    requests = [
        ("SimilarityRequest", json.loads(readme["similarity"])),
        ("UpsertRequest", json.loads(COMPOUNDS.read_bytes())),
        ("SearchRequest", json.loads(readme["search"])),
        ("FitRequest", {"collection": "compounds"}),
        ("PredictRequest", {"model": "families", "graphs": [AMINE]}),
        ("EmbedRequest", {"graphs": [node_link], "fields": {"node_label": "element"}}),
        *((kind, each) for kind in SCHEMAS for each in SCHEMAS[kind].get("examples", ())),
    ]
    mistakes = [("SimilarityRequest", {"a": AMINE}), ("SearchRequest", {"graphs": [], "top": 3})]
    lines = ['import type { components } from "./graphkin";']
    for at, request in enumerate(requests + mistakes):
        kind, body = request
        lines += ["// @ts-expect-error"] if request in mistakes else []
        lines += [f'const body{at}: components["schemas"]["{kind}"] = {json.dumps(body)};']
    (tmp_path / "requests.ts").write_text("\n".join(lines))
    run(NODE_TOOLS / "openapi-typescript", DOCUMENT, "--output", "graphkin.d.ts", cwd=tmp_path)
    run(NODE_TOOLS / "tsc", "--strict", "--noEmit", "--lib", "es5", "requests.ts", cwd=tmp_path)


@pytest.mark.parametrize("given", ["a", "7", "_a.b-c", "é分", ".a", "-a", "a b", "a/b", ""])
def test_the_published_name_pattern_works_in_plain_regular_expressions(server, given):
    pattern = SCHEMAS["PredictRequest"]["properties"]["model"]["pattern"]
    status = server.http.post("/classify", json={"model": given, "graphs": []}).status_code
    assert status == (404 if re.search(pattern, given) else 422)


def test_feature_ids_are_published_as_64_bit_integers():
    listed, _ = SCHEMAS["SparseEmbedding"]["properties"]["indices"]["anyOf"]
    assert listed["items"] == {"type": "integer", "format": "int64"}


def test_the_examples_name_the_collection_that_the_readme_loads():
    examples = [each for schema in SCHEMAS.values() for each in schema.get("examples", ())]
    assert {each["collection"] for each in examples if "collection" in each} == {"compounds"}
