"""The one internal vocabulary: what goes to a model, and what comes back.

    client dialect -> Conversation -> fit -> backend -> RawEvent -> guard -> Event -> client dialect

Every value is frozen; derive a new one with `msgspec.structs.replace`. Blocks are stored in transcripts under their
class and field names, so renaming one changes that format.
"""

import os
from collections.abc import Iterator
from typing import Any, Literal, dataclass_transform

import msgspec
from msgspec import Struct, field

Json = dict[str, Any]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Value(Struct, frozen=True, omit_defaults=True):
    """Base of the immutable records."""


class Text(Value, tag=True):
    """Words of the user or of the model, as the message's role says."""

    text: str


class Note(Value, tag=True):
    """Words of a program in a user message: a late system message, a hint, a nudge, a summary. Never the user's."""

    text: str


class Thinking(Value, tag=True):
    text: str


class Image(Value, tag=True):
    """Always inline: an address would make a backend fetch it."""

    media_type: str
    base64: str


class ToolCall(Value, tag=True):
    id: str
    name: str
    arguments: Json


class ToolResult(Value, tag=True):
    call_id: str
    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False


Block = Text | Note | Thinking | Image | ToolCall | ToolResult


class Message(Value):
    """Roles need not alternate, and there is no system role: the backend folds messages to suit its template."""

    role: Literal["user", "assistant"]
    blocks: tuple[Block, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    @property
    def results(self) -> list[ToolResult]:
        return [block for block in self.blocks if isinstance(block, ToolResult)]


class Tool(Value):
    name: str
    description: str
    schema: Json


class ToolChoice(Value):
    """With `none` the tools stay in the prompt, so that its prefix holds."""

    mode: Literal["auto", "required", "none"] = "auto"
    only: tuple[str, ...] = ()  # the tools that may be called; empty means all
    parallel: bool = True


class Sampling(Value):
    """`None` leaves the choice to the backend."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    thinking: int | None = None  # a budget in tokens; 0 turns thinking off


class Conversation(Value):
    """All that one request to a model holds."""

    messages: tuple[Message, ...]
    system: str = ""
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = ToolChoice()
    sampling: Sampling = Sampling()
    reply_schema: Json | None = None  # the reply's text must be JSON that fits this
    grammar: str = ""  # GBNF that the reply's text follows, where the backend takes one
    model: str = ""  # the name that the client asked for; it may pick a pool, never a budget
    session: str = ""  # the client's own name for the conversation, if it gave one
    live: bool = True  # false if the client waits for the whole reply, so that the guard can still take text back

    @property
    def blocks(self) -> Iterator[Block]:
        return (block for message in self.messages for block in message.blocks)

    @property
    def prefill(self) -> Message | None:
        """The beginning of the reply, if the client wrote one for the model to continue."""
        return self.messages[-1] if self.messages and self.messages[-1].role == "assistant" else None


class Capabilities(Value):
    """What a server can do, as learnt from the server."""

    window: int  # tokens in one slot
    model: str = ""
    server: str = ""  # llama.cpp, vllm, sglang, ollama, lmstudio or anthropic; empty if unknown
    build: str = ""  # the server's own name for its version
    slots: int | None = None
    parameters: int | None = None  # the size of the model
    tools: bool = True  # the chat template renders tools; if not, the backend falls back on the text format
    vision: bool = False
    grammar: bool = False  # takes a GBNF grammar
    reply_schema: bool = False
    opens_reasoning: bool = False  # the template ends the prompt inside a reasoning block that the server leaves in


class Usage(Value):
    input_tokens: int = 0  # the whole prompt, cached tokens included
    output_tokens: int = 0
    cached_tokens: int | None = None


class Timings(Value):
    """The backend's own figures. What it does not report is `None`, not zero."""

    prefill_seconds: float | None = None
    decode_seconds: float | None = None
    drafted_tokens: int | None = None
    accepted_tokens: int | None = None


class GuardReport(Value):
    """What the guard did in a turn, by kind. It holds no prompt text and no arguments, so it may be logged."""

    repairs: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # one for each attempt that was turned down
    exhausted: bool = False

    @property
    def malformed(self) -> bool:
        """Whether the first reply would have reached the client broken, without the guard."""
        return bool(self.repairs or self.faults)


class Started(Value):
    """The backend took the request. Every refusal comes before this, so a front can still send an HTTP status."""

    backend: str = ""


class Progress(Value):
    """How much of the prompt the backend has read, cached tokens included."""

    done: int
    total: int


class TextDelta(Value):
    text: str


class ThinkingDelta(Value):
    text: str


class CallDelta(Value):
    """An unchecked piece of a call. Pieces with the same index join; the backend keeps different calls apart."""

    index: int
    name: str = ""
    arguments: str = ""


StopReason = Literal["end_turn", "tool_use", "max_tokens", "stop_sequence"]


class Finished(Value):
    """The last event of every stream that does not raise."""

    stop_reason: StopReason
    usage: Usage = Usage()
    timings: Timings = Timings()
    stop_sequence: str | None = None
    guard: GuardReport = GuardReport()
    trimmed_tokens: int = 0  # left out of the prompt to fit the window


RawEvent = Started | Progress | TextDelta | ThinkingDelta | CallDelta | Finished
"""What a backend yields."""

Event = Started | Progress | TextDelta | ThinkingDelta | ToolCall | Finished
"""What a guarded turn yields. Calls are whole and valid, and come together just before `Finished`."""


def json_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def user(text: str) -> Message:
    return Message("user", (Text(text),))


def reply_of(events: list[Event]) -> Message:
    """The assistant message that a turn's events add up to."""
    thinking = "".join(event.text for event in events if isinstance(event, ThinkingDelta))
    text = "".join(event.text for event in events if isinstance(event, TextDelta))
    words = [block for block in (Thinking(thinking), Text(text)) if block.text]
    return Message("assistant", (*words, *(event for event in events if isinstance(event, ToolCall))))
