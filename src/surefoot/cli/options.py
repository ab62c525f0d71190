"""Flags made from the settings, so that a setting is declared once."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from msgspec import inspect

from surefoot.settings.index import SETTINGS, Setting
from surefoot.settings.load import load_settings

Command = Callable[..., Any]

MODEL_GROUPS = ("backend", "engine", "context", "guard")
"""The groups of every command that runs a guarded turn."""

_MAY_BE_PATHS = ("model", "engine")

project_option = click.option(
    "-C",
    "project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    metavar="DIR",
    help="The project folder. [default: the current one]",
)


def with_flags(*names: str, without: str = "") -> Callable[[Command], Command]:
    """Add a flag for each named setting or group, in that order, and pass those that the user gave as `flags`."""
    named = {s.name: s for name in names for s in SETTINGS.values() if name in (s.group, s.name)}
    chosen = [setting for setting in named.values() if not setting.file_only and setting.name != without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collect(**arguments: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            values = {setting.name: arguments.pop(setting.name) for setting in chosen}
            flags = {name: value for name, value in values.items() if source(name) is ParameterSource.COMMANDLINE}
            return command(flags=flags, **arguments)

        decorated: Command = collect
        for setting in reversed(chosen):
            decorated = _option(setting)(decorated)
        return decorated

    return decorate


def with_settings(*names: str, without: str = "") -> Callable[[Command], Command]:
    """Like `with_flags`, but pass the loaded `settings`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def load(flags: dict[str, object], **arguments: Any) -> Any:
            return command(settings=load_settings(flags), **arguments)

        return with_flags(*names, without=without)(load)

    return decorate


agent_flags = with_flags("agent", *MODEL_GROUPS, without="min_tool_tokens")  # the agent sizes its own replies


def _option(setting: Setting) -> Callable[[Command], Command]:
    """Click checks no value: the loader does, so that a bad one fails alike in a flag, a variable and the file."""
    shows_default = setting.default not in (None, "", ())
    description = f"{setting.description} [default: {setting.default}]" if shows_default else setting.description
    if isinstance(setting.shape, inspect.BoolType):
        return click.option(f"{setting.flag}/--no-{setting.flag[2:]}", setting.name, help=description)
    metavar, completer = _looks(setting)
    return click.option(
        setting.flag,
        setting.name,
        multiple=setting.is_list,
        metavar=metavar,
        help=description,
        shell_complete=completer.shell_complete,
    )


def _looks(setting: Setting) -> "tuple[str, click.ParamType[Any]]":
    """How the value appears in `--help`, and the type that completes it."""
    if setting.choices:
        return f"[{'|'.join(setting.choices)}]", click.Choice(setting.choices)
    if isinstance(setting.shape, inspect.IntType | inspect.FloatType):
        return "N", click.STRING
    return "TEXT", click.Path() if setting.name in _MAY_BE_PATHS else click.STRING
