"""Statistics that stay valid however often they are looked at.

The interval is the confidence sequence of a normal-mixture sequential probability ratio test (Robbins, 1970). Turns of
one conversation resemble each other, so each side's sample size is first divided by its design effect (Kish, 1965).
"""

import math
from typing import NamedTuple

from msgspec import Struct

_MIXTURE_WEIGHT = 4  # the test is sharpest for differences of about 1/sqrt(this) standard deviations


class Tally(Struct):
    """Running sums of one metric: over turns, and over conversations of `n` turns whose values add up to `s`."""

    turns: int = 0
    conversations: int = 0
    total: float = 0.0
    squares: float = 0.0
    nn: int = 0
    ns: float = 0.0
    ss: float = 0.0

    @property
    def mean(self) -> float:
        return self.total / self.turns

    def add(self, value: float, n: int, s: float) -> None:
        """Add a turn to a conversation that has had `n` so far, adding up to `s`."""
        self.turns += 1
        self.conversations += n == 0
        self.total += value
        self.squares += value * value
        self.nn += 2 * n + 1
        self.ns += s + (n + 1) * value
        self.ss += value * (2 * s + value)


class Difference(NamedTuple):
    """One side's mean less the other's."""

    estimate: float
    variance: float
    weight: float  # in independent turns

    def margin(self, risk: float) -> float:
        """The chance that the truth is ever further than this above the estimate is `risk`; likewise below."""
        ratio = self.weight / _MIXTURE_WEIGHT
        return math.sqrt(self.variance * (1 + 1 / ratio) * (math.log1p(ratio) - 2 * math.log(2 * risk)))


def difference(a: Tally, b: Tally, least_variance_of_a: float = 0.0) -> Difference:
    """Spread and correlation are taken as if the sides were alike, so a few odd conversations prove little."""
    turns, nn = a.turns + b.turns, a.nn + b.nn
    mean = (a.total + b.total) / turns
    variance = max((a.squares + b.squares) / turns - mean * mean, 0.0)
    correlation = 0.0
    if variance > 1e-12 and nn > turns:
        between = a.ss + b.ss - 2 * mean * (a.ns + b.ns) + mean * mean * nn
        correlation = min(max((between / variance - turns) / (nn - turns), 0.0), 1.0)
    size_a, size_b = (side.turns / (1 + correlation * (side.nn / side.turns - 1)) for side in (a, b))
    spread = max(variance, least_variance_of_a) / size_a + variance / size_b
    return Difference(a.mean - b.mean, spread, 1 / (1 / size_a + 1 / size_b))


def is_rescued_too_often(rescued: int, turns: int, risk: float) -> bool:
    """Whether too many turns failed on one side and then succeeded on the other.

    If both fail a request with the same chance p, that happens with chance p(1 - p), at most a quarter, however hard
    the conversation. So this likelihood ratio needs no independent turns, and Ville's inequality bounds its risk.
    """
    equal, broken = 0.25, 0.6
    evidence = rescued * math.log(broken / equal) + (turns - rescued) * math.log((1 - broken) / (1 - equal))
    return evidence >= -math.log(risk)
