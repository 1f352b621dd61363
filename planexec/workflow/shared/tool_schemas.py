"""JSON schemas for planexec's own tools."""

from typing import Any

Schema = dict[str, Any]


def object_of(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}
