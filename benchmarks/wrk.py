"""Rates and times of requests, from the load generator wrk."""

import json
import re
import subprocess

_SCRIPT = """
local requests, at = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(summary, latency)
  print("median " .. latency:percentile(50))
end
"""


def rate(server, path, bodies):
    """Requests a second over 16 connections: the best of three short runs."""
    reports = [_run(server, path, bodies, "-c16", "-d2s") for _ in range(3)]
    return max(float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1]) for report in reports)


def latency(server, path, bodies, seconds=3):
    """The median seconds of a request, one at a time."""
    report = _run(server, path, bodies, "-c1", f"-d{seconds}s", "--timeout", "60s")
    median = int(re.search(r"median (\d+)", report)[1]) / 1e6
    assert median, report
    return median


def _run(server, path, bodies, *options):
    script, lines = server.folder / "bodies.lua", server.folder / "bodies.ndjson"
    script.write_text(_SCRIPT)
    lines.write_text("\n".join(map(json.dumps, bodies)))
    command = ["wrk", "-t1", *options, "-s", script, server.url + path, "--", lines]
    report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report, report
    return report
