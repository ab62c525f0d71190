"""Reads the words of a task."""

import re

from surefoot.agent.guide.data import pattern
from surefoot.agent.guide.outline import defined_names, whole_word

_NAME = re.compile(r"(?<![\w./])[A-Za-z_$][\w$]*(?![\w/]|\.\w)|(?<=\w\.)[A-Za-z_]\w{2,}")
_QUOTED = re.compile(r"""(?<!\w)["'`]([^"'`\n]{4,})["'`]""")
_CALLED = re.compile(r"(?<![\w.])([A-Za-z_]\w+)\(")
_LITERAL = re.compile(r"\w+(?:[:/.@-]+\w+)+|\d{3,}")
COMPOUND_NAME = re.compile(r"\w+_\w+|[a-z]+[A-Z]\w+")
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)*")


def says(task: str, key: str) -> bool:
    """Whether the task has the wording that english.toml lists under `key`."""
    return bool(pattern(key).search(task))


def asks_for_change(task: str) -> bool:
    if says(task, "hands_off"):
        return False
    if says(task, "no_edit"):
        return says(task, "then_edit")
    return any(says(task, key) for key in ("action", "complaint", "renames"))


def only_removes(task: str) -> bool:
    return says(task, "removes") and not says(task, "puts_in")


def names_in(task: str) -> list[str]:
    """The words that could be names in code, in order."""
    return [name for name in dict.fromkeys(_NAME.findall(task)) if not pattern("filler").fullmatch(name)]


def quotes_in(task: str) -> list[str]:
    return _QUOTED.findall(task)


def literals_in(text: str) -> set[str]:
    """Addresses, paths, versions and long numbers."""
    return {each for each in _LITERAL.findall(text) if re.search(r"[/@\d]", each)}


def calls_in(task: str) -> list[str]:
    return _CALLED.findall(task)


def things_to_remove(task: str) -> list[str]:
    """The object of each "remove", without the place to remove it from."""
    return [match["thing"] for match in pattern("removes").finditer(task)]


def definitions_to_remove(task: str, text: str) -> list[str]:
    defined, things = defined_names(text), things_to_remove(task)
    named = [name for name in names_in(task) if name in defined]
    if any(map(pattern("pronoun").match, things)) and not says(task, "parts"):
        spoken_of = set(COMPOUND_NAME.findall(task))
        return [name for name in named if spoken_of == {name}]

    def is_whole_object(name: str, thing: str) -> bool:
        ends = (found.end() for found in whole_word(name).finditer(thing))
        return any(pattern("after_a_definition").match(thing, end) for end in ends)

    return [name for name in named if any(is_whole_object(name, thing) for thing in things)]
