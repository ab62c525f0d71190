"""Notices text that has begun to repeat itself."""

import re

from surefoot.guard.markup import TAG, only_tags

_STRIDE = 256  # checks fall on multiples of this, so that chunking cannot move them
CERTAIN = 2048  # this many characters of one phrase over and over are a loop
_CERTAIN_IN_CODE = 16384
_SUSPECT = 400  # enough, when the reply also ran into the token limit

_PROBE = 200
_LEAST_REPEATS = 5
_WORDS = re.compile(r"[^\W\d_]{2}")


def _repeated_unit(text: str, least: int) -> str:
    """What the last `least` characters or more keep repeating; empty if they do not."""
    if len(text) < least or (earlier := text.rfind(text[-_PROBE:], -_CERTAIN_IN_CODE, -1)) < 0:
        return ""
    period = len(text) - _PROBE - earlier
    span = max(least, _LEAST_REPEATS * period)
    return text[-period:] if span <= len(text) and text[-span:-period] == text[period - span :] else ""


class LoopWatch:
    """Watches one stream of text. `request` is what the user wrote: they may have asked for the repetition."""

    def __init__(self, request: str) -> None:
        self.room = _STRIDE  # characters until the next check
        self._request = request
        self._pieces: list[str] = []
        self._tail = ""

    def add(self, text: str) -> bool:
        """Take at most `room` characters, and say whether a check is due."""
        self._pieces.append(text)
        self.room -= len(text)
        if self.room:
            return False
        self._tail = self._recent()
        self._pieces, self.room = [], _STRIDE
        return True

    def certain(self, *, in_code: bool = False, in_call: bool = False) -> str:
        """The unit of a loop. Rows of data repeat for good reasons, and so may anything in a call's arguments."""
        if not (unit := _repeated_unit(self._tail, CERTAIN)):
            return ""
        if in_call:
            twice = unit * 2
            tag = TAG.search(twice)
            if tag and only_tags(twice[tag.start() : tag.start() + len(unit)]):
                return unit
            repeats_calls = any(tag.lastgroup in ("opener", "head") for tag in TAG.finditer(twice))
            return _repeated_unit(self._tail, _CERTAIN_IN_CODE) if repeats_calls else ""
        if in_code or "|" in unit or not _WORDS.search(unit) or self._asked_for(unit):
            return _repeated_unit(self._tail, _CERTAIN_IN_CODE)
        return unit

    def suspect(self) -> bool:
        unit = _repeated_unit(self._recent(), _SUSPECT)
        return bool(unit) and not self._asked_for(unit)

    def _asked_for(self, unit: str) -> bool:
        phrase = max(re.split(r"[.!?\n]", unit * 2), key=len).strip()[: len(unit)]
        return len(phrase) > 3 and phrase in self._request

    def _recent(self) -> str:
        return (self._tail + "".join(self._pieces))[-_CERTAIN_IN_CODE:]


def without_loop(text: str, request: str) -> str:
    """Keep one round of the first loop, and what follows it."""
    if len(text) < CERTAIN:
        return text
    watch, fences = LoopWatch(request), 0
    for end in range(_STRIDE, len(text) + 1, _STRIDE):
        watch.add(text[end - _STRIDE : end])
        fences += text.count("```", end - _STRIDE, end)
        if unit := watch.certain(in_code=fences % 2 == 1):
            return _collapsed(text, end, len(unit))
    return text


def _collapsed(text: str, inside: int, period: int) -> str:
    start, end = inside - period, inside
    while start and text[start - 1] == text[start - 1 + period]:
        start -= 1
    while end < len(text) and text[end] == text[end - period]:
        end += 1
    return text[: start + period] + text[end - (end - start) % period :]
