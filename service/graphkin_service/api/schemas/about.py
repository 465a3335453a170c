"""What the service says of itself."""

from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict


class MethodDescription(TypedDict):
    name: str
    description: str
    reads: list[str]
    needs_fit: Annotated[bool, Field(description="Whether its defaults need fitting on any graphs")]
    direction: str
    loops: str
    parallel_edges: str
    negative_weights: str
    defaults: dict[str, Any]
    parameters: dict[str, Any]


class MethodList(TypedDict):
    default: str
    methods: list[MethodDescription]


class Info(TypedDict):
    version: str
    store: str
    cache: str
    threads: int
    limits: dict[str, float]


class Health(TypedDict):
    status: Literal["ok"]
