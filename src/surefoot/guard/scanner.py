"""Splits a reply's text, as it streams, into prose, reasoning and calls.

Prose goes out at once. At a character that may begin a tag or a code fence the scanner waits for just enough text to
decide, and it decides from a bounded window, so chunking cannot change the result. From the first thing that may be a
call it holds everything, and reads that once, when the reply has ended.

A tag is prose inside code, and where a sentence mentions it: "Qwen wraps calls in <tool_call> tags". Reasoning that
opens after prose is held until its closing tag comes; if none does, the opening tag was a stray and the rest is prose.
"""

import re

from surefoot.guard.faults import Fault
from surefoot.guard.formats import Draft, read_calls
from surefoot.guard.markdown import Markdown
from surefoot.guard.markup import LONGEST_TAG, REASONING, TAG, UNFINISHED_TAG, skip_space
from surefoot.guard.repair import Toolbox
from surefoot.guard.untagged import is_undecided, may_begin_call, read_untagged
from surefoot.messages import TextDelta, ThinkingDelta

Delta = TextDelta | ThinkingDelta

_NOTABLE = re.compile(r"[<\[`~\n]")
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[.,;:)?!\"'`…]")
_REST_OF_LINE = re.compile(r"[ \t]*[^\s<[]")
_MOST_DOUBTS = 16  # each may cost a pass over the rest of the text


