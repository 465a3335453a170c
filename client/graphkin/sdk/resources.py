"""The calls on the service itself: its lists, methods and limits."""

import dataclasses
from typing import Literal

from graphkin.sdk.errors import InvalidRequest, ServiceError
from graphkin.sdk.session import Json, Session, get, listing


def jobs(session: Session) -> list[Json]:
    """All jobs, oldest first."""
    return listing(session, "jobs")


def page(
    session: Session,
    kind: Literal["collections", "models", "jobs"],
    *,
    cursor: str = "",
    limit: int = 1000,
) -> Json:
    """Some collections, models or jobs, under that key, and the `next_cursor`."""
    if kind not in ("collections", "models", "jobs"):
        raise InvalidRequest("kind: use collections, models or jobs", "invalid_parameter", "kind")
    return get(session, f"/{kind}", cursor=cursor, limit=limit)


def methods(session: Session) -> list[Json]:
    """Each method's parameters, and what it reads."""
    return list(get(session, "/methods")["methods"])


def info(session: Session) -> Json:
    """The service's version and limits."""
    return get(session, "/info")


def ready(session: Session) -> bool:
    """Whether the service can serve requests now."""
    try:
        get(dataclasses.replace(session, retries=0), "/readyz")
    except ServiceError:
        return False
    return True
