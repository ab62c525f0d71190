"""The body of `/metrics`. All but the histograms are read, at each scrape, from the fleet and its totals."""

from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from surefoot.gateway.fleet import Fleet
from surefoot.gateway.monitor.totals import Totals
from surefoot.gateway.outcome import Outcome
from surefoot.gateway.trials.decisions import State

_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120, 300, 600)

# Both tables are keyed by the fields of `Totals`.
_SUMS = {
    "input_tokens": "Prompt tokens, cached ones included.",
    "cache_reported_tokens": "Prompt tokens of the turns for which the backend reported its cache.",
    "cached_tokens": "Prompt tokens read from the cache.",
    "output_tokens": "Tokens generated.",
    "timed_tokens": "Tokens of the replies that were long enough to time.",
    "decode_seconds": "Time spent generating those.",
    "drafted_tokens": "Tokens drafted by speculation.",
    "accepted_tokens": "Drafted tokens that the model accepted.",
    "trimmed_turns": "Turns that were trimmed to fit the window.",
}
_COUNTS = {
    "turns": ("result", "Attempts at a turn, by how they ended."),
    "repairs": ("kind", "Repairs that the guard made."),
    "retries": ("kind", "Replies that the guard turned down."),
}


class Exporter:
    def __init__(self, fleet: Fleet, totals: Mapping[str, Totals]) -> None:
        self._fleet = fleet
        self._totals = totals
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._turn_seconds = self._histogram("turn_seconds", "Time to the end of a reply.")
        self._first_token_seconds = self._histogram("first_token_seconds", "Time to the first word or call.")

    def observe(self, outcome: Outcome) -> None:
        self._turn_seconds.labels(outcome.backend).observe(outcome.seconds)
        if outcome.first_token_seconds is not None:
            self._first_token_seconds.labels(outcome.backend).observe(outcome.first_token_seconds)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        fleet = self._fleet
        yield CounterMetricFamily("surefoot_refused", "Requests refused because too many were waiting.", fleet.refused)
        yield GaugeMetricFamily("surefoot_waiting", "Turns that are waiting for a slot.", fleet.waiting)
        yield from self._counters()
        yield from self._backend_gauges()
        yield self._trial_states()

    def _counters(self) -> Iterator[Metric]:
        for name, description in _SUMS.items():
            family = CounterMetricFamily(f"surefoot_{name}", description, labels=["backend"])
            for backend, totals in self._totals.items():
                family.add_metric([backend], getattr(totals, name))
            yield family
        for name, (label, description) in _COUNTS.items():
            family = CounterMetricFamily(f"surefoot_{name}", description, labels=["backend", label])
            for backend, totals in self._totals.items():
                for kind, count in getattr(totals, name).items():
                    family.add_metric([backend, kind], count)
            yield family

    def _backend_gauges(self) -> Iterator[Metric]:
        members = self._fleet.members.values()
        for name, description, values in (
            ("up", "Whether the backend answers.", [member.state == "up" for member in members]),
            ("active", "Turns that the backend has in hand.", [member.active for member in members]),
            ("slots", "Turns that it can run at once.", [member.slots for member in members]),
            ("window_tokens", "The window of one slot.", [member.window for member in members]),
        ):
            family = GaugeMetricFamily(f"surefoot_backend_{name}", description, labels=["backend"])
            for member, value in zip(members, values, strict=True):
                if value is not None:
                    family.add_metric([member.name], value)
            yield family

    def _trial_states(self) -> Metric:
        family = GaugeMetricFamily("surefoot_canary_state", "1 for the state it is in.", labels=["candidate", "state"])
        for trial in self._fleet.trial_statuses():
            for state in get_args(State):
                family.add_metric([trial.candidate, state], state == trial.state)
        return family

    def _histogram(self, name: str, description: str) -> Histogram:
        return Histogram(f"surefoot_{name}", description, ["backend"], registry=self._registry, buckets=_BUCKETS)
