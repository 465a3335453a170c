import json
import logging
import re

import psutil
import pytest

from graphkin_service.observability.logs import JsonLines
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.guards.calls import ANY_COST, KEY, PAIR, READ_KEY, Guarded, answer_on, endless
from tests.servers import wait_until


def line_for(server, response):
    name = response.headers["x-request-id"]
    return wait_until(lambda: [x for x in server.logged() if x.get("request_id") == name], 10)[-1]


def test_a_request_is_named_timed_and_logged(strict):
    response = strict.http.post("/similarity", json=PAIR, headers={"x-request-id": "order-17"})
    timing = dict(re.findall(r"(\w+);dur=([\d.]+)", response.headers["server-timing"]))
    assert 0 < float(timing["work"]) <= float(timing["total"])
    expected = {"request_id": "order-17", "route": "/similarity", "method": "multiscale"}
    assert expected.items() <= line_for(strict, response).items()
    unfit = [strict.http.get("/info", headers={"x-request-id": '"}, x'}) for _ in range(2)]
    assert len({'"}, x', *(each.headers["x-request-id"] for each in unfit)}) == 3


def test_logs_and_metrics_hold_no_keys_and_nothing_of_a_graph(strict):
    strict.post("/embed", graphs=[{"edges": [], "confidential": 1}], status=422)
    strict.call("GET", "/collections/confidential/graphs/confidential", status=404)
    strict.call("GET", f"/collections?key={KEY}", status=422)
    last = strict.http.get("/confidential", headers={"authorization": "Bearer confidential"})
    assert line_for(strict, last)["code"] == "unauthorized"
    shown = (
        strict.log.read_text() + strict.http.get("/metrics").text + strict.http.get("/info").text
    )
    assert not re.search(f"confidential|{KEY}|{READ_KEY}", shown)


def test_a_traceback_says_where_but_not_what():
    formatter = JsonLines(Settings(api_key=KEY, cache_url="redis://:open%20up@127.0.0.1:1"))
    with pytest.raises(ValueError, match="confidential") as caught:
        float("confidential")
    failure = (ValueError, caught.value, caught.tb)
    record = logging.LogRecord("x", 40, "", 0, "%s, open up, open%%20up", (KEY,), failure)
    line = json.loads(formatter.format(record))
    assert line["message"] == "***, ***, ***"
    place, kind = line["traceback"]
    assert (place.split()[-1], kind) == ("test_a_traceback_says_where_but_not_what", "ValueError")


def test_metrics_show_the_cache_and_the_indexes(tmp_path, name):
    with Guarded(tmp_path) as server:  # the strict one would not wait for search to compile
        for _ in range(3):
            server.post("/embed", graphs=[{"edges": [], "node_labels": [name]}])
        server.upsert(name, [PATH_ABA, TRIANGLE_ABA])
        server.post("/search", collection=name, graphs=[PATH_ABA])
        names = ("cache_hits_total", "cache_misses_total", "index_graphs")
        assert list(map(server.metric, names)) == [2, 1, 2]
        assert server.metric("index_bytes", method="multiscale") > 0
        server.call("DELETE", f"/collections/{name}")
        assert server.metric("index_graphs") == 0


@pytest.mark.slow
def test_workers_add_up_their_metrics_and_drain_on_sigterm(tmp_path):
    with Guarded(tmp_path, "--workers", "2", drain_seconds=2, **ANY_COST) as server:
        wait_until(lambda: server.log.read_text().count("startup complete") == 2)
        wait_until(lambda: server.metric("workers") == 2, 10)
        workers = {line["pid"] for line in server.logged() if "startup complete" in line["message"]}
        for frozen in map(psutil.Process, workers):  # so that the other one answers
            frozen.suspend()
            try:
                for _ in range(5):
                    assert answer_on(server.begin("/similarity", PAIR))[0] == 200
            finally:
                frozen.resume()
        labels = {"route": "/similarity", "method": "multiscale", "status": "200"}
        wait_until(lambda: server.metric("request_duration_seconds_count", **labels) == 10, 10)

        body = json.dumps(PAIR).encode()
        uploading = server.begin("/similarity", body[:9], length=len(body))
        hopeless = server.begin("/similarity/matrix", endless())
        wait_until(lambda: server.metric("requests_running", lane="heavy") == 1, 10)
        server.process.terminate()
        wait_until(lambda: server.log.read_text().count("Shutting down") == 2, 10)
        uploading.sendall(body[9:])
        assert answer_on(uploading)[0] == 200
        status, problem = answer_on(hopeless)
        assert (status, problem["code"]) == (503, "shutting_down")
        assert server.process.wait(20) == 0
        assert sum(line.get("route") == "/similarity" for line in server.logged()) == 11
