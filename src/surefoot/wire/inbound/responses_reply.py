"""Writes OpenAI Responses replies."""

import itertools
import time
from typing import NamedTuple

from surefoot.messages import Event, Finished, Json, TextDelta, ThinkingDelta, ToolCall, Usage, json_text, new_id
from surefoot.wire.inbound.dialect import Failure, named_event
from surefoot.wire.inbound.openai import error_of
from surefoot.wire.inbound.responses_tools import FREEFORM_ARGUMENT, Origin


class _Kind(NamedTuple):
    """A kind of output item that holds words."""

    id_prefix: str
    item: Json
    part: Json
    extras: Json  # what its delta and done events carry besides the words


_MESSAGE = _Kind(
    "msg_", {"type": "message", "role": "assistant"}, {"type": "output_text", "annotations": []}, {"logprobs": []}
)
_REASONING = _Kind("rs_", {"type": "reasoning", "summary": []}, {"type": "reasoning_text"}, {})


class ResponsesReply:
    """A whole reply is the stream's last snapshot, so the two cannot differ."""

    def __init__(self, echoed: Json, origins: dict[str, Origin]) -> None:
        self._origins = origins
        self._output: list[Json] = []
        self._response: Json = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": self._output,
            "usage": None,
            "store": False,
            **echoed,
        }
        self._sequence = itertools.count()
        self._open: _Kind | None = None
        self._place: Json = {}  # of the open item
        self._words: list[str] = []

    def whole(self, events: list[Event]) -> Json:
        for event in events:
            self.encode(event)
        return self._response

    def opening(self) -> bytes:
        return self._event("created", response=self._response) + self.ping()

    def encode(self, event: Event) -> bytes:
        match event:
            case TextDelta():
                return self._write(_MESSAGE, event.text)
            case ThinkingDelta():
                return self._write(_REASONING, event.text)
            case ToolCall():
                return self._close() + self._call(event)
            case Finished():
                cut = event.stop_reason == "max_tokens"
                status = "incomplete" if cut else "completed"
                closing = self._close(status)
                details = {"reason": "max_output_tokens"} if cut else None
                return closing + self._end(status, incomplete_details=details, usage=_usage(event.usage))
        return b""

    def ping(self) -> bytes:
        """A real event, since Codex's idle timer does not see an SSE comment."""
        return self._event("in_progress", response=self._response)

    def fail(self, failure: Failure) -> bytes:
        error = error_of(failure)
        code = error["code"] or ("invalid_prompt" if failure.status == 400 else "server_error")
        return self._end("failed", error={"code": code, "message": failure.message})

    def _write(self, kind: _Kind, text: str) -> bytes:
        start = b"" if self._open is kind else self._close() + self._start(kind)
        self._words.append(text)
        return start + self._event(f"{kind.part['type']}.delta", **self._place, delta=text, **kind.extras)

    def _start(self, kind: _Kind) -> bytes:
        item = {**kind.item, "id": new_id(kind.id_prefix), "content": []}
        self._open, self._words = kind, []
        self._place = {"item_id": item["id"], "output_index": len(self._output), "content_index": 0}
        return self._added(item) + self._event("content_part.added", **self._place, part={**kind.part, "text": ""})

    def _close(self, status: str = "completed") -> bytes:
        if not (kind := self._open):
            return b""
        self._open = None
        part = {**kind.part, "text": "".join(self._words)}
        return (
            self._event(f"{part['type']}.done", **self._place, text=part["text"], **kind.extras)
            + self._event("content_part.done", **self._place, part=part)
            + self._done({**kind.item, "id": self._place["item_id"], "content": [part]}, status)
        )

    def _call(self, call: ToolCall) -> bytes:
        origin = self._origins.get(call.name) or Origin(call.name)
        if origin.freeform:
            kind, prefix, field = "custom_tool_call", "ctc_", "input"
            value = call.arguments.get(FREEFORM_ARGUMENT, "")
        else:
            kind, prefix, field = "function_call", "fc_", "arguments"
            value = json_text(call.arguments)
        item = {"type": kind, "id": new_id(prefix), "call_id": call.id, "name": origin.name}
        if origin.namespace:
            item["namespace"] = origin.namespace
        place = {"item_id": item["id"], "output_index": len(self._output)}
        return (
            self._added({**item, field: ""})
            + self._event(f"{kind}_{field}.delta", **place, delta=value)
            + self._event(f"{kind}_{field}.done", **place, name=origin.name, **{field: value})
            + self._done({**item, field: value})
        )

    def _added(self, item: Json) -> bytes:
        return self._event("output_item.added", output_index=len(self._output), item={**item, "status": "in_progress"})

    def _done(self, item: Json, status: str = "completed") -> bytes:
        self._output.append({**item, "status": status})
        return self._event("output_item.done", output_index=len(self._output) - 1, item=self._output[-1])

    def _end(self, status: str, **fields: object) -> bytes:
        self._response.update(status=status, **fields)
        return self._event(status, response=self._response)

    def _event(self, kind: str, /, **fields: object) -> bytes:
        return named_event(f"response.{kind}", sequence_number=next(self._sequence), **fields)


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens or 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
