"""Asked to change one setting, a small model changes those that look like it too."""

from typing import NamedTuple

from surefoot.agent.guide.outline import indent_of
from surefoot.agent.guide.relevance import terms_of


class _Change(NamedTuple):
    old_line: str
    place: set[str]  # the task's terms that the old line and its section have
    value: set[str]  # the task's terms that the change brings in


def with_other_settings_back(task: str, before: str, draft: str) -> str:
    old, new, terms = before.split("\n"), draft.split("\n"), terms_of([task])
    if len(old) != len(new):
        return draft
    changes = {}
    for number, (was, now) in enumerate(zip(old, new, strict=True)):
        if was != now:
            place, value = terms_of([was, _section_of(old, number)]), terms_of([now]) - terms_of([was])
            changes[number] = _Change(was, terms & place, terms & value)
    for number, change in changes.items():
        if any(_is_echo(change, other) for other in changes.values()):
            new[number] = old[number]
    return "\n".join(new)


def _is_echo(change: _Change, other: _Change) -> bool:
    """Whether the task fits the other change in every way and more, or gives the value of its twin alone."""
    fits_less = change.place < other.place and change.value <= other.value
    return fits_less or (change.old_line == other.old_line and bool(other.value) and not change.value)


def _section_of(lines: list[str], number: int) -> str:
    above = filter(str.strip, reversed(lines[:number]))
    return next((line for line in above if line[0] == "[" or indent_of(line) < indent_of(lines[number])), "")
