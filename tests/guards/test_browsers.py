"""The headers that browsers go by."""

import asyncio
import mimetypes

import httpx
import pytest

from graphkin_service.api.app import create_app
from graphkin_service.settings import Settings


def call(app, verb, path, **headers):
    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.request(verb, f"http://localhost{path}", headers=headers)

    return asyncio.run(send())


@pytest.mark.parametrize(
    ("allowed", "passes"), [("app.example", True), ("", False), ("*", False), ("example", False)]
)
def test_without_a_key_only_an_allowed_site_gets_cors_headers(allowed, passes):
    app, origin = create_app(Settings(allowed_hosts=allowed)), "https://app.example:3000"
    asking = {"access-control-request-method": "POST"}
    for answer in (
        call(app, "OPTIONS", "/similarity", origin=origin, **asking),
        call(app, "GET", "/healthz", origin=origin),
    ):
        assert answer.is_success == passes
        assert answer.headers.get("access-control-allow-origin") == (origin if passes else None)


@pytest.mark.parametrize(
    ("path", "media_type"),
    [
        ("/static/main.js", "text/javascript"),
        ("/static/styles/page.css", "text/css"),
        ("/static/icon.svg", "image/svg+xml"),
        ("/static-offline-docs/swagger-ui-bundle.js", "text/javascript"),
    ],
)
def test_files_keep_their_types_whatever_the_system_says(path, media_type):
    mimetypes.add_type("text/plain", path[path.rindex(".") :])  # as Windows' registry can
    assert call(create_app(), "GET", path).headers["content-type"].startswith(media_type)
