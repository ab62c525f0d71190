"""Definitions and their extent, found by keywords and indentation, in whatever language."""

import functools
import re
from typing import NamedTuple

STRING = re.compile(r"""(["'])([^"'\n]*[A-Za-z]{3}[^"'\n]*)\1""")
WORD = re.compile(r"\w{3,}")
TOKEN = re.compile(r"[\w$]+|\S")

_DEFINITION = re.compile(
    r"""(?P<indent>[ \t]*)(?:(?:export|default|async|pub|public|private|static)\ )*
    (?: (?:def|function\*?|class|func|fn|struct|interface|enum)\ +(?:\([^)]*\)\ )?(?P<keyword>[\w$]+)
      | (?:(?!new\ )[\w<>\[\]]+\ \*?){0,3}
        (?!(?:if|for|while|switch|catch|return|function)\b)(?P<braced>[\w$]+)\ ?\([^()]*\)\ ?\{ )
    | (?:export\ )?(?:const\ |let\ |var\ |(?:module\.)?exports\.)?(?P<assigned>[\w$]+)\ *=(?!=)""",
    re.VERBOSE,
)
_EXPORT = re.compile(r"^(?:export |(?:module\.)?exports\b)(?: ?=? ?\{[^}]*|.*)", re.MULTILINE)
_PREAMBLE = re.compile(r"\s*(@|#(?!!)|//|/\*|\*)")  # decorators and comments
_CLOSER = re.compile(r"\s*([)\]}]|end\b)")


class Definition(NamedTuple):
    name: str
    start: int  # line numbers from 0, the end excluded
    end: int


def definitions(lines: list[str]) -> list[Definition]:
    """Functions and classes at any depth, and assignments at the margin."""
    return [
        Definition(name, _start(lines, number), _end(lines, number))
        for number, line in enumerate(lines)
        if (name := _name_defined_by(line))
    ]


def defined_names(text: str) -> set[str]:
    return set(filter(None, map(_name_defined_by, text.splitlines())))


def exported_names(text: str) -> set[str]:
    """Of JavaScript."""
    return set(TOKEN.findall(" ".join(_EXPORT.findall(text)))) & defined_names(text)


def redefinitions(text: str) -> int:
    names = [name for line in text.splitlines() if not line[:1].isspace() and (name := _name_defined_by(line))]
    return len(names) - len(set(names))


def whole_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")


@functools.lru_cache(maxsize=200_000)  # a file's drafts share nearly all their lines
def _name_defined_by(line: str) -> str:
    match = _DEFINITION.match(line)
    return (match["keyword"] or match["braced"] or match["assigned"]) if match else ""


def _start(lines: list[str], number: int) -> int:
    while number and _PREAMBLE.match(lines[number - 1]):
        number -= 1
    return number


def _end(lines: list[str], number: int) -> int:
    depth, last = indent_of(lines[number]), number
    for later in range(number + 1, len(lines)):
        line = lines[later]
        if line.strip():
            if indent_of(line) < depth or (indent_of(line) == depth and not _CLOSER.match(line)):
                break
            last = later
    return last + 1


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
