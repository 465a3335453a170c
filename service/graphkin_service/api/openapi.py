"""Completing FastAPI's OpenAPI document with the graph forms, the errors and example answers."""

import json
from importlib.resources import files
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from graphkin_kernels.graphs import (
    Attributes,
    CompactGraph,
    GraphId,
    Label,
    SmilesGraph,
    StoredGraph,
)
from graphkin_service.api.http.middleware import PROBES
from graphkin_service.api.http.problems import MEDIA_TYPE
from graphkin_service.api.portable_schemas import make_portable
from graphkin_service.api.schemas.common import Problem

_REF = "#/components/schemas/{name}"
_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "Needed if the service has GRAPHKIN_API_KEY. GRAPHKIN_READ_KEY opens the GETs "
    "and the operations marked x-graphkin-query.",
}


class Node(msgspec.Struct):
    """Other keys are read where `fields` names them. Without an `id`, its position is one."""

    id: Any = None
    label: Label = None
    attributes: Attributes | None = None


class Link(msgspec.Struct):
    """An edge between two node ids. Other keys are read where `fields` names them."""

    source: Any
    target: Any
    label: Label = None
    weight: float | None = None
    attributes: Attributes | None = None


class NodeLinkGraph(msgspec.Struct):
    """A graph as NetworkX and D3 write it, with either `edges` or `links`."""

    nodes: list[Node]
    edges: list[Link] | msgspec.UnsetType = msgspec.UNSET
    links: list[Link] | msgspec.UnsetType = msgspec.UNSET
    directed: bool = False
    multigraph: bool = False
    id: GraphId | None = None
    target: Label = None
    metadata: dict[str, Any] | None = None
    graph: dict[str, Any] | None = None


def openapi_document(app: FastAPI) -> dict[str, Any]:
    """The app's OpenAPI document, as /openapi.json serves it."""
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    schemas = document["components"]["schemas"]
    forms, parts = msgspec.json.schema_components(
        (CompactGraph, NodeLinkGraph, SmilesGraph, StoredGraph), ref_template=_REF
    )
    schemas |= parts | {"Graph": {"anyOf": list(forms)}}
    schemas["Problem"] = TypeAdapter(Problem).json_schema()
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    for schema in schemas.values():
        # A method's name has a default in Python, but in JSON it is what picks the method.
        if "const" in schema.get("properties", {}).get("name", {}):
            schema["required"] = sorted({"name", *schema.get("required", ())})
        make_portable(schema)

    document["servers"] = [{"url": ".", "description": "Where this document is served from"}]
    document["components"]["securitySchemes"] = {"key": _KEY}
    document["security"] = [{"key": []}, {}]
    for path in PROBES:
        document["paths"][path]["get"]["security"] = []

    examples = json.loads((files(__package__) / "example_answers.json").read_bytes())
    failure = {"schema": {"$ref": _REF.format(name="Problem")}, "example": examples["problem"]}
    for operation in (each for path in document["paths"].values() for each in path.values()):
        responses = operation["responses"]
        responses.pop("422", None)
        for response in responses.values():
            answer = response.get("content", {}).get("application/json")
            if answer and operation["operationId"] in examples:
                answer["example"] = examples[operation["operationId"]]
        for statuses, meaning in (("4XX", "The request is refused"), ("5XX", "The service failed")):
            responses[statuses] = {"description": meaning, "content": {MEDIA_TYPE: failure}}
    return document
