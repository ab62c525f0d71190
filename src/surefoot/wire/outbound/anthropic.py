"""Anthropic Messages, to a server that speaks it."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from surefoot.errors import Dropped
from surefoot.messages import (
    CallDelta,
    Conversation,
    Finished,
    Image,
    Json,
    RawEvent,
    StopReason,
    TextDelta,
    ThinkingDelta,
    ToolResult,
    Usage,
    json_text,
)
from surefoot.wire.outbound.dialect import Server
from surefoot.wire.outbound.failures import stream_failure
from surefoot.wire.outbound.fold import Said, fold
from surefoot.wire.outbound.schemas import safe_reply_schema, simple_tools

PATH = "/v1/messages"

_STOP_REASONS: dict[str, StopReason] = {
    "tool_use": "tool_use",
    "max_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
    "stop_sequence": "stop_sequence",
}


def request(conversation: Conversation, server: Server) -> Json:
    sampling = conversation.sampling
    max_tokens = sampling.max_tokens or server.capabilities.window // 4  # the field is required
    body: Json = {
        "model": server.capabilities.model,
        "system": conversation.system or None,
        "messages": list(_messages(conversation, server)),
        "stream": True,
        "max_tokens": max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k,
        "stop_sequences": sampling.stop or None,
        **_tools(conversation, server),
    }
    if sampling.thinking:
        body["thinking"] = {"type": "enabled", "budget_tokens": min(sampling.thinking, max_tokens - 1)}
    elif sampling.thinking == 0:
        body["thinking"] = {"type": "disabled"}
    if sampling.thinking is not None and server.capabilities.server == "llama.cpp":
        body["chat_template_kwargs"] = {"enable_thinking": sampling.thinking > 0}
    if conversation.reply_schema is not None:
        schema = safe_reply_schema(conversation.reply_schema)
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return {name: value for name, value in body.items() if value is not None}


def _messages(conversation: Conversation, server: Server) -> Iterator[Json]:
    for turn in fold(conversation.messages, parallel_calls=server.parallel_calls):
        if isinstance(turn, Said):
            yield {"role": "user", "content": [_part(part) for part in turn.parts]}
            continue
        blocks = [{"type": "thinking", "thinking": turn.thinking, "signature": ""}] if turn.thinking else []
        words = [_part(turn.text)] if turn.text else []
        calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in turn.calls]
        yield {"role": "assistant", "content": [*blocks, *words, *calls]}
        if turn.results:
            yield {"role": "user", "content": [_result(result) for result in turn.results]}


def _part(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.base64}}


def _result(result: ToolResult) -> Json:
    parts: tuple[str | Image, ...] = (result.text, *result.images)
    content = [_part(part) for part in parts if part] if result.images else result.text
    return {"type": "tool_result", "tool_use_id": result.call_id, "content": content, "is_error": result.is_error}


def _tools(conversation: Conversation, server: Server) -> Json:
    if not conversation.tools:
        return {}
    choice, tools = conversation.tool_choice, simple_tools(conversation.tools)
    stated: Json = {"type": "any" if choice.mode == "required" else choice.mode}
    # llama.cpp reads a named tool as "any".
    if choice.mode == "required" and len(choice.only) == 1 and server.capabilities.server != "llama.cpp":
        stated = {"type": "tool", "name": choice.only[0]}
    elif choice.mode == "required" and choice.only:
        tools = tuple(tool for tool in tools if tool.name in choice.only)
    if not choice.parallel and choice.mode != "none":
        stated["disable_parallel_tool_use"] = True
    listed = [{"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in tools]
    return {"tools": listed, "tool_choice": stated}


class _Part(Struct, frozen=True):
    """The fields of a block's start, of its deltas and of the message's delta."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    name: str = ""
    input: Json | None = None
    partial_json: str = ""
    stop_reason: str | None = None
    stop_sequence: str | None = None


class _Message(Struct):
    usage: Json | None = None


class _Event(Struct):
    type: str = "error"  # llama.cpp sends its error object bare
    index: int = 0
    message: _Message | str | None = None
    content_block: _Part | None = None
    delta: _Part | None = None
    usage: Json | None = None


_decode = msgspec.json.Decoder(_Event).decode


class AnthropicReader:
    def __init__(self) -> None:
        self._started = False
        self._ending = _Part()
        self._usage: dict[str, int] = {}
        self._unstreamed: dict[int, Json] = {}  # the input in a call's start, until a delta replaces it

    def feed(self, data: bytes) -> list[RawEvent]:
        if data == b"[DONE]":
            return []
        event = _decode(data)
        if event.type.endswith("error"):
            raise stream_failure(data, started=self._started)
        self._started = True
        usage = event.message.usage if isinstance(event.message, _Message) else event.usage
        if usage:
            self._usage |= {name: tokens for name, tokens in usage.items() if isinstance(tokens, int)}
        if event.type == "content_block_stop" and event.index in self._unstreamed:
            return [CallDelta(event.index, arguments=json_text(self._unstreamed.pop(event.index)))]
        part = event.delta or event.content_block
        return self._read(part, event.index) if part else []

    def _read(self, part: _Part, index: int) -> list[RawEvent]:
        if part.text:
            return [TextDelta(part.text)]
        if part.thinking:
            return [ThinkingDelta(part.thinking)]
        if part.partial_json:
            self._unstreamed.pop(index, None)
            return [CallDelta(index, arguments=part.partial_json)]
        if part.type == "tool_use":
            self._unstreamed[index] = part.input or {}
            return [CallDelta(index, part.name)]
        if part.stop_reason:
            self._ending = part
        return []

    def finish(self) -> Finished:
        if not self._ending.stop_reason:
            raise Dropped("the server's reply ended before it was finished")
        reason = _STOP_REASONS.get(self._ending.stop_reason, "end_turn")
        if reason == "end_turn" and self._ending.stop_sequence:
            reason = "stop_sequence"  # llama.cpp names the sequence but not the reason
        cached = self._usage.get("cache_read_input_tokens")
        prompt = self._usage.get("input_tokens", 0) + self._usage.get("cache_creation_input_tokens", 0) + (cached or 0)
        usage = Usage(prompt, self._usage.get("output_tokens", 0), cached)
        return Finished(reason, usage, stop_sequence=self._ending.stop_sequence)


reader = AnthropicReader
