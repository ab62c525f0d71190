"""Reading a client's JSON Schema, which may be malformed in any way."""

from surefoot.messages import Json

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")

_TYPE_OF = {str: "string", float: "number", int: "integer", bool: "boolean", list: "array", dict: "object"}


def type_of(value: object) -> str:
    return _TYPE_OF.get(type(value), "null")


def resolve(root: Json, reference: object) -> object:
    """What a `$ref` points at in the same schema. An address is never followed."""
    start, *steps = str(reference).split("/")
    target: object = root if start == "#" else None
    for step in steps:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def properties_of(schema: Json) -> dict[str, Json]:
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return {}
    return {name: part if isinstance(part, dict) else {} for name, part in properties.items()}


def required_of(schema: Json) -> list[str]:
    required = schema.get("required")
    return [name for name in required if isinstance(name, str)] if isinstance(required, list) else []
