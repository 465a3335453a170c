"""The paths of what the service keeps. No name or id can lead to another route."""

from urllib.parse import quote

from graphkin.convert.records import identity
from graphkin.sdk.errors import InvalidRequest

GraphId = str | int | float


def collection_path(name: str) -> str:
    return f"/collections/{_name(name, 'collection')}"


def graphs_path(collection: str) -> str:
    return f"{collection_path(collection)}/graphs"


def graph_path(collection: str, graph_id: GraphId) -> str:
    if graph_id is None or isinstance(graph_id, bool):
        raise _invalid("id", f"{graph_id} is no id; give a string or a number")
    # To the service, a number stands for its decimal text.
    text = identity(float(graph_id)) if isinstance(graph_id, float) else graph_id
    return f"{graphs_path(collection)}/{_segment(text)}"


def model_path(name: str) -> str:
    return f"/models/{_name(name, 'model')}"


def job_path(job_id: str) -> str:
    return f"/jobs/{_name(job_id, 'job_id')}"


def _name(name: object, field: str) -> str:
    """Servers decode a path before they route it, so escaping a slash is not enough."""
    if name is None or "/" in str(name) or not str(name).strip("."):
        raise _invalid(field, f"{name!r} is no name; use letters, digits, _ and after those . or -")
    return _segment(name)


def _segment(text: object) -> str:
    """Any text as one segment of a path. Dots are escaped too, or ".." would climb."""
    return quote(str(text), safe="").replace(".", "%2E")


def _invalid(field: str, problem: str) -> InvalidRequest:
    return InvalidRequest(f"{field}: {problem}", "invalid_parameter", field)
