"""A way past FastAPI's routing, for the requests that are small and many."""

from collections.abc import Iterable

from starlette.types import ASGIApp, Receive, Scope, Send

from graphkin_service.api.http.routing import Route


class Shortcut:
    """Middleware that calls a POST route directly where FastAPI could only give it the engine.

    Finding a route and solving its dependencies would add a quarter to a pair's time.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[Route]) -> None:
        self._app, self._routes = app, {route.path: route for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = scope["app"]
        route = self._routes.get(scope["path"]) if scope.get("method") == "POST" else None
        if route is None or app.dependency_overrides or len(route.dependant.dependencies) > 1:
            return await self._app(scope, receive, send)
        endpoint, engine = route.endpoint, app.state.engine
        response = await route.respond(scope, receive, lambda b: endpoint(engine=engine, body=b))
        return await response(scope, receive, send)
