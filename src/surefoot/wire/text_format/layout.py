"""Where each argument of a tool stands. The prompt, the grammar and the reader all follow this."""

import re
from typing import Literal, NamedTuple

from surefoot.json_schema import properties_of, required_of
from surefoot.messages import Json, Tool

MARK = "@"
FENCE = "```"
MARKDOWN = (".md", ".mdx", ".markdown")  # files that are expected to hold fences of their own
ANSWER = "@answer "  # leads prose, so that a model picks between names rather than sliding into chat

_WHOLE_FILE = re.compile(r"contents?|file_?text", re.IGNORECASE)
_CODE = re.compile(r"(old|new)(_?(str|string|text|source))?|patch|code", re.IGNORECASE)
_ONE_LINE = re.compile(r".*(path|file|name|pattern|url)", re.IGNORECASE)

Form = Literal["json", "line", "fence", "line or fence"]


class Argument(NamedTuple):
    name: str
    schema: Json
    required: bool
    form: Form

    @property
    def keeps_final_newline(self) -> bool:
        """A file ends in the newline before the closing fence. A snippet does not, since it may be part of a line."""
        return bool(_WHOLE_FILE.fullmatch(self.name))


class Layout(NamedTuple):
    arguments: dict[str, Argument]  # required ones first
    headline: Argument | None  # may follow the tool's name on its line
    unlabelled: Argument | None  # the only required fence, which needs no name


def layout_of(tool: Tool) -> Layout:
    properties = properties_of(tool.schema)
    required = required_of(tool.schema)
    names = [*required, *(name for name in properties if name not in required)]
    arguments = {
        name: Argument(name, schema := properties.get(name, {}), name in required, _form(name, schema))
        for name in names
    }
    first = arguments[required[0]] if required else None
    fences = [argument for argument in arguments.values() if argument.required and argument.form == "fence"]
    return Layout(
        arguments,
        headline=first if first and first.form in ("line", "line or fence") else None,
        unlabelled=fences[0] if len(fences) == 1 else None,
    )


def _form(name: str, schema: Json) -> Form:
    if schema.get("type") != "string":
        return "json"
    if "enum" in schema or _ONE_LINE.fullmatch(name):
        return "line"
    return "fence" if _WHOLE_FILE.fullmatch(name) or _CODE.fullmatch(name) else "line or fence"