class Scanner:
    """Without a toolbox no call is expected, and the tags of calls are prose. A `closer` starts it in reasoning."""

    def __init__(self, toolbox: Toolbox | None, closer: str = "") -> None:
        self.drafts: list[Draft] = []
        self.drafts_before_prose = 0  # how many of them have prose after them
        self.fault: Fault | None = None  # why what looked like a call could not be read
        self.removed: dict[str, str] = {}  # the first tag of each role that was dropped
        self.markdown = Markdown()
        self._toolbox = toolbox
        self._closer = closer  # ends the reasoning that the text is in
        self._aside: list[Delta] | None = None  # that reasoning, while it may yet prove to be prose
        self._missing_closers: set[str] = set()
        self._last_thought = ""
        self._undecided = ""
        self._held: list[str] = []
        self._gap: list[str] | None = []  # blank text since the start or a tag, shown only if prose follows
        self._has_prose = False
        self._starts_line = False
        self._ended = False
        self._doubts = 0
        self._out: list[Delta] = []

    @property
    def holding(self) -> bool:
        return bool(self._held)

    def feed(self, text: str) -> list[Delta]:
        if self._held:
            self._held.append(text)
            return []
        if self._gap is None and not (self._undecided or self._starts_line or _NOTABLE.search(text)):
            self.markdown.saw(text)
            return [TextDelta(text)]
        return self._scan(self._undecided + text)

    def finish(self, *, cut: bool = False) -> list[Delta]:
        """In a reply that was `cut`, reasoning needs no closing tag."""
        self._ended = True
        deltas = self._scan("".join(self._held) + self._undecided)
        while self._aside and not cut:
            prose = "".join(delta.text for delta in self._aside)
            self._missing_closers.add(self._closer)
            self._aside, self._closer = None, ""
            deltas += self._scan(prose)
        return deltas + (self._aside or [])

    def _scan(self, text: str) -> list[Delta]:
        """Each step returns the position that it reached; one that cannot advance needs more text."""
        self._out, position = [], 0
        while position < len(text):
            if self._closer:
                step = self._reasoning
            elif self._gap is not None:
                step = self._blank
            else:
                step = self._line if self._starts_line else self._prose
            if (reached := step(text, position)) == position:
                break
            position = reached
        self._undecided = text[position:]
        return self._out

    def _reasoning(self, text: str, position: int) -> int:
        if text.startswith(self._closer, position) and self._last_thought != "`":
            end = position + len(self._closer)
            self._out += self._aside or []
            self._aside, self._closer = None, ""
            return end
        if not self._ended and len(text) - position < len(self._closer) and self._closer.startswith(text[position:]):
            return position
        end = found if (found := text.find(self._closer[0], position + 1)) >= 0 else len(text)
        (self._out if self._aside is None else self._aside).append(ThinkingDelta(text[position:end]))
        self._last_thought = text[end - 1]
        return end

    def _blank(self, text: str, position: int) -> int:
        if self._gap is not None and (end := skip_space(text, position)) > position:
            self._gap.append(text[position:end])
            return end
        return self._line(text, position)

    def _line(self, text: str, position: int) -> int:
        """The start of a line is where a call may begin without a tag."""
        toolbox, opens_reply = self._toolbox, not self._has_prose and not self.drafts
        if not toolbox or self.markdown.in_fence or self._doubts > _MOST_DOUBTS:
            return self._prose(text, position)
        window = text[position : position + LONGEST_TAG]
        if may_begin_call(window, toolbox, opens_reply=opens_reply) and self._place() != "code":
            if not self._ended:
                return self._hold(text, position)
            try:
                drafts, end = read_untagged(text, position, toolbox, opens_reply=opens_reply)
            except Fault as fault:
                return self._give_up(text, fault)
            if drafts:
                return self._accept(drafts, end)
            self._doubts += 1
        elif self._may_grow(text, position) and is_undecided(window, toolbox, opens_reply=opens_reply):
            return position
        return self._prose(text, position)

    def _prose(self, text: str, position: int) -> int:
        notable = _NOTABLE.search(text, position)
        if not notable or notable.start() > position:
            return self._show(text, position, notable.start() if notable else len(text))
        if notable[0] in "`~\n":
            end = self.markdown.step(text, position, ended=self._ended, after_gap=self._gap is not None)
            return self._show(text, position, end) if end > position else position
        if self.markdown.in_fence:
            return self._show(text, position, position + 1)
        tag = TAG.match(text, position)
        next_to_end = tag and len(text) < tag.end() + 2  # two more characters show whether a sentence goes on
        if self._may_grow(text, position) and (next_to_end or UNFINISHED_TAG.fullmatch(text, position)):
            return position
        return self._tag(tag) if tag else self._show(text, position, position + 1)

    def _tag(self, tag: re.Match[str]) -> int:
        text, role = tag.string, tag.lastgroup or ""
        place = self._place()
        goes_on = bool(_SENTENCE_GOES_ON.match(text, tag.end())) and not tag[0].endswith("=")
        of_calls = role not in ("think", "unthink", "frame")
        if place == "code" or (of_calls and not self._toolbox) or self._ends_element(tag[0]):
            return self._mention(tag)
        if self._toolbox and role in ("opener", "head"):
            if goes_on and place not in ("start", "line"):
                return self._mention(tag)
            if not self._ended:
                return self._hold(text, tag.start())
            return self._read_calls(self._toolbox, tag, doubtful=goes_on or place == "sentence")
        if place == "sentence" or (goes_on and (of_calls or place != "start")):
            return self._mention(tag)
        if _spoils_the_rest(tag) and not self._ended:
            return self._hold(text, tag.start())
        return self._remove(tag, role)

    def _ends_element(self, tag: str) -> bool:
        """As in `<function>f</function>`, which is ordinary XML."""
        opener = tag.replace("</", "<")
        return self.markdown.has_seen(opener) and not TAG.match(opener)

    def _remove(self, tag: re.Match[str], role: str) -> int:
        self.removed.setdefault(role, tag[0])
        self._gap = []
        if role == "think" and REASONING[tag[0]] not in self._missing_closers:
            self._closer = REASONING[tag[0]]
            is_special_token = "|" in tag[0]  # which no model writes by accident
            self._aside = [] if self._has_prose and not is_special_token else None
        elif role == "stump":
            self.fault = Fault("cut_call")
        elif role == "inner" and self.drafts:
            self.fault = Fault("malformed_call", "A value holds the tags that end a call, so its end is unclear.")
        return len(tag.string) if _spoils_the_rest(tag) else tag.end()

    def _read_calls(self, toolbox: Toolbox, tag: re.Match[str], *, doubtful: bool) -> int:
        """In mid-sentence, what does not parse or has the sentence going on after it is an example."""
        text = tag.string
        if doubtful:
            self._doubts += 1
            if self._doubts > _MOST_DOUBTS:
                return self._mention(tag)
        try:
            drafts, end = read_calls(text, tag.start(), toolbox.argument_names)
        except Fault as fault:
            has_begun = skip_space(text, tag.end()) < len(text) and not _SENTENCE_GOES_ON.match(text, tag.end())
            if doubtful and not (fault.kind == "cut_call" and has_begun):
                return self._mention(tag)
            return self._give_up(text, fault)
        if doubtful and _REST_OF_LINE.match(text, end):
            return self._show(text, tag.start(), end)
        return self._accept(drafts, end)

    def _accept(self, drafts: list[Draft], end: int) -> int:
        self.drafts += drafts
        self._gap = []
        return end

    def _give_up(self, text: str, fault: Fault) -> int:
        self.fault = fault
        return len(text)

    def _place(self) -> str:
        return self.markdown.place() if self._gap is None else "line" if self._has_prose else "start"

    def _may_grow(self, text: str, position: int) -> bool:
        return not self._ended and len(text) - position < LONGEST_TAG

    def _hold(self, text: str, position: int) -> int:
        self._held = [text[position:]]
        return len(text)

    def _mention(self, tag: re.Match[str]) -> int:
        end = self._show(tag.string, tag.start(), tag.end())
        self.markdown.saw_tag()
        return end

    def _show(self, text: str, start: int, end: int) -> int:
        prose = text[start:end]
        if self._gap is not None:
            if self._has_prose or not (self.removed or self.drafts or self._last_thought):
                prose = "".join(self._gap) + prose
            self._gap, self._has_prose, self.drafts_before_prose = None, True, len(self.drafts)
        self.markdown.saw(prose)
        self._starts_line = prose.endswith("\n")
        self._out.append(TextDelta(prose))
        return end


def _spoils_the_rest(tag: re.Match[str]) -> bool:
    """What follows is a made-up result, or the arguments of a call that has lost its beginning."""
    return tag.lastgroup == "result" or (tag.lastgroup == "inner" and not tag[0].startswith(("</", "<|close|>")))
