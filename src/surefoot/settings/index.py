"""Every setting by its flat name, for the loader, the flags and the reference page."""

from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from surefoot.settings import Settings


class Setting(NamedTuple):
    name: str
    group: str
    annotation: Any
    shape: inspect.Type  # without `None`, which only ever means "not set"
    default: object
    description: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return "SUREFOOT_" + self.name.upper()

    @property
    def choices(self) -> list[str]:
        return list(map(str, self.shape.values)) if isinstance(self.shape, inspect.LiteralType) else []

    @property
    def is_list(self) -> bool:
        return isinstance(self.shape, inspect.VarTupleType)

    @property
    def file_only(self) -> bool:
        """A table has no spelling as a flag or a variable."""
        item = self.shape.item_type if isinstance(self.shape, inspect.VarTupleType) else self.shape
        return isinstance(item, inspect.StructType | inspect.DictType)


def _describe(group: str, field: msgspec.structs.FieldInfo) -> Setting:
    info = inspect.type_info(field.type)
    assert isinstance(info, inspect.Metadata) and info.extra_json_schema, f"{field.name} needs a description"
    shape = info.type.types[0] if isinstance(info.type, inspect.UnionType) else info.type
    default = field.default_factory() if callable(field.default_factory) else field.default
    return Setting(field.name, group, field.type, shape, default, info.extra_json_schema["description"])


SETTINGS = {
    field.name: _describe(group.name, field)
    for group in msgspec.structs.fields(Settings)
    for field in msgspec.structs.fields(group.type)
}
