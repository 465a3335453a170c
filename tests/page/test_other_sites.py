"""The service as browsers meet it: behind a path prefix, and from an app on another site."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import httpx
from playwright.sync_api import expect

from tests.graphs import PATH_ABA
from tests.guards.calls import KEY, Guarded

FETCH = """async ([url, options]) => {
  const answer = await fetch(url, options).catch(() => null);
  return answer && [answer.status, answer.headers.has("x-request-id"), await answer.json()];
}"""


@contextmanager
def site(server):
    """Passes /kin/... to the server without the prefix. Any other path is an empty page."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = httpx.Response(200, html="")
            if self.path.startswith("/kin/"):
                answer = server.http.get(self.path.removeprefix("/kin"))
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers["content-type"])
            self.end_headers()
            self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        Thread(target=running.serve_forever, daemon=True).start()
        yield running.server_port
        running.shutdown()


def test_the_api_docs_work_behind_a_path_prefix(server, visit):
    with site(server) as port:
        base = f"http://127.0.0.1:{port}/kin"
        page = visit(SimpleNamespace(url=base), "/docs")
        page.locator("#operations-about-healthz button").first.click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".request-url pre")).to_have_text(f"{base}/healthz")
        expect(page.locator(".live-responses-table")).to_contain_text('"ok"')


def test_only_an_app_on_an_allowed_site_can_call(browser, tmp_path):
    def call(host, key):
        page.goto(f"http://{host}:{port}/")
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        options = {"method": "PUT", "headers": headers, "body": '{"graphs": [{"edges": [[0,1]]}]}'}
        return page.evaluate(FETCH, [f"{server.url}/collections/{host}/graphs", options])

    with (
        Guarded(tmp_path, allowed_hosts="localhost,*") as server,
        site(server) as port,
        browser.new_page() as page,
    ):
        status, has_request_id, answer = call("localhost", KEY)
        assert (status, has_request_id, answer["upserted"]) == (200, True, 1)
        assert call("localhost", "wrong")[2]["code"] == "unauthorized"
        assert call("127.0.0.1", KEY) is None
        listed = server.call("GET", "/collections")["collections"]
        assert [each["name"] for each in listed] == ["localhost"]


def test_deleting_a_graph_called_dot_dot_from_a_browser_keeps_its_collection(server, visit, name):
    server.upsert(name, [PATH_ABA | {"id": "one"}, PATH_ABA | {"id": "other"}])
    page = visit(server, "/healthz", refusals=[404])
    assert page.evaluate(FETCH, [f"/collections/{name}/graphs/..", {"method": "DELETE"}])[0] == 404
    assert server.call("GET", f"/collections/{name}")["count"] == 2
