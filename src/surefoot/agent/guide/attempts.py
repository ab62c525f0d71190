"""The order in which files, and views of them, are put to the model."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, cycle, islice, zip_longest
from typing import NamedTuple

from surefoot.agent.guide.views import View, gaps_in, views_of

_TRIES_ON_THE_RUNNER_UP = 2
_TRIES_WITH_A_CHECK = 12
_WARM = 0.7


class Attempt(NamedTuple):
    name: str
    view: View
    temperature: float = 0.0
    doubts: int = 0  # about whatever comes of it


def cautious_attempts(task: str, files: Mapping[str, str], tries: int) -> Iterator[Attempt]:
    """Pressed to change the wrong file, the model will. After a look at each, only the likeliest get more `tries`."""
    looks = [_looks(task, name, text) for name, text in files.items()]
    yield from (each[0] for each in looks)
    runner_up = [look._replace(doubts=1) for each in looks[1:2] for look in each]
    yield from _in_turns([islice(_again(looks[0]), tries), islice(_again(runner_up), _TRIES_ON_THE_RUNNER_UP)])


def bold_attempts(task: str, files: Mapping[str, str]) -> Iterator[Attempt]:
    """For when a check tells good from bad: more tries, on every file, and gaps to fill."""
    looks = list(_in_turns(_looks(task, name, text) for name, text in files.items()))
    yield from looks[: len(files)]
    gaps = _in_turns([Attempt(name, view) for view in gaps_in(task, text)] for name, text in files.items())
    yield from islice(_in_turns([gaps, _again(looks, tried=len(files))]), _TRIES_WITH_A_CHECK)


def _looks(task: str, name: str, text: str) -> list[Attempt]:
    return [Attempt(name, view) for view in views_of(task, text)]


def _again(looks: list[Attempt], tried: int = 1) -> Iterator[Attempt]:
    """The rest of them, and then all of them over and over with sampling."""
    return chain(looks[tried:], cycle(look._replace(temperature=_WARM) for look in looks))


def _in_turns(queues: Iterable[Iterable[Attempt]]) -> Iterator[Attempt]:
    return (attempt for turn in zip_longest(*queues) for attempt in turn if attempt)
