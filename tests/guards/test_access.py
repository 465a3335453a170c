import asyncio
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from graphkin_service.api.app import create_app
from graphkin_service.api.http.access import Access
from graphkin_service.errors import CannotStart, ForeignRequest
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA
from tests.guards.calls import KEY, PAIR, READ_KEY

ELSEWHERE = "192.0.2.7"  # reserved for documentation, and only ever used here as text


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "shop.example"},
        {"host": "localhost.shop.example:8000"},
        {"host": "127.0.0.1.shop.example"},
        {"host": "localhost:1@shop.example"},
        {"host": "[::1"},
        {"host": ELSEWHERE},
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ],
    ids=str,
)
def test_without_a_key_foreign_names_are_refused(server, headers):
    problem = server.call("POST", "/similarity", PAIR, headers=headers, status=403)
    assert (problem["code"], problem["field"].lower()) == ("foreign_request", *headers)


@pytest.mark.parametrize("host", ["localhost", "LocalHost.:80", "127.0.0.2:8000", "[::1]:8000"])
def test_without_a_key_this_machine_and_its_own_page_are_served(server, host):
    headers = {"host": host, "origin": f"http://{host}"}
    assert server.call("POST", "/similarity", PAIR, headers=headers)["similarity"] > 0


def test_an_app_started_by_other_means_serves_only_loopback():
    """The app is called directly, as a server that listened on another address would."""

    async def get(app, address):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.get(f"http://{address}:8000/healthz", headers={"host": "localhost"})

    app = create_app(Settings())
    assert asyncio.run(get(app, ELSEWHERE)).json()["field"] == "address"
    assert asyncio.run(get(app, "127.0.0.1")).json() == {"status": "ok"}


def test_no_auth_answers_to_addresses_and_dotless_and_allowed_names():
    access = Access(Settings(host="0.0.0.0", no_auth=True, allowed_hosts="Kin.example:443, x.y"))
    for host in (f"{ELSEWHERE}:8000", "graphkin:8000", "kin.example"):
        access.require_local(ELSEWHERE, host, None)
    access.require_local(ELSEWHERE, "graphkin:8000", "https://kin.example")
    for host, origin in (("shop.example", None), ("graphkin", "http://shop.example")):
        with pytest.raises(ForeignRequest):
            access.require_local(ELSEWHERE, host, origin)


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": "::"},
        {"host": ""},
        {"host": "kin.example"},
        {"read_key": "alone"},
        {"api_key": "twice", "read_key": "twice"},
        {"api_key": " \n"},
    ],
    ids=str,
)
def test_unsafe_settings_are_refused(settings):
    with pytest.raises(CannotStart):
        Access(Settings(**settings))


def test_serve_refuses_another_address_in_one_line(tmp_path):
    # Its data directory is a file, so it could not get as far as listening even without the check.
    (tmp_path / "graphkin-data").touch()
    command = [Path(sys.executable).parent / "graphkin", "serve", "--host", ELSEWHERE]
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_KEY")}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "GRAPHKIN_API_KEY" in line
    assert "--no-auth" in line


@pytest.mark.parametrize("given", ["", "Bearer", f"Bearer {KEY[:-1]}", f"Basic {KEY}", KEY])
def test_a_wrong_key_is_refused_and_not_echoed(strict, given):
    response = strict.http.get("/info", headers={"authorization": given})
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert KEY[:-1] not in response.text


def test_every_route_asks_for_the_key_that_it_should(strict):
    def status(verb, path, key):
        headers = {"authorization": f"bearer {key}".strip(), "host": "kin.example"}
        return strict.http.request(verb, path, json={}, headers=headers).status_code

    open_paths, queries = set(), set()
    for template, operations in strict.call("GET", "/openapi.json")["paths"].items():
        path = template.format(name="absent", id="absent")
        for verb in operations:
            if status(verb, path, "") != 401:
                open_paths.add(template)
            assert status(verb, path, KEY) not in (401, 403)
            if verb == "get":
                assert status(verb, path, READ_KEY) not in (401, 403)
            elif status(verb, path, READ_KEY) != 403:
                queries.add(template.removeprefix("/"))
    assert open_paths == {"/healthz", "/readyz"}
    computing = {"similarity", "similarity/matrix", "embed", "search", "classify", "predict"}
    assert queries == computing | {"explain", "layout", "map", "convert", "match"}
    for path in ("/docs", "/openapi.json", "/static-offline-docs/favicon.png"):
        assert status("GET", path, "") == 200
    assert status("GET", "/static/%2e%2e/info", "") == 404


def test_the_read_key_changes_nothing(strict, name):
    body, headers = {"graphs": [PATH_ABA]}, {"authorization": f"Bearer {READ_KEY}"}
    problem = strict.call("PUT", f"/collections/{name}/graphs", body, headers=headers, status=403)
    assert problem["code"] == "read_only_key"
    strict.call("GET", f"/collections/{name}", status=404)
