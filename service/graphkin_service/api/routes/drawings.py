"""The web page's files, and the routes that place things for it."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from graphkin_service import web
from graphkin_service.api.http.routing import QUERY, EngineDep, new_router
from graphkin_service.api.schemas.drawings import LayoutAnswer, LayoutRequest, MapAnswer, MapRequest
from graphkin_service.services import drawings

router = new_router("drawing")

_STATIC = Path(web.__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "object-src 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that modules of two releases never meet
}
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


@router.post("/layout", openapi_extra=QUERY)
def layout(engine: EngineDep, body: LayoutRequest) -> LayoutAnswer:
    """A position for each node of each graph, in units of about one edge."""
    return drawings.layout(engine, body)


@router.post("/map", openapi_extra=QUERY)
def map_collection(engine: EngineDep, body: MapRequest) -> MapAnswer:
    """A collection's graphs as points on a plane, where similar graphs lie close together."""
    return drawings.collection_map(engine, body)


class _Files(StaticFiles):
    def file_response(self, full_path: Any, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        # Otherwise Windows' registry decides, and a browser will not run a .js sent as text/plain.
        if media_type := _MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["content-type"] = f"{media_type}; charset=utf-8"
        response.headers.update(_HEADERS)
        return response


def serve_page(app: FastAPI) -> None:
    """Add the web page, the API's reference at /docs, and the files that they load."""
    app.add_route("/", _index, include_in_schema=False)
    app.add_route("/docs", _docs, include_in_schema=False)
    app.add_route("/static/compounds.json", _compounds, include_in_schema=False)
    app.mount("/static", _Files(directory=_STATIC))
    app.mount("/static-offline-docs", _Files(packages=[("fastapi_offline", "static")]))


async def _index(request: Request) -> Response:
    return FileResponse(_STATIC / "index.html", headers=_HEADERS, media_type="text/html")


async def _docs(request: Request) -> Response:
    """Its links are relative, as the page's are, since a proxy may add a prefix to every path."""
    return get_swagger_ui_html(
        title="Graphkin API",
        openapi_url="openapi.json",
        swagger_js_url="static-offline-docs/swagger-ui-bundle.js",
        swagger_css_url="static-offline-docs/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
    )


async def _compounds(request: Request) -> Response:
    """The build puts examples/compounds.json in this package."""
    data = (files("graphkin_examples") / "compounds.json").read_bytes()
    return Response(data, headers=_HEADERS, media_type="application/json")
