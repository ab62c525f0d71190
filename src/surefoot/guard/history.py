"""Breaks bad habits across turns.

What becomes of a message depends only on it and on those before it. So the gateway keeps no state, and each prompt
still extends the last.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from surefoot.guard.faults import Fault
from surefoot.guard.markup import TAG
from surefoot.guard.repair import Toolbox, identity, without_trailing_tags
from surefoot.guard.repetition import CERTAIN, without_loop
from surefoot.guard.scanner import Scanner
from surefoot.guard.wording import say
from surefoot.messages import Block, Conversation, Message, Note, Text, TextDelta, Thinking, ToolCall, ToolResult

_REPEATS = 3
_REMEMBERED_OUTCOMES = 8


def latest_request(messages: Sequence[Message]) -> str:
    return next(filter(None, map(_request, reversed(messages))), "")


def _request(message: Message) -> str:
    """What the user wrote, without the reminders that a client adds in their name."""
    if message.role != "user" or Text not in map(type, message.blocks):
        return ""
    first, *rest = message.text.split("<system-reminder>")
    return "".join([first, *(part.partition("</system-reminder>")[2] for part in rest)]).strip()


def tend_history(conversation: Conversation) -> Conversation:
    """Leave out malformed output that the model would imitate, and add a hint wherever it went in circles."""
    toolbox = Toolbox(conversation.tools, conversation.tool_choice) if conversation.tools else None
    circles, request, messages = _Circles(), "", list(conversation.messages)
    for index, message in enumerate(messages):
        if asked := _request(message):
            circles, request = _Circles(), asked
        elif hint := circles.follow(message):
            messages[index] = replace(message, blocks=(*message.blocks, Note(hint)))
        elif message.role == "assistant" and index + 1 < len(messages):  # a last one is the client's own opening
            messages[index] = _cleaned(message, toolbox, request)
    return replace(conversation, messages=tuple(messages))


class _Circles:
    """Counts steps, each a call with its result, since the last one that was new."""

    def __init__(self) -> None:
        self._calls: dict[str, ToolCall] = {}
        self._outcomes: dict[bytes, list[object]] = {}  # by call; comparing results is far cheaper than hashing them
        self._repeats: dict[tuple[bytes, int], int] = {}

    def follow(self, message: Message) -> str:
        """The hint that belongs after this message, if any."""
        hint = ""
        for block in message.blocks:
            if isinstance(block, ToolCall):
                self._calls[block.id] = block
            elif isinstance(block, ToolResult) and (call := self._calls.get(block.call_id)):
                count = self._count(call, block)
                if count >= _REPEATS:
                    hint = say("repeated_call", tool=call.name, count=count)
        return hint

    def _count(self, call: ToolCall, result: ToolResult) -> int:
        key, outcome = identity(call), (result.text, result.images)
        outcomes = self._outcomes.setdefault(key, [])
        if outcome not in outcomes:
            outcomes[:] = *outcomes[-_REMEMBERED_OUTCOMES:], outcome
            self._repeats.clear()
        step = key, outcomes.index(outcome)
        count = self._repeats[step] = self._repeats.get(step, 0) + 1
        return count


def _cleaned(message: Message, toolbox: Toolbox | None, request: str) -> Message:
    if not any(map(_is_suspect, message.blocks)):
        return message
    blocks = tuple(_cleaned_block(b, toolbox, request) if _is_suspect(b) else b for b in message.blocks)
    if blocks == message.blocks:
        return message
    kept = tuple(block for block in blocks if not isinstance(block, Text | Thinking) or block.text)
    says_something = any(isinstance(block, Text | ToolCall) for block in kept)
    return Message("assistant", kept if says_something else (*kept, Text(say("stand_in"))))


def _is_suspect(block: Block) -> bool:
    """A quick look, since every request brings its whole history."""
    if isinstance(block, ToolCall):
        return "<" in "".join([value for value in block.arguments.values() if isinstance(value, str)])
    if isinstance(block, Text | Thinking):
        text = block.text
        return "<" in text or "[" in text or len(text) >= CERTAIN or text.endswith(say("gave_up"))
    return False


def _cleaned_block(block: Block, toolbox: Toolbox | None, request: str) -> Block:
    if isinstance(block, Text | Thinking):
        text = without_loop(block.text, request)
        text = prose_of(text, toolbox) if TAG.search(text) else text
        return replace(block, text=text.removesuffix(say("gave_up")))
    if isinstance(block, ToolCall):
        with suppress(Fault):
            return replace(block, arguments=without_trailing_tags(block.arguments))
        return replace(block, arguments=_without_tags(block.arguments))
    return block


def _without_tags(arguments: dict[str, object]) -> dict[str, object]:
    return {key: TAG.sub("", value).strip() if isinstance(value, str) else value for key, value in arguments.items()}


def prose_of(text: str, toolbox: Toolbox | None) -> str:
    """The text without its calls, reasoning and stray tags."""
    scanner = Scanner(toolbox)
    prose = "".join(delta.text for delta in scanner.feed(text) + scanner.finish() if isinstance(delta, TextDelta))
    return text if prose == text else prose.rstrip()
