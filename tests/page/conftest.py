import csv
import io
import os
import re
import shutil
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from graphkin_service import web
from tests.servers import wait_until

DRUGS = Path(web.__file__).with_name("static") / "drugs.csv"

_QUIET_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_PATIENCE = 180_000  # milliseconds; a first call may have kernels to compile


def pytest_configure(config):
    config.addinivalue_line("markers", "firefox: a test of the page that also runs in Firefox")


def pytest_generate_tests(metafunc):
    """With ALL_IN_FIREFOX=1, every test runs in both browsers."""
    is_wanted = metafunc.definition.get_closest_marker("firefox") or os.getenv("ALL_IN_FIREFOX")
    if is_wanted and "browser" in metafunc.fixturenames:
        metafunc.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


# Not for the session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def launch(downloads):
    @cache
    def launched(name):
        if name == "chromium":
            # The shell has no windows to set up, and takes a third of the time.
            program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
            assert program, "chromium is not on PATH: `make test` installs it"
            return playwright.chromium.launch(
                executable_path=program, args=_QUIET_FLAGS, downloads_path=downloads
            )
        if not (program := shutil.which("firefox")):
            pytest.skip("Firefox is not on PATH")
        # This channel drives an ordinary Firefox, through WebDriver BiDi.
        return playwright.firefox.launch(
            channel="moz-firefox", executable_path=program, downloads_path=downloads
        )

    expect.set_options(timeout=int(os.getenv("PAGE_PATIENCE", _PATIENCE)))
    with sync_playwright() as playwright:
        yield launched


@pytest.fixture
def browser(launch, request):
    return launch(getattr(request, "param", "chromium"))


@pytest.fixture
def visit(browser):
    """Opens an address. Console errors fail the test, as does a request to any other site.

    Chromium logs every failed request, so `refusals` names the statuses or errors to expect.
    """
    context, faults = browser.new_context(), []
    context.set_default_timeout(int(os.getenv("PAGE_PATIENCE", _PATIENCE)))

    def open_page(server, path="/", refusals=(), viewport=None):
        def note(message):
            expected = any(
                re.search(f"(status of |net::){each}", message.text) for each in refusals
            )
            if message.type == "error" and not expected:
                faults.append(message.text)

        def block(route):
            faults.append(f"asked for {route.request.url}")
            route.abort()

        page = context.new_page()
        page.route(re.compile(f"^(?!(blob:)?{re.escape(server.url)}/)"), block)
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error))
        if viewport:
            page.set_viewport_size(viewport)
        page.goto(server.url + path)
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def save(downloads):
    """Gives the text of the file that a button saves. Firefox does not report such a download."""

    def text(button):
        def saved():
            new = set(downloads.iterdir()) - earlier
            files = [file for file in new if file.suffix in ("", ".csv", ".svg")]
            return files and files[0].read_bytes().decode("utf-8-sig")

        earlier = set(downloads.iterdir())
        button.click()
        return wait_until(saved)

    return text


@pytest.fixture
def download(save):
    """Gives the rows of the CSV file that a page saves."""

    def rows(page):
        text = save(page.get_by_role("button", name="Download CSV").first)
        return list(csv.DictReader(io.StringIO(text, newline="")))

    return rows


@pytest.fixture
def drugs(server, name):
    """The name of a collection of 30 molecules, with their families as targets."""
    path = f"/collections/{name}/graphs?filename=drugs.csv&target_column=family"
    server.call("PUT", path, content=DRUGS.read_bytes())
    return name
