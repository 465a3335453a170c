"""Letting browser apps on the allowed sites call the service and read its answers."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from graphkin_service.api.http.access import Access

_EXPOSED = ("Retry-After", "Server-Timing", "X-Request-ID")


class AllowedOrigins(CORSMiddleware):
    def __init__(self, app: ASGIApp, access: Access) -> None:
        super().__init__(
            app,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=_EXPOSED,
        )
        self._access = access

    def is_allowed_origin(self, origin: str) -> bool:
        return self._access.allows_origin(origin)
