"""Schemas that every template can render and every grammar compiler accepts.

One large bound, odd pattern or empty object can break the grammar of a whole request. So the server gets a looser
schema with the shape of the values and only modest bounds, and the guard checks each call against the client's own.
"""

from functools import lru_cache
from typing import Any

import msgspec

from surefoot.json_schema import TYPES, properties_of, required_of, resolve, type_of
from surefoot.messages import Json, Tool

_ANY = {"description": "Any value."}  # llama.cpp may read an empty schema as "any object"
_BOUNDS = {"minimum": 2**31, "maximum": 2**31, "minItems": 8, "maxItems": 16}  # kept up to these sizes
_MAX_REPETITIONS = 1000
_MAX_DEPTH = 24
_MAX_REFERENCES = 200  # inlining may otherwise grow a schema exponentially


def safe_reply_schema(schema: Any) -> Any:
    """Only the server enforces the schema of a reply, so it loses no more than it must."""
    if isinstance(schema, list):
        return [safe_reply_schema(item) for item in schema]
    if isinstance(schema, dict):
        return {key: safe_reply_schema(value) for key, value in schema.items() if not _is_unsafe(key, value)}
    return schema


def _is_unsafe(keyword: str, value: object) -> bool:
    if keyword in ("$ref", "$dynamicRef", "$id", "$schema"):
        return isinstance(value, str) and not value.startswith("#")
    return keyword in ("maxLength", "maxItems") and isinstance(value, int) and value > _MAX_REPETITIONS


def simple_tools(tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
    """Clients send the same tools with every request, so the work is remembered."""
    return _simple_tools(msgspec.json.encode(tools))


@lru_cache(maxsize=16)
def _simple_tools(encoded: bytes) -> tuple[Tool, ...]:
    tools = msgspec.json.decode(encoded, type=tuple[Tool, ...])
    return tuple(Tool(tool.name, tool.description, _parameters(tool.schema)) for tool in tools)


def _parameters(original: Json) -> Json:
    """Templates list a tool's parameters from `properties`, so alternatives at the top become optional ones."""
    schema = _Simplifier(original).visit(original, (), 0)
    properties: Json = {}
    for option in (*schema.get("anyOf", ()), schema):
        for name, shape in option.get("properties", {}).items():
            clashes = name in properties and properties[name] != shape
            properties[name] = {"anyOf": [properties[name], shape]} if clashes else shape
    kept: Json = {key: schema[key] for key in ("required", "additionalProperties") if key in schema}
    return {"type": "object", "properties": properties, **kept}


class _Simplifier:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._references_left = _MAX_REFERENCES

    def visit(self, schema: object, inside: tuple[str, ...], depth: int) -> Json:
        """`inside` holds the references being inlined; one that recurs allows any value."""
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return {}
        simple = _scalars(schema) | self._containers(schema, inside, depth + 1)
        for part in _list(schema.get("allOf")):
            simple = _merge(simple, self.visit(part, inside, depth + 1))
        reference = schema.get("$ref")
        if isinstance(reference, str) and reference not in inside and self._references_left:
            self._references_left -= 1
            simple = _merge(simple, self.visit(resolve(self._root, reference), (*inside, reference), depth + 1))
        options = [self.visit(part, inside, depth + 1) for part in _list(schema.get("anyOf") or schema.get("oneOf"))]
        if options and all("type" in option or "anyOf" in option for option in options):
            simple["anyOf"] = options
        return simple

    def _containers(self, schema: Json, inside: tuple[str, ...], depth: int) -> Json:
        simple: Json = {}
        extra = schema.get("additionalProperties")
        if properties := properties_of(schema):
            simple["type"] = _type(schema) or "object"
            simple["properties"] = {
                name: self.visit(shape, inside, depth) or _ANY for name, shape in properties.items()
            }
            if extra is False and "patternProperties" not in schema:
                simple["additionalProperties"] = False
            elif extra is True or "patternProperties" in schema:
                simple["additionalProperties"] = True
        if isinstance(extra, dict):
            simple["additionalProperties"] = self.visit(extra, inside, depth) or True
        if required := required_of(schema):
            simple["required"] = required
        if "items" in schema or "array" in (_list(schema.get("type")) or [schema.get("type")]):
            items = None if "prefixItems" in schema else schema.get("items")
            simple["items"] = self.visit(items, inside, depth) or _ANY  # gpt-oss's template fails without them
        return simple


def _scalars(schema: Json) -> Json:
    simple: Json = {}
    values = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
    if kind := _type(schema) or _one_or_many([type_of(value) for value in values]):
        simple["type"] = kind
    if isinstance(schema.get("description"), str):
        simple["description"] = schema["description"]
    if values:
        simple["enum"] = values
    for keyword, most in _BOUNDS.items():
        if type(schema.get(keyword)) is int and abs(schema[keyword]) <= most:
            simple[keyword] = schema[keyword]
    # gpt-oss's template joins the default of an enum to a string as it is.
    if "default" in schema and (not values or isinstance(schema["default"], str)):
        simple["default"] = schema["default"]
    return simple


def _type(schema: Json) -> str | list[str]:
    stated = schema.get("type")
    return _one_or_many([kind for kind in _list(stated) or [stated] if kind in TYPES])


def _one_or_many(kinds: list[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(kinds))
    return distinct[0] if len(distinct) == 1 else distinct


def _merge(schema: Json, other: Json) -> Json:
    merged = other | schema
    if "properties" in schema and "properties" in other:
        ours, theirs = schema["properties"], other["properties"]
        merged["properties"] = {name: theirs.get(name, {}) | ours.get(name, {}) for name in ours | theirs}
    if "required" in schema and "required" in other:
        merged["required"] = list(dict.fromkeys(schema["required"] + other["required"]))
    return merged


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
