"""A sloppy draft still shows which lines are meant. Where the task says what becomes of them, that is done exactly."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import permutations

from surefoot.agent.guide.outline import WORD, defined_names, whole_word
from surefoot.agent.guide.relevance import by_relevance
from surefoot.agent.guide.task import NUMBER, literals_in, only_removes, quotes_in, things_to_remove

_MOST_VALUES = 6
_ALIKE = 0.8


def exact_readings(task: str, before: str, draft: str) -> Iterator[str]:
    old_lines, new_lines = before.split("\n"), draft.split("\n")
    meant = set(old_lines) - set(new_lines)
    was, now = "\n".join(meant), "\n".join(set(new_lines) - set(old_lines))
    for old, new in [*_swaps(task, was, now), *_respellings(task, was)]:
        yield "\n".join(new.join(whole_word(old).split(line)) if line in meant else line for line in old_lines)
    if only_removes(task) and (unwanted := _spoken_of(task, meant)):
        yield "\n".join(line for line in old_lines if line not in unwanted)


def with_addresses_as_given(task: str, before: str, draft: str) -> str:
    """A new address that is nearly one in the task was copied wrongly."""
    given = [each for each in literals_in(task) if "@" in each or "://" in each]
    missing = [address for address in given if address not in draft and address not in before]
    for wrong in literals_in(draft) - literals_in(before) - set(given):
        for right in get_close_matches(wrong, missing, 1, _ALIKE):
            draft = right.join(whole_word(wrong).split(draft))
    return draft


def _swaps(task: str, was: str, now: str) -> Iterator[tuple[str, str]]:
    """The draft has put one of the task's values in place of another."""
    for values in (NUMBER.findall(task), quotes_in(task)):
        for old, new in permutations(dict.fromkeys(values[:_MOST_VALUES]), 2):
            if whole_word(old).search(was) and not whole_word(old).search(now) and whole_word(new).search(now):
                yield old, new


def _respellings(task: str, was: str) -> Iterator[tuple[str, str]]:
    """The task quotes a word of those lines, and then one much like it."""
    quoted, present = WORD.findall(" ".join(quotes_in(task)[:_MOST_VALUES])), set(WORD.findall(was))
    absent = [word for word in quoted if word not in present]
    for old in present.intersection(quoted):
        yield from ((old, new) for new in get_close_matches(old, absent, 1, _ALIKE))


def _spoken_of(task: str, lines: set[str]) -> set[str]:
    """Those that name the thing to remove, or else the one most like the task."""
    statements = {line: "" for line in sorted(lines) if not (defined_names(line) or line.endswith((":", "{")))}
    return set(by_relevance(" ".join(things_to_remove(task)), statements) or by_relevance(task, statements)[:1])
