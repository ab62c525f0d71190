"""What stands in for the ladder when the guard is off: one attempt, passed on as a plain proxy would pass it."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from surefoot.errors import BackendError
from surefoot.guard.attempt import CallPieces
from surefoot.messages import CallDelta, Conversation, Event, Finished, Json, RawEvent, ToolCall, new_id


class Unguarded:
    hopeless = retrying = False

    def __init__(self, conversation: Conversation) -> None:
        self.prompt = conversation
        self.done = False
        self._pieces = CallPieces()
        self._finished = Finished("end_turn")

    @property
    def prompt_tokens(self) -> int:
        return self._finished.usage.input_tokens

    def feed(self, raw: RawEvent) -> Sequence[Event]:
        if isinstance(raw, CallDelta):
            self._pieces.add(raw)
        elif isinstance(raw, Finished):
            self._finished = raw
        else:
            return [raw]
        return ()

    def fail(self, error: BackendError) -> None:
        raise error

    def settle(self) -> Sequence[Event]:
        self.done = True
        return ()

    def conclude(self, prompt_tokens: int, trimmed_tokens: int) -> list[Event]:
        calls = [ToolCall(new_id("toolu_"), name, _decoded(arguments)) for name, arguments in self._pieces.joined()]
        stop_reason = "tool_use" if calls and self._finished.stop_reason == "end_turn" else self._finished.stop_reason
        usage = replace(self._finished.usage, input_tokens=prompt_tokens)
        return [*calls, replace(self._finished, stop_reason=stop_reason, usage=usage, trimmed_tokens=trimmed_tokens)]


def _decoded(arguments: str) -> Json:
    try:
        return msgspec.json.decode(arguments or "{}", type=Json)
    except (msgspec.DecodeError, RecursionError):
        return {"raw_arguments": arguments}
