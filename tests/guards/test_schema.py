"""Generated requests, valid and not, against the published OpenAPI document."""

import os
import subprocess
import sys
from pathlib import Path

from tests.graphs import PATH_ABA
from tests.guards.calls import KEY

CHECKS = [
    "not_a_server_error",
    *(f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")),
]
HOOKS = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schema_hooks.py"))}


def test_no_request_crashes_the_service_or_departs_from_the_schema(strict, pytestconfig, tmp_path):
    strict.upsert("compounds", [PATH_ABA])  # which the examples search
    command = [Path(sys.executable).parent / "schemathesis", "run"]
    command += [pytestconfig.rootpath / "openapi" / "openapi.json", "--url", strict.url]
    command += ["--header", f"Authorization: Bearer {KEY}", "--checks", ",".join(CHECKS)]
    command += ["--phases", "examples,fuzzing", "--max-examples", "4", "--seed", "0", "--no-shrink"]
    command += ["--suppress-health-check", "all", "--warnings", "off", "--request-timeout", "300"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | HOOKS
    )
    for job in strict.call("GET", "/jobs")["jobs"]:
        strict.call("DELETE", f"/jobs/{job['id']}")
    assert done.returncode == 0, done.stdout + done.stderr
