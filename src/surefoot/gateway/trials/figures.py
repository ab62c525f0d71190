"""What one side of a trial has shown on live traffic."""

import math
from collections import OrderedDict, deque
from typing import Literal

from msgspec import Struct, field

from surefoot.errors import Loading, Overflow
from surefoot.gateway.outcome import Outcome
from surefoot.gateway.trials.sequential import Tally

Metric = Literal["malformed", "retries", "errors", "decode_speed", "p95_latency"]

_MOST_CONVERSATIONS = 2000
_FEWEST_LATENCIES = 20  # for a 95th percentile
_MOST_LATENCIES = 500
_LATE = 1.1  # a turn is late beyond this many times the baseline's 95th percentile


class Figures(Struct, kw_only=True):
    """In every tally, higher is worse: decode speed is kept as the logarithm of seconds a token."""

    version: Literal[1] = 1
    turns: int = 0
    p95_seconds: float | None = None
    tallies: dict[Metric, Tally] = field(default_factory=dict)


def is_evidence(outcome: Outcome) -> bool:
    """A client that left, a prompt that is too long and a model that is still loading say nothing about quality."""
    return outcome.result != "cancelled" and not isinstance(outcome.problem, Overflow | Loading)


class Side:
    """Gathers the figures of one side."""

    def __init__(self, figures: Figures | None = None) -> None:
        self.figures = figures or Figures()
        self._latencies: deque[float] = deque(maxlen=_MOST_LATENCIES)
        self._conversations: OrderedDict[str, dict[Metric, tuple[int, float]]] = OrderedDict()  # turns, sum

    def add(self, outcome: Outcome, baseline: Figures | None = None) -> None:
        """A turn is late by the standard of the `baseline`, or else by this side's own."""
        sums = self._conversations[outcome.conversation] = self._conversations.pop(outcome.conversation, {})
        if len(self._conversations) > _MOST_CONVERSATIONS:
            self._conversations.popitem(last=False)
        for metric, value in _measure(outcome, (baseline or self.figures).p95_seconds).items():
            turns, total = sums.get(metric, (0, 0.0))
            self.figures.tallies.setdefault(metric, Tally()).add(value, turns, total)
            sums[metric] = (turns + 1, total + value)
        self.figures.turns += 1
        if outcome.finished:
            self._latencies.append(outcome.seconds)
            if len(self._latencies) >= _FEWEST_LATENCIES:
                self.figures.p95_seconds = sorted(self._latencies)[math.ceil(0.95 * len(self._latencies)) - 1]


def _measure(outcome: Outcome, p95_seconds: float | None) -> dict[Metric, float]:
    values: dict[Metric, float] = {"errors": outcome.result != "ok"}
    if finished := outcome.finished:
        values["malformed"] = finished.guard.malformed
        values["retries"] = bool(finished.guard.faults)
        if seconds := outcome.decode_seconds:
            values["decode_speed"] = math.log(seconds / finished.usage.output_tokens)
        if p95_seconds:
            values["p95_latency"] = outcome.seconds > _LATE * p95_seconds
    return values
