"""JSON schemas for editors, made from the models that the loader fills."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

from sitewheels.config.loader import ReadOptions, is_required, is_table, unwrap

TYPES = {bool: "boolean", int: "integer", float: "number"}


def json_schema(model: type, title: str) -> dict[str, Any]:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, **_table(model)}


def _table(model: Any) -> dict[str, Any]:
    properties = {}
    for field in dataclasses.fields(model):
        described = {"description": field.metadata["doc"], **_value(field.type, field.metadata["options"])}
        if isinstance(field.default, str | int) and field.default != "":
            described["default"] = field.default
        properties[field.name] = described
    required = [field.name for field in dataclasses.fields(model) if is_required(field)]
    table = {"type": "object", "additionalProperties": False, "properties": properties}
    return {**table, "required": required} if required else table


def _value(kind: Any, options: ReadOptions) -> dict[str, Any]:
    kind, origin, arguments = unwrap(kind)
    if is_table(kind):
        return _table(kind)
    if origin is dict:
        return {"type": "object", "additionalProperties": _value(arguments[1], options)}
    if origin is tuple:
        item = _value(arguments[0], options)
        if is_table(arguments[0]):
            return {"type": "array", "items": item}
        return {"anyOf": [{"type": "array", "items": item}, item]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if kind in TYPES or kind is Path:
        return {"type": TYPES.get(kind, "string")}
    return {"type": ["string", "number", "boolean"] if options.verbatim else ["string", "number"]}
