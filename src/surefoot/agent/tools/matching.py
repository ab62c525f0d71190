"""Finds the one place that an edit means: exactly, or else line by line whatever the whitespace."""

import difflib
import re

from surefoot.agent.diff import shared_ends
from surefoot.agent.tools.base import ToolError
from surefoot.agent.tools.textfile import split_lines, with_endings_of
from surefoot.wire.text_format import fenced

_LISTED_MATCHES = 8
_CANDIDATE_LINES = 50
_COMPARED_CHARS = 200


def replace_once(text: str, old: str, new: str, name: str) -> str:
    """Everything outside the match stays as it is."""
    if not old and text:
        raise ToolError("old_empty")
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    exact = re.compile("(?=(" + r"\r?\n".join(map(re.escape, old.split("\n"))) + "))")  # finds overlapping matches too
    spans = [match.span(1) for match in exact.finditer(text) if not _splits_a_line_ending(text, match.start())]
    if len(spans) == 1:
        return _splice(text, *spans[0], new)
    if len(spans) > 1:
        raise _ambiguous([text.count("\n", 0, start) for start, _ in spans[:_LISTED_MATCHES]], len(spans))
    return _replace_lines(text, old, new, name)


def smallest_edit(before: str, after: str) -> tuple[str, str]:
    """The `old` and `new` with which `replace_once` turns one text into the other: whole lines, and few of them."""
    old, new = split_lines(before), split_lines(after)
    head, tail = shared_ends(old, new)
    while head or tail:
        part = "".join(old[head : len(old) - tail])
        if part and before.find(part) == before.rfind(part):
            break
        context = len(old) - head - tail or 1
        head, tail = max(0, head - context), max(0, tail - context)
    return "".join(old[head : len(old) - tail]), "".join(new[head : len(new) - tail])


def _splits_a_line_ending(text: str, position: int) -> bool:
    return position > 0 and text.startswith("\r\n", position - 1)


def _replace_lines(text: str, old: str, new: str, name: str) -> str:
    lines = split_lines(text)
    filled = [number for number, line in enumerate(lines) if line.strip()]
    have = [_squeezed(lines[number]) for number in filled]
    old_lines = [line for line in old.split("\n") if line.strip()]
    want = [_squeezed(line) for line in old_lines]
    starts = [at for at, line in enumerate(have) if want and line == want[0] and have[at : at + len(want)] == want]
    if len(starts) > 1:
        raise _ambiguous([filled[at] for at in starts[:_LISTED_MATCHES]], len(starts))
    if not starts:
        raise _not_found(lines, old_lines, name)
    matched = filled[starts[0] : starts[0] + len(want)]
    start = sum(map(len, lines[: matched[0]]))
    block = "".join(lines[matched[0] : matched[-1] + 1])
    if not new.strip():
        return _splice(text, start, start + len(block), "")
    indents = {_indent(theirs): _indent(lines[n]) for theirs, n in reversed([*zip(old_lines, matched, strict=True)])}
    shifted = "\n".join(_reindented(line, indents) for line in new.strip("\n").split("\n"))
    return _splice(text, start, start + len(block.rstrip("\r\n")), shifted)


def _splice(text: str, start: int, end: int, new: str) -> str:
    through_line_end = text[start : text.find("\n", end) + 1]
    return text[:start] + with_endings_of(through_line_end or text, new) + text[end:]


def _squeezed(line: str) -> str:
    """Spaces count only where they keep two words apart."""
    return " ".join(re.findall(r"\w+|\S", line))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindented(line: str, indents: dict[str, str]) -> str:
    """`indents` maps the model's indentation to the file's."""
    known = max((theirs for theirs in indents if line.startswith(theirs)), key=len, default=None)
    if known is None or not line.strip():
        return line
    rest = line[len(known) :]
    deeper = _indent(rest).replace("    ", "\t") if "\t" in indents[known] else _indent(rest)
    return indents[known] + deeper + rest.lstrip(" \t")


def _ambiguous(lines: list[int], count: int) -> ToolError:
    return ToolError("ambiguous", count=count, lines=", ".join(str(line + 1) for line in lines))


def _not_found(lines: list[str], old_lines: list[str], name: str) -> ToolError:
    """Shared words narrow the file to a few lines, and likeness to the longest line of `old` picks one."""
    anchor = max(old_lines, key=len, default="")
    words = set(re.findall(r"\w+", anchor))
    ranked = sorted(range(len(lines)), key=lambda n: -len(words.intersection(re.findall(r"\w+", lines[n]))))

    def likeness(number: int) -> float:
        line = lines[number].strip()[:_COMPARED_CHARS]
        return difflib.SequenceMatcher(None, anchor.strip()[:_COMPARED_CHARS], line).ratio()

    best = max(ranked[:_CANDIDATE_LINES], key=likeness, default=0)
    first = max(0, best - (old_lines.index(anchor) if old_lines else 0) - 2)
    nearest = "".join(lines[first : first + len(old_lines) + 4]).replace("\r\n", "\n")
    return ToolError("not_found", name=name, line=first + 1, fenced=fenced(nearest))
