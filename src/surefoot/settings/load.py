"""Reads settings. A flag beats a variable, which beats the file."""

import os
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from surefoot.errors import SettingsError
from surefoot.settings import Settings
from surefoot.settings.index import SETTINGS, Setting
from surefoot.storage import folder


class _Entry(NamedTuple):
    setting: Setting
    value: object
    origin: str


def config_file() -> Path:
    return folder("config") / "config.toml"


def load_settings(flags: Mapping[str, object] | None = None, project_file: Path | None = None) -> Settings:
    """Pass `project_file` only for a folder that the user trusts; it beats the user's own file."""
    files = [path for path in (config_file(), project_file) if path and path.exists()]
    entries = [entry for path in files for entry in _from_file(path)]
    groups: dict[str, dict[str, object]] = defaultdict(dict)
    for entry in [*entries, *_from_environment(), *_from_flags(flags or {})]:
        groups[entry.setting.group][entry.setting.name] = _checked(entry)
    try:
        return Settings(**{group.name: group.type(**groups[group.name]) for group in msgspec.structs.fields(Settings)})
    except ValueError as problem:  # a group's own check across its fields
        raise SettingsError(str(problem)) from None


def _from_file(path: Path) -> Iterator[_Entry]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as problem:
        raise SettingsError(f"cannot read {path}: {problem}") from None
    if (version := table.pop("version", 1)) != 1:
        raise SettingsError(f"{path} has format version {version!r}, and this Surefoot reads version 1")
    for key, value in table.items():
        if isinstance(value, dict) and key in Settings.__struct_fields__:
            raise SettingsError(f"settings have no sections: remove the heading [{key}] from {path}")
        yield _Entry(_find(key, lambda setting: setting.name, f" in {path}"), value, f"{key} in {path}")


def _from_environment() -> Iterator[_Entry]:
    for variable, text in os.environ.items():
        if variable.startswith("SUREFOOT_") and variable != "SUREFOOT_HOME" and text:
            setting = _find(variable, lambda setting: setting.variable)
            yield _Entry(setting, [item.strip() for item in text.split(",")] if setting.is_list else text, variable)


def _from_flags(flags: Mapping[str, object]) -> Iterator[_Entry]:
    for name, value in flags.items():
        setting = _find(name, lambda setting: setting.name)
        yield _Entry(setting, value, setting.flag)


def _find(key: str, spell: Callable[[Setting], str], place: str = "") -> Setting:
    known = {spell(setting): setting for setting in SETTINGS.values()}
    if key not in known:
        raise SettingsError(f"unknown setting {key!r}{place}; the nearest is {nearest(key, known)!r}")
    return known[key]


def nearest(word: str, known: Iterable[str]) -> str:
    import difflib

    return difflib.get_close_matches(word, list(known), n=1, cutoff=0)[0]


def _checked(entry: _Entry) -> object:
    setting, value, origin = entry
    if setting.is_list and isinstance(value, str):
        value = [value]
    try:
        return msgspec.convert(value, setting.annotation, strict=False)
    except msgspec.ValidationError as problem:
        choices = f"; use {', '.join(setting.choices)}" if setting.choices else ""
        raise SettingsError(f"bad value for {origin}: {problem}{choices}") from None
