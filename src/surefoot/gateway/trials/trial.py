"""Judges a candidate against a baseline, after every turn. No I/O."""

import math
from typing import Literal, get_args

from surefoot.gateway.outcome import Outcome
from surefoot.gateway.trials.figures import Figures, Metric, Side
from surefoot.gateway.trials.sequential import difference, is_rescued_too_often
from surefoot.messages import Value
from surefoot.settings.fleet import FleetSettings

METRICS: tuple[Metric, ...] = get_args(Metric)
RISK = 0.05
# Any one test can roll a candidate back, so they share the risk. Readiness needs them all, so each has the whole.
_RISK_OF_EACH = RISK / (len(METRICS) + 1)
_FEWEST_BASELINE_TURNS = 5
_FEWEST_CONVERSATIONS_TO_PASS = 10

Verdict = Literal["open", "passes", "worse"]


class Comparison(Value):
    """`baseline` and `candidate` are shares of turns, tokens a second or seconds; the rest say how much worse."""

    metric: Metric
    baseline: float | None
    candidate: float | None
    worse_by: float
    at_least: float
    at_most: float
    tolerance: float
    verdict: Verdict


class Evidence(Value):
    verdict: Verdict
    reason: str
    candidate_turns: int
    baseline_turns: int
    rescued_turns: int
    comparisons: tuple[Comparison, ...]


class Trial:
    def __init__(self, baseline: Figures, settings: FleetSettings) -> None:
        self.baseline = baseline
        self._candidate = Side()
        self._rescued = 0
        self._settings = settings

    def add(self, outcome: Outcome) -> None:
        self._candidate.add(outcome, self.baseline)

    def add_rescue(self) -> None:
        """A turn that the candidate failed has succeeded on the baseline."""
        self._rescued += 1

    def evidence(self) -> Evidence:
        comparisons = tuple(comparison for metric in METRICS if (comparison := self._compare(metric)))
        turns = self._candidate.figures.turns
        return Evidence(*self._judge(comparisons, turns), turns, self.baseline.turns, self._rescued, comparisons)

    def _judge(self, comparisons: tuple[Comparison, ...], turns: int) -> tuple[Verdict, str]:
        if turns < self._settings.canary_min_turns:
            return "open", f"{turns} of the {self._settings.canary_min_turns} turns that a verdict needs"
        if worse := [comparison.metric for comparison in comparisons if comparison.verdict == "worse"]:
            return "worse", f"worse in {_listed(worse)}"
        if is_rescued_too_often(self._rescued, turns, _RISK_OF_EACH):
            return "worse", f"the stable side had to rescue {self._rescued} of its turns"
        # Where no reply is long enough to time, latency stands in for speed.
        is_timed = "decode_speed" in self._candidate.figures.tallies
        needed = [metric for metric in METRICS if is_timed or metric != "decode_speed"]
        passed = {comparison.metric for comparison in comparisons if comparison.verdict == "passes"}
        if pending := [metric for metric in needed if metric not in passed]:
            return "open", f"not yet sure of {_listed(pending)}"
        return "passes", "within tolerance on every metric"

    def _compare(self, metric: Metric) -> Comparison | None:
        figures = self._candidate.figures
        ours, theirs = figures.tallies.get(metric), self.baseline.tallies.get(metric)
        if not ours or not theirs or theirs.turns < _FEWEST_BASELINE_TURNS:
            return None
        tolerance = self._settings.canary_tolerance * (2 if metric in ("decode_speed", "p95_latency") else 1)
        # A rare event that has not happened yet shows no spread, so assume that of a rate at the tolerance.
        gap = difference(ours, theirs, 0 if metric == "decode_speed" else tolerance * (1 - tolerance))
        bounds = (gap.estimate, gap.estimate - gap.margin(_RISK_OF_EACH), gap.estimate + gap.margin(RISK))
        worse_by, at_least, at_most = map(_share_slower, bounds) if metric == "decode_speed" else bounds
        verdict: Verdict = "open"
        if at_least > 0 and worse_by > tolerance:
            verdict = "worse"
        elif at_most < tolerance and ours.conversations >= _FEWEST_CONVERSATIONS_TO_PASS:
            verdict = "passes"
        shown = (_headline(self.baseline, metric), _headline(figures, metric))
        return Comparison(metric, *shown, worse_by, at_least, at_most, tolerance, verdict)


def _listed(metrics: list[Metric]) -> str:
    return ", ".join(metrics).replace("_", " ")


def _share_slower(log_ratio: float) -> float:
    return -math.expm1(-log_ratio)


def _headline(figures: Figures, metric: Metric) -> float | None:
    if metric == "p95_latency":
        return figures.p95_seconds
    mean = figures.tallies[metric].mean
    return math.exp(-mean) if metric == "decode_speed" else mean
