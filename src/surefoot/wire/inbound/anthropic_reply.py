"""Writes Anthropic Messages replies."""

import msgspec

from surefoot.messages import (
    Event,
    Finished,
    Json,
    Text,
    TextDelta,
    Thinking,
    ThinkingDelta,
    ToolCall,
    Usage,
    json_text,
    new_id,
    reply_of,
)
from surefoot.wire.inbound.dialect import Failure, named_event

_SIGNATURE = "unsigned"  # clients drop a thinking block that has none, and the prompt's prefix with it
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    529: "overloaded_error",
}
# Sent once a token, so it is filled in rather than built.
_DELTA = (
    b"event: content_block_delta\n"
    b'data: {"type":"content_block_delta","index":%d,"delta":{"type":"%b_delta","%b":%b}}\n\n'
)


def error_body(failure: Failure) -> Json:
    kind = _ERROR_TYPES.get(failure.status, "invalid_request_error" if failure.status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}


class AnthropicReply:
    def __init__(self, model: str, shows_thinking: bool) -> None:
        self._head = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": model}
        self._shows_thinking = shows_thinking
        self._index = -1
        self._open = b""  # the type of the block being written

    def whole(self, events: list[Event]) -> Json:
        content: list[Json] = []
        for block in reply_of(events).blocks:
            match block:
                case Thinking(text) if self._shows_thinking:
                    content.append({"type": "thinking", "thinking": text, "signature": _SIGNATURE})
                case Text(text):
                    content.append({"type": "text", "text": text})
                case ToolCall(id, name, arguments):
                    content.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
        finished = events[-1]
        assert isinstance(finished, Finished)
        return {**self._head, "content": content, **_ending(finished), "usage": _usage(finished.usage)}

    def opening(self) -> bytes:
        blank: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(Usage())}
        return named_event("message_start", message={**self._head, **blank})

    def encode(self, event: Event) -> bytes:
        match event:
            case TextDelta():
                return self._words(b"text", event.text)
            case ThinkingDelta() if self._shows_thinking:
                return self._words(b"thinking", event.text)
            case ToolCall(id, name, arguments):
                start = self._start(b"tool_use", id=id, name=name, input={})
                return start + self._delta("input_json_delta", partial_json=json_text(arguments))
            case Finished():
                ending = named_event("message_delta", delta=_ending(event), usage=_usage(event.usage))
                return self._stop() + ending + named_event("message_stop")
        return b""

    def ping(self) -> bytes:
        return named_event("ping")

    def fail(self, failure: Failure) -> bytes:
        return named_event("error", **error_body(failure))

    def _words(self, kind: bytes, text: str) -> bytes:
        start = b""
        if self._open != kind:
            start = self._start(kind, text="") if kind == b"text" else self._start(kind, thinking="", signature="")
        return start + _DELTA % (self._index, kind, kind, msgspec.json.encode(text))

    def _start(self, kind: bytes, **fields: object) -> bytes:
        stop = self._stop()
        self._open = kind
        self._index += 1
        block = {"type": kind.decode(), **fields}
        return stop + named_event("content_block_start", index=self._index, content_block=block)

    def _delta(self, kind: str, **fields: str) -> bytes:
        return named_event("content_block_delta", index=self._index, delta={"type": kind, **fields})

    def _stop(self) -> bytes:
        if not self._open:
            return b""
        signature = self._delta("signature_delta", signature=_SIGNATURE) if self._open == b"thinking" else b""
        return signature + named_event("content_block_stop", index=self._index)


def _ending(finished: Finished) -> Json:
    return {"stop_reason": finished.stop_reason, "stop_sequence": finished.stop_sequence}


def _usage(usage: Usage) -> Json:
    cached = usage.cached_tokens or 0
    return {
        "input_tokens": usage.input_tokens - cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": usage.output_tokens,
    }
