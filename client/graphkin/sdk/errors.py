"""Failures of a call to the service."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self

from graphkin.errors import GraphkinError

_GRAPH_IN_LIST = re.compile(r"\b(graphs|others)\[(\d+)\]")


def shift_positions(text: str, **starts: int) -> str:
    """A message about a chunk, with positions counted in the caller's whole list."""
    return _GRAPH_IN_LIST.sub(lambda m: f"{m[1]}[{int(m[2]) + starts.get(m[1], 0)}]", text)


class ServiceWarning(UserWarning):
    """The service answered, but has something to point out, such as data that it left unread."""


class ServiceError(GraphkinError):
    """A call failed. `code` is stable; the message names the field and the cure."""

    upserted: int | None = None
    """After a failed upsert: how many graphs, from the first on, are known to be stored."""

    def __init__(self, detail: str, code: str = "", field: str = "", status: int = 0) -> None:
        super().__init__(detail, code, field, status)
        self.detail, self.code, self.field, self.status = detail, code, field, status

    def __str__(self) -> str:
        return self.detail

    @property
    def graph_index(self) -> int | None:
        """The position of the graph at fault among those that the caller passed."""
        match = _GRAPH_IN_LIST.match(self.field)
        return int(match[2]) if match else None

    def shifted(self, **starts: int) -> Self:
        """This error of a chunk, with positions counted in the caller's whole list."""
        return self._reworded(lambda text: shift_positions(text, **starts))

    def at_positions(self, positions: Sequence[int]) -> Self:
        """This error of a request that held the graphs at `positions` of a list."""

        def move(match: re.Match[str]) -> str:
            at = int(match[2])
            return f"{match[1]}[{positions[at]}]" if at < len(positions) else match[0]

        return self._reworded(lambda text: _GRAPH_IN_LIST.sub(move, text))

    def _reworded(self, reword: Callable[[str], str]) -> Self:
        return type(self)(reword(self.detail), self.code, reword(self.field), self.status)


class InvalidRequest(ServiceError, ValueError):
    """A parameter is wrong, or the request makes no sense as a whole."""


class InvalidGraph(InvalidRequest):
    """A graph is malformed; see `graph_index`."""


class TooLarge(InvalidRequest):
    """The request is past a limit of size or cost, and splitting it did not help."""


class NotFound(ServiceError, LookupError):
    """No such collection, graph, model or job."""


class Unauthorized(ServiceError):
    """The API key is missing, wrong or read-only."""


class Unavailable(ServiceError):
    """The service could not be reached, or stayed overloaded or unwell through all retries."""


class JobFailed(ServiceError):
    """A job failed or was cancelled."""


def error_from(status: int, problem: dict[str, Any]) -> ServiceError:
    code = problem.get("code", "")
    kind: type[ServiceError]
    if status == 413 or code in ("too_large", "too_expensive"):
        kind = TooLarge
    elif code == "invalid_graph":
        kind = InvalidGraph
    elif status == 429 or status >= 500:
        kind = Unavailable
    else:
        kind = {401: Unauthorized, 403: Unauthorized, 404: NotFound}.get(status, InvalidRequest)
    detail = problem.get("detail", f"the server answered with status {status}")
    return kind(str(detail), code, problem.get("field", ""), status)
