"""Rewriting JSON schemas into the forms that client generators read correctly."""

import json
import sys
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]


def make_portable(schema: Schema) -> None:
    """Change a schema, and those within it, in place. What was valid stays valid."""
    if "prefixItems" in schema:  # a tuple, whose length minItems and maxItems give
        items = schema.pop("prefixItems")
        schema["items"] = items[0] if items.count(items[0]) == len(items) else {"anyOf": items}
    match schema.get("type"):
        case "array":
            schema.setdefault("items", {})
        case "object":  # or TypeScript would allow no other keys
            schema.setdefault("additionalProperties", True)
        case "integer":  # or Java and Go would use 32 bits, too few for a feature id
            schema.setdefault("format", "int64")
        case "number":
            schema.setdefault("format", "double")
            if schema.get("maximum") == sys.float_info.max:  # which the format now says
                del schema["minimum"], schema["maximum"]
    for member in schema.get("properties", {}).values():
        _describe_default(member)
    for part in _parts(schema):
        make_portable(part)


def _describe_default(member: Schema) -> None:
    """Given a `default`, generators make the key required, or send it though nobody set it."""
    default = member.pop("default", None)
    if default is not None and "const" not in member:
        text = member.get("description", "").removesuffix(".")
        member["description"] = f"{text}. Default: `{json.dumps(default)}`".removeprefix(". ")


def _parts(schema: Schema) -> Iterator[Schema]:
    yield from schema.get("properties", {}).values()
    for key in ("anyOf", "oneOf", "allOf"):
        yield from schema.get(key, ())
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield schema[key]
