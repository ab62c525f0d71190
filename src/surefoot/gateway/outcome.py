"""What came of one backend's attempt at a turn: the record that metrics, logs and trials are made from."""

import time

from surefoot.backend.pool import Member
from surefoot.errors import BackendError
from surefoot.messages import Event, Finished, Progress, Started, ToolCall, Value

_FEWEST_TIMED_TOKENS = 8
_SHORTEST_TIMED_SPAN = 0.02  # a reply that arrives in one read says nothing about how fast it was made


class Outcome(Value):
    """With neither `finished` nor `problem`, the client left."""

    conversation: str
    backend: str
    seconds: float
    first_token_seconds: float | None = None
    streaming_seconds: float = 0.0
    window: int | None = None
    finished: Finished | None = None
    problem: BackendError | None = None
    first_try: "Outcome | None" = None  # the failed attempt that began this turn, unless this is the first

    @property
    def result(self) -> str:
        if self.problem:
            return type(self.problem).__name__.lower()
        if self.finished:
            return "exhausted" if self.finished.guard.exhausted else "ok"
        return "cancelled"

    @property
    def decode_seconds(self) -> float | None:
        """By the backend's clock if it has one, else by ours; `None` for a reply that is too short to time."""
        if not self.finished or self.finished.usage.output_tokens < _FEWEST_TIMED_TOKENS:
            return None
        return self.finished.timings.decode_seconds or max(self.streaming_seconds, _SHORTEST_TIMED_SPAN)


class Stopwatch:
    """Times an attempt. It needs the events up to the first word or call, and the last one."""

    def __init__(self) -> None:
        self._began = self._decoding_from = time.monotonic()
        self._first_token_seconds: float | None = None
        self._ended: float | None = None
        self._finished: Finished | None = None

    def note(self, event: Event) -> None:
        if isinstance(event, Finished):
            self._finished, self._ended = event, time.monotonic()
        elif self._first_token_seconds is None:
            now = time.monotonic()
            # A call is held until it is whole, so its decoding began at the last sign of life before it.
            if not isinstance(event, ToolCall):
                self._decoding_from = now
            if not isinstance(event, Started | Progress):
                self._first_token_seconds = now - self._began

    def stop(self, key: str, member: Member, problem: BackendError | None, first_try: Outcome | None) -> Outcome:
        ended = self._ended or time.monotonic()
        return Outcome(
            conversation=key,
            backend=member.name,
            seconds=ended - self._began,
            first_token_seconds=self._first_token_seconds,
            streaming_seconds=ended - self._decoding_from,
            window=member.window,
            finished=self._finished,
            problem=problem,
            first_try=first_try,
        )
