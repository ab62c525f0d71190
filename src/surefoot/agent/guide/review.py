"""Judges a draft without running it."""

import re
from pathlib import Path

from surefoot.agent.guide.data import is_kind
from surefoot.agent.guide.imports import undefined_names
from surefoot.agent.guide.outline import STRING, WORD, defined_names, exported_names, redefinitions, whole_word
from surefoot.agent.guide.relevance import by_relevance
from surefoot.agent.guide.task import NUMBER, calls_in, names_in, only_removes, quotes_in, says, things_to_remove
from surefoot.agent.tools.syntax import syntax_error
from surefoot.agent.tools.textfile import TextFile

_COMMENT = re.compile(r"(^|\s)(#|//).*", re.MULTILINE)
_ELISION = re.compile(r"^\s*((#|//) *)?\.\.\.|(#|//).*\b(rest of|remains? the same|unchanged)\b", re.MULTILINE)
_NAME_OR_NUMBER = re.compile(r"\d+(?:\.\d+)+|\w+")
_NEW_WORDS_IN_A_FIX = 5
_LONGEST_WANTED_QUOTE = 30
_KEY = re.compile(r"""^[ \t]*["']?([\w.-]+)["']?[ \t]*[:=]""", re.MULTILINE)


def flaw(task: str, name: str, before: str, after: str) -> str:
    """Why the draft must not be written; empty if it may be."""
    if _substance(task, after) == _substance(task, before):
        return "unchanged"
    if syntax_error(Path(name), TextFile(after.encode())):
        return "syntax"
    if len(_ELISION.findall(after)) > len(_ELISION.findall(before)):
        return "elided"
    if _has_new_undefined_name(name, before, after):
        return "undefined name"
    if redefinitions(after) > redefinitions(before):
        return "defined twice"
    if _lost_unasked(task, _entries(name, before) - _entries(name, after)):
        return "lost code"
    return ""


def doubts(task: str, before: str, after: str) -> int:
    """How many signs there are that another draft would be better."""
    if only_removes(task):
        return _doubts_about_a_removal(task, before, after)
    return _left_undone(task, before, after) + _done_unasked(task, before, after)


def _doubts_about_a_removal(task: str, before: str, after: str) -> int:
    old_lines, new_lines = set(before.splitlines()), set(after.splitlines())
    gone = [_words(line) for line in old_lines - new_lines]
    rewritten = [line for line in new_lines - old_lines if not any(_words(line) <= words for words in gone)]
    things = " ".join(things_to_remove(task))
    remains = [f"{name}(" for name in calls_in(things)] + quotes_in(things)
    return len(rewritten) + sum(map(after.count, remains)) + (len(after) >= len(before))


def _left_undone(task: str, before: str, after: str) -> int:
    wanted = [*calls_in(task), *(quote for quote in quotes_in(task) if before and quote not in before)]
    wanted = [each for each in wanted if len(each) <= _LONGEST_WANTED_QUOTE]
    missing = [each for each in wanted if not whole_word(each).search(after)]
    numbers, old_numbers = set(NUMBER.findall(task)), set(NUMBER.findall(before))
    new_numbers = numbers - old_numbers if numbers & old_numbers else set()
    return len(missing) + bool(new_numbers and new_numbers.isdisjoint(NUMBER.findall(after)))


def _done_unasked(task: str, before: str, after: str) -> int:
    said = set(WORD.findall(task.lower()))
    old_lines, new_lines = set(before.splitlines()), set(after.splitlines())
    was, now = "\n".join(old_lines - new_lines), "\n".join(new_lines - old_lines)
    lost_strings = {text for _, text in STRING.findall(was) if text not in after}
    reworded = [text for text in lost_strings if said.isdisjoint(WORD.findall(text.lower()))]
    lost_words = _words(was) - _words(now) - _words(task)
    is_hidden = not (exported_names(before) & defined_names(after)) <= exported_names(after)
    novel = _words(STRING.sub("", now)) - _words(before) - _words(task)
    bloat = len(novel) // _NEW_WORDS_IN_A_FIX if before and not says(task, "adds_code") else 0
    return len(reworded) + (len(lost_words) > 1) + is_hidden + bloat


def _lost_unasked(task: str, lost: set[str]) -> set[str]:
    if not any(says(task, key) for key in ("removes", "renames", "replaces")):
        return lost
    spoken_of = by_relevance(" ".join(things_to_remove(task)) or task, dict.fromkeys(lost, ""))
    return lost - {*spoken_of, *names_in(task)}


def _words(text: str) -> set[str]:
    return set(_NAME_OR_NUMBER.findall(_COMMENT.sub("", text)))


def _substance(task: str, text: str) -> list[str]:
    """What a change has to touch: a new comment alone does not do a task that is not about comments."""
    if says(task, "layout"):
        return text.rstrip().splitlines()
    return _COMMENT.sub("", text).split()


def _has_new_undefined_name(name: str, before: str, after: str) -> bool:
    if not (name.endswith(".py") and (undefined := undefined_names(after))):
        return False
    return bool(undefined - undefined_names(before)) and not syntax_error(Path(name), TextFile(before.encode()))


def _entries(name: str, text: str) -> set[str]:
    return set(_KEY.findall(text)) if is_kind(name, "configuration") else defined_names(text)
