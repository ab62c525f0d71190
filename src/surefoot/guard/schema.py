"""A client's JSON Schema: what it expects at each place, and whether a value fits it."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from surefoot.guard.faults import Fault
from surefoot.json_schema import TYPES, properties_of, required_of, resolve, type_of
from surefoot.messages import Json

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_LARGEST_CACHED_SCHEMA = 32_768
_MOST_ERRORS = 3


class Shape:
    """All the subschemas that may apply at one place, with references and combinators laid flat.

    It only leads repairs. The validator has the last word.
    """

    def __init__(self, root: Json, schemas: Iterable[object] | None = None) -> None:
        self._root = root
        self._parts: list[Json] = []
        pending: list[object] = [root] if schemas is None else list(schemas)
        seen: set[int] = set()
        while pending:
            if isinstance(schema := pending.pop(), dict) and id(schema) not in seen:
                seen.add(id(schema))
                self._parts.append(schema)
                pending.append(resolve(root, schema.get("$ref")))
                pending += [part for key in ("anyOf", "oneOf", "allOf") for part in _listed(schema.get(key))]

    @cached_property
    def types(self) -> set[str]:
        """Empty if the schema does not say."""
        named = {name for name in self._all("type") if isinstance(name, str)}
        values = [*self._all("enum"), *(part["const"] for part in self._parts if "const" in part)]
        return named | set(map(type_of, values))

    @cached_property
    def properties(self) -> set[str]:
        return {name for part in self._parts for name in properties_of(part)}

    @cached_property
    def required(self) -> set[str]:
        return {name for part in self._parts for name in required_of(part)}

    def member(self, name: str) -> "Shape":
        declared = [table[name] for table in self._all("properties") if isinstance(table, dict) and name in table]
        return Shape(self._root, declared or self._all("additionalProperties"))

    @cached_property
    def item(self) -> "Shape":
        return Shape(self._root, self._all("items") + self._all("prefixItems"))

    def _all(self, keyword: str) -> list[Any]:
        return [value for part in self._parts for value in _listed(part.get(keyword))]


def _listed(value: object) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def violation(schema: Json, arguments: Json) -> Fault | None:
    source = msgspec.json.encode(schema)
    validator = _cached_validator(source) if len(source) <= _LARGEST_CACHED_SCHEMA else _validator(source)
    if validator.is_valid(arguments):
        return None
    errors = list(islice(validator.iter_errors(arguments), _MOST_ERRORS))
    detail = "; ".join(f"{'.'.join(map(str, e.instance_path)) or 'arguments'}: {e.message[:300]}" for e in errors)
    missing = any(error.schema_path[-1:] == ["required"] for error in errors)
    return Fault("missing_argument" if missing else "invalid_argument", f"{detail}.")


def _validator(source: bytes) -> "Validator":
    """A schema that does not compile, as with a `$ref` to an address, is still held to its outline."""
    import jsonschema_rs

    schema = msgspec.json.decode(source)
    try:
        return jsonschema_rs.validator_for(schema, offline=True, mask="the value")
    except (ValueError, jsonschema_rs.ReferencingError):
        return jsonschema_rs.validator_for(_outline(schema), offline=True, mask="the value")


_cached_validator = lru_cache(maxsize=128)(_validator)


def _outline(schema: Json) -> Json:
    """The required names, and the type of each argument."""
    shape, known = Shape(schema), set(TYPES)
    types = {name: shape.member(name).types for name in shape.properties}
    return {
        "required": sorted(set(required_of(schema))),
        "properties": {name: {"type": sorted(kinds)} for name, kinds in types.items() if kinds and kinds <= known},
    }
