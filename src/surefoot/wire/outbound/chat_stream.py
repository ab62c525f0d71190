"""Replies in OpenAI's Chat Completions, with what each server adds or gets wrong."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct, field

from surefoot.errors import Dropped
from surefoot.messages import (
    CallDelta,
    Finished,
    Progress,
    RawEvent,
    StopReason,
    TextDelta,
    ThinkingDelta,
    Timings,
    Usage,
    json_text,
)
from surefoot.wire.outbound.failures import stream_failure


class _Function(Struct, frozen=True):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None
    stop_reason: str | int | None = None  # vLLM: the stop sequence, or a token id
    matched_stop: str | int | None = None  # SGLang: the same


class _PromptDetails(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Timings(Struct):
    cache_n: int | None = None
    prompt_n: int = 0
    predicted_n: int = 0
    prompt_ms: float | None = None
    predicted_ms: float | None = None
    draft_n: int | None = None
    draft_n_accepted: int | None = None


class _Progress(Struct):
    processed: int
    total: int


class _Verbose(Struct):
    stopping_word: str = ""


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    object: str | None = None
    timings: _Timings | None = None  # this and the rest are llama.cpp's
    prompt_progress: _Progress | None = None
    verbose: _Verbose | None = field(default=None, name="__verbose")


_decode = msgspec.json.Decoder(_Chunk).decode


class ChatReader:
    def __init__(self) -> None:
        self._started = False
        self._finish_reason: str | None = None
        self._stop_sequence: str | None = None
        self._usage = _Usage()
        self._timings = _Timings()
        self._calls = _CallKeys()

    def feed(self, data: bytes) -> list[RawEvent]:
        if data == b"[DONE]":
            return []
        chunk = _decode(data)
        if chunk.error or chunk.object == "error":
            raise stream_failure(data, started=self._started)
        self._started = True
        self._usage = chunk.usage or self._usage
        self._timings = chunk.timings or self._timings
        if chunk.verbose:
            self._stop_sequence = chunk.verbose.stopping_word or None
        events: list[RawEvent] = []
        if progress := chunk.prompt_progress:
            events.append(Progress(progress.processed, progress.total))
        if chunk.choices:
            self._read(chunk.choices[0], events)
        return events

    def _read(self, choice: _Choice, events: list[RawEvent]) -> None:
        if delta := choice.delta:
            if thinking := delta.reasoning_content or delta.reasoning:
                events.append(ThinkingDelta(thinking))
            if delta.content:
                events.append(TextDelta(delta.content))
            if delta.tool_calls:
                events += map(self._calls.delta, delta.tool_calls)
        if choice.finish_reason:
            self._finish_reason = choice.finish_reason
            if isinstance(matched := choice.stop_reason or choice.matched_stop, str):
                self._stop_sequence = matched

    def finish(self) -> Finished:
        if self._finish_reason in (None, "abort", "error"):
            raise Dropped("the server's reply ended before it was finished")
        reason: StopReason = "end_turn"
        if self._finish_reason == "length":
            reason = "max_tokens"
        elif self._calls.count or self._finish_reason == "tool_calls":
            reason = "tool_use"
        elif self._stop_sequence:
            reason = "stop_sequence"
        stated, timed = self._usage, self._timings
        cached = stated.prompt_tokens_details.cached_tokens if stated.prompt_tokens_details else None
        usage = Usage(
            stated.prompt_tokens or timed.prompt_n + (timed.cache_n or 0),
            stated.completion_tokens or timed.predicted_n,
            timed.cache_n if cached is None else cached,
        )
        timings = Timings(
            _seconds(timed.prompt_ms), _seconds(timed.predicted_ms), timed.draft_n, timed.draft_n_accepted
        )
        return Finished(reason, usage, timings, self._stop_sequence if reason == "stop_sequence" else None)


@dataclass
class _OpenCall:
    number: int
    name: str = ""
    last_piece: str = ""


class _CallKeys:
    """Tells calls apart although a server may give all of them one index, one id, or neither."""

    def __init__(self) -> None:
        self.count = 0
        self._by_id: dict[tuple[str | None, int | None], _OpenCall] = {}
        self._by_index: dict[int | None, _OpenCall] = {}

    def delta(self, piece: _Call) -> CallDelta:
        function = piece.function or _Function()
        name, arguments = function.name or "", function.arguments
        text = json_text(arguments) if isinstance(arguments, dict) else arguments or ""
        call = self._continued(piece, name, text)
        if not call:
            call = _OpenCall(self.count)
            self.count += 1
        self._by_index[piece.index] = self._by_index[None] = call
        if piece.id:
            self._by_id[piece.id, piece.index] = call
        if name == call.name:
            name = ""  # some servers repeat it with every piece
        call.name += name
        call.last_piece = text or call.last_piece
        return CallDelta(call.number, name, text)

    def _continued(self, piece: _Call, name: str, arguments: str) -> _OpenCall | None:
        call = self._by_id.get((piece.id, piece.index))
        if not call and not (piece.id and name):
            call = self._by_index.get(piece.index)
        if call and name and call.last_piece.rstrip().endswith("}"):
            opens_another = name != call.name or arguments.startswith(('{"', "{}")) or not (arguments or piece.id)
            return None if opens_another else call
        return call


def _seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
