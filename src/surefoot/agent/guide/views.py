"""What the model is shown of a file, and how free it is to change that."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from surefoot.agent.guide.outline import definitions
from surefoot.agent.guide.relevance import by_relevance
from surefoot.agent.guide.task import calls_in, names_in

_LONGEST_PART = 2000  # characters; beyond this a small model loses its place, and copying takes long
_LINES_AROUND = 12
_MOST_CALLED = 2
_EXPRESSION = re.compile(r"^[ \t]+(?:return|(?:el)?if|while|for \w+ in|[\w$., ]+ [-+*]?=) (?=\S)", re.MULTILINE)

Span = tuple[int, int]  # line numbers from 0, the end excluded


class View(NamedTuple):
    """A file cut in three, of which the model sees the middle."""

    head: str
    part: str
    tail: str
    gap: int = 0  # if set, only the rest of the line from this character of the part may change


def views_of(task: str, text: str) -> list[View]:
    """Best first. A model that spoils the rest of a file cannot do so when it sees only the part that matters."""
    lines = text.splitlines(keepends=True)
    if len(text) <= _LONGEST_PART:
        return [View("", text, ""), *(_cut(lines, span) for span in _named(task, lines))]
    spans = _named(task, lines) or _ranked(task, lines, _fitting(lines))[:1] or [_neighbourhood(task, lines)]
    called = _fitting(lines, calls_in(_cut(lines, spans[0]).part))
    return [_cut(lines, span) for span in dict.fromkeys([*spans, *called[:_MOST_CALLED]])]


def gaps_in(task: str, text: str) -> Iterator[View]:
    """Each expression blanked out in turn. A model copies a bug that it sees, but may get the line right afresh."""
    views = views_of(task, text)
    for view in views if len(text) > _LONGEST_PART else views[:1]:
        lines = view.part.splitlines(keepends=True)
        spans = _innermost(_fitting(lines))
        for span in dict.fromkeys([*_named(task, lines), *_ranked(task, lines, spans), *spans]):
            before, definition, _, _ = _cut(lines, span)
            for expression in reversed(list(_EXPRESSION.finditer(definition))):
                yield view._replace(gap=len(before) + expression.end())


def _cut(lines: list[str], span: Span) -> View:
    start, end = span
    return View("".join(lines[:start]), "".join(lines[start:end]), "".join(lines[end:]))


def _fitting(lines: list[str], names: list[str] | None = None) -> list[Span]:
    spans = [(start, end) for name, start, end in definitions(lines) if names is None or name in names]
    return [(start, end) for start, end in spans if sum(map(len, lines[start:end])) <= _LONGEST_PART]


def _innermost(spans: list[Span]) -> list[Span]:
    """The spans come in order, so only the next one can show that a span has another inside."""
    return [span for span, after in zip(spans, [*spans[1:], None], strict=False) if not after or after[0] >= span[1]]


def _named(task: str, lines: list[str]) -> list[Span]:
    return _ranked(task, lines, _innermost(_fitting(lines, names_in(task))))[:3]


def _ranked(task: str, lines: list[str], spans: list[Span]) -> list[Span]:
    parts = {f"_{index}": "".join(lines[start:end]) for index, (start, end) in enumerate(spans)}
    span_of = dict(zip(parts, spans, strict=True))
    return [span_of[key] for key in by_relevance(task, parts)]


def _neighbourhood(task: str, lines: list[str]) -> Span:
    best = _ranked(task, lines, [(number, number + 1) for number in range(len(lines))])
    middle = best[0][0] if best else len(lines)
    return max(0, middle - _LINES_AROUND), middle + _LINES_AROUND
