"""Writes OpenAI Chat Completions replies."""

import time

import msgspec

from surefoot.messages import (
    Event,
    Finished,
    Json,
    TextDelta,
    Thinking,
    ThinkingDelta,
    ToolCall,
    Usage,
    new_id,
    reply_of,
)
from surefoot.wire.inbound.dialect import Failure
from surefoot.wire.inbound.openai import error_of
from surefoot.wire.outbound.chat import call_json

_FINISH_REASONS = {"end_turn": "stop", "stop_sequence": "stop", "tool_use": "tool_calls", "max_tokens": "length"}


class ChatReply:
    def __init__(self, model: str, wants_usage: bool) -> None:
        self._head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": model}
        self._wants_usage = wants_usage
        self._calls = 0

    def whole(self, events: list[Event]) -> Json:
        reply, finished = reply_of(events), events[-1]
        assert isinstance(finished, Finished)
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else ""), "refusal": None}
        if thinking := "".join(block.text for block in reply.blocks if isinstance(block, Thinking)):
            message["reasoning_content"] = thinking
        if reply.calls:
            message["tool_calls"] = [call_json(call) for call in reply.calls]
        reason = _FINISH_REASONS[finished.stop_reason]
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": _usage(finished.usage)}

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": ""})

    def encode(self, event: Event) -> bytes:
        match event:
            case TextDelta():
                return self._delta({"content": event.text})
            case ThinkingDelta():
                return self._delta({"reasoning_content": event.text})
            case ToolCall():
                self._calls += 1
                return self._delta({"tool_calls": [{"index": self._calls - 1, **call_json(event)}]})
            case Finished():
                usage = self._chunk(choices=[], usage=_usage(event.usage)) if self._wants_usage else b""
                return self._delta({}, _FINISH_REASONS[event.stop_reason]) + usage + b"data: [DONE]\n\n"
        return b""

    def ping(self) -> bytes:
        """An empty delta, since a client's idle timer may not see an SSE comment."""
        return self._delta({})

    def fail(self, failure: Failure) -> bytes:
        return _data({"error": error_of(failure)})

    def _delta(self, delta: Json, finish_reason: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _chunk(self, **fields: object) -> bytes:
        return _data({**self._head, "object": "chat.completion.chunk", **fields})


def _data(body: Json) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(body)


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens or 0},
    }
