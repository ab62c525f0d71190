"""Reads a reply in the text format as it arrives.

Work goes a line at a time. A line is prose, a call's first line, one of its arguments, or part of a fence. Prose is
passed on as soon as its start rules out a call. A call's arguments leave as pieces of JSON, and the closing brace
comes only if no fence is open, so a call that was cut stays cut for the guard to see.

A bare three-tick line may close a fence or open one inside it. In a Markdown file, the last that can close it does.
Anywhere else the first does, and another one after it means that the model must be asked again.
"""

import msgspec

from surefoot.errors import Garbled
from surefoot.messages import CallDelta, Conversation, Finished, RawEvent, TextDelta, json_text
from surefoot.wire.text_format.fences import FENCE_LINE, Fence, ValueFence
from surefoot.wire.text_format.layout import ANSWER, FENCE, MARK, MARKDOWN, Argument, Layout, layout_of

_WIDER_FENCE = "A value that holds ``` lines needs a fence of four backticks."


class _Call:
    """Turns the lines of one call into JSON text."""

    def __init__(self, layout: Layout) -> None:
        self.has_narrow_fence = False
        self.prose: list[str] = []  # lines that were held in case they were Markdown, and are not
        self._layout = layout
        self._given: set[str] = set()
        self._is_markdown = False
        self._awaited: Argument | None = None  # named on its own line, or inside the open fence
        self._fence: ValueFence | None = None
        self._fence_is_empty = True

    @property
    def in_fence(self) -> bool:
        """For certain: no line so far could have closed it."""
        return self._fence is not None and not self._fence.held

    def open(self, headline: str) -> str:
        if headline and (argument := self._next_required()):
            return "{" + self._member(argument, headline)
        return "{"

    def take(self, line: str) -> str | None:
        """The JSON that the line adds, or `None` if the line is no part of this call."""
        name, colon, value = line.partition(":")
        labelled = self._layout.arguments.get(name) if colon and name not in self._given else None
        if labelled and not self.in_fence:
            return self._close_fence() + self._take_labelled(labelled, value.strip())
        if self._fence and self._awaited:
            return self._take_fenced(line, self._fence, self._awaited)
        if (match := FENCE_LINE.fullmatch(line)) and (argument := self._awaited or self._next_required()):
            self._fence, self._awaited, self._fence_is_empty = ValueFence(match["ticks"]), argument, True
            self.has_narrow_fence |= match["ticks"] == FENCE
            return self._key(argument) + '"'
        return None if line.strip() else ""

    def close(self) -> str:
        return self._close_fence() + ("" if self._awaited else "}")

    def _take_labelled(self, argument: Argument, value: str) -> str:
        self._awaited = None if value else argument
        return self._member(argument, value) if value else ""

    def _take_fenced(self, line: str, fence: ValueFence, argument: Argument) -> str:
        text = ""
        if lines := fence.take(line):
            if argument.keeps_final_newline:
                lines = [*lines, ""]
            elif not self._fence_is_empty:
                lines = ["", *lines]
            text, self._fence_is_empty = json_text("\n".join(lines))[1:-1], False
        may_nest = self._is_markdown and fence.ticks == FENCE
        return text if may_nest else text + self._close_fence()

    def _close_fence(self) -> str:
        if not self._fence or self.in_fence:
            return ""
        self.prose += self._fence.held[1:]
        self._fence = self._awaited = None
        return '"'

    def _next_required(self) -> Argument | None:
        waiting = (each for each in self._layout.arguments.values() if each.required and each.name not in self._given)
        return next(waiting, None)

    def _member(self, argument: Argument, value: str) -> str:
        self._is_markdown |= value.lower().endswith(MARKDOWN)
        return self._key(argument) + (value if argument.form == "json" and _is_json(value) else json_text(value))

    def _key(self, argument: Argument) -> str:
        comma = "," if self._given else ""
        self._given.add(argument.name)
        return f"{comma}{json_text(argument.name)}:"


class Reader:
    def __init__(self, conversation: Conversation) -> None:
        self._tools = {tool.name: tool for tool in conversation.tools}
        self._opening: str | None = ""  # the reply so far, while that may still be the mark of an answer
        self._line: list[str] = []
        self._line_is_prose = False  # and so has been passed on as it came
        self._prose_fence: Fence | None = None
        self._follows_narrow_fence = False
        self._call: _Call | None = None
        self._index = -1

    def feed(self, event: RawEvent) -> list[RawEvent]:
        if isinstance(event, Finished):
            last = [*self._read(self._opening or ""), *self._end_line(""), *self._end_call()]
            called = self._index >= 0 and event.stop_reason == "end_turn"
            return [*last, msgspec.structs.replace(event, stop_reason="tool_use") if called else event]
        if not isinstance(event, TextDelta):
            return [event]
        if self._opening is None:
            return self._read(event.text)
        self._opening += event.text
        if len(self._opening) < len(ANSWER) and ANSWER.startswith(self._opening):
            return []
        text, self._opening = self._opening.removeprefix(ANSWER), None
        return self._read(text)

    def _read(self, text: str) -> list[RawEvent]:
        *ended, unfinished = text.split("\n")
        events: list[RawEvent] = []
        for piece in ended:
            events += [*self._extend_line(piece), *self._end_line("\n")]
        return events + self._extend_line(unfinished)

    def _extend_line(self, piece: str) -> list[RawEvent]:
        if not piece:
            return []
        if not self._line and not self._call:
            self._line_is_prose = bool(self._prose_fence) or not piece.startswith(MARK)
        self._line.append(piece)
        return [TextDelta(piece)] if self._line_is_prose else []

    def _end_line(self, newline: str) -> list[RawEvent]:
        line, passed_on = "".join(self._line), self._line_is_prose
        self._line, self._line_is_prose = [], False
        name, _, headline = line.removeprefix(MARK).strip().partition(" ")
        in_fence = self._prose_fence or (self._call and self._call.in_fence)
        begins_call = line.startswith(MARK) and name in self._tools and not in_fence
        if self._call and not begins_call and (arguments := self._call.take(line)) is not None:
            return [CallDelta(self._index, arguments=arguments)] if arguments else []
        events = self._end_call()
        if begins_call:
            self._index += 1
            self._call = _Call(layout_of(self._tools[name]))
            return [*events, CallDelta(self._index, name, self._call.open(headline.strip()))]
        self._follow_prose_fence(line)
        unsent = newline if passed_on else line + newline
        return [*events, TextDelta(unsent)] if unsent else events

    def _end_call(self) -> list[RawEvent]:
        call, self._call = self._call, None
        if not call:
            return []
        end = CallDelta(self._index, arguments=call.close())
        self._follows_narrow_fence |= call.has_narrow_fence
        for line in call.prose:
            self._follow_prose_fence(line)
        prose = "\n".join(call.prose).strip()
        return [end, TextDelta(prose)] if prose else [end]

    def _follow_prose_fence(self, line: str) -> None:
        if self._prose_fence:
            self._prose_fence = None if self._prose_fence.closed_by(line) else self._prose_fence
        elif match := FENCE_LINE.fullmatch(line):
            if self._follows_narrow_fence and line.strip() == FENCE:
                raise Garbled("the model's reply does not show where a fenced value ends", _WIDER_FENCE)
            self._prose_fence = Fence(match["ticks"])


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except msgspec.DecodeError:
        return False
    return True
