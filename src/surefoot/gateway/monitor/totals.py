"""Running totals of turns and tokens."""

import time
from collections import Counter

from msgspec import Struct, field

from surefoot.gateway.outcome import Outcome
from surefoot.messages import Value


class Rates(Value):
    """Since the gateway started. What no backend has reported is `None`."""

    decode_speed: float | None
    cache_hit_rate: float | None
    draft_acceptance: float | None


class Totals(Struct):
    turns: Counter[str] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    retries: Counter[str] = field(default_factory=Counter)
    input_tokens: int = 0
    cache_reported_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    timed_tokens: int = 0
    decode_seconds: float = 0.0
    drafted_tokens: int = 0
    accepted_tokens: int = 0
    trimmed_turns: int = 0

    def add(self, outcome: Outcome) -> None:
        self.turns[outcome.result] += 1
        if not (finished := outcome.finished):
            return
        usage = finished.usage
        self.repairs.update(finished.guard.repairs)
        self.retries.update(finished.guard.faults)
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        self.drafted_tokens += finished.timings.drafted_tokens or 0
        self.accepted_tokens += finished.timings.accepted_tokens or 0
        self.trimmed_turns += finished.trimmed_tokens > 0
        if usage.cached_tokens is not None:
            self.cache_reported_tokens += usage.input_tokens
            self.cached_tokens += usage.cached_tokens
        if seconds := outcome.decode_seconds:
            self.timed_tokens += usage.output_tokens
            self.decode_seconds += seconds

    def rates(self) -> Rates:
        return Rates(
            decode_speed=_ratio(self.timed_tokens, self.decode_seconds),
            cache_hit_rate=_ratio(self.cached_tokens, self.cache_reported_tokens),
            draft_acceptance=_ratio(self.accepted_tokens, self.drafted_tokens),
        )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class Throughput:
    """The tokens generated in the last ten minutes, by when their turns ended."""

    STEP_SECONDS = 10
    STEPS = 60

    def __init__(self) -> None:
        self._tokens_by_step: Counter[int] = Counter()

    def add(self, tokens: int) -> None:
        self._tokens_by_step[self._step_now()] += tokens
        if len(self._tokens_by_step) > self.STEPS + 1:
            del self._tokens_by_step[min(self._tokens_by_step)]

    def history(self) -> list[float]:
        """Tokens a second in each whole step, oldest first."""
        now = self._step_now()
        return [self._tokens_by_step[step] / self.STEP_SECONDS for step in range(now - self.STEPS, now)]

    def _step_now(self) -> int:
        return int(time.monotonic() // self.STEP_SECONDS)
