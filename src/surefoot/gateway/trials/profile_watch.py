"""With one engine there is no stable side, so a new profile is tried against the figures that the last one left."""

from typing import Protocol, runtime_checkable

from surefoot.gateway.outcome import Outcome
from surefoot.gateway.trials.decisions import Decisions, TrialStatus, record_path
from surefoot.gateway.trials.figures import Figures, Side, is_evidence
from surefoot.gateway.trials.trial import Trial
from surefoot.settings.fleet import FleetSettings
from surefoot.storage import read_json, write_json

_SAVE_EVERY_TURNS = 20


@runtime_checkable
class ManagedEngine(Protocol):
    def rollout(self) -> tuple[str, str]:
        """The profile that is running, and the one that it was promoted over, if any."""

    async def roll_back(self, reason: str) -> None:
        """Go back to that one."""


class ProfileWatch:
    _trial: Trial | None
    _decisions: Decisions
    _saved_turns: int

    def __init__(self, engine: ManagedEngine, settings: FleetSettings) -> None:
        self._engine = engine
        self._settings = settings
        self._rolled_back: TrialStatus | None = None  # stays on show under the profile that came back
        self._begin()

    def add(self, outcome: Outcome) -> None:
        """The trial ends at its first verdict: in time the workload drifts from that of the record."""
        if is_evidence(outcome):
            self._own.add(outcome)
            if self._trial and self._decisions.state == "watching":
                self._trial.add(outcome)
                self._decisions.weigh(self._trial.evidence())

    def status(self) -> TrialStatus | None:
        return self._decisions.status("profile", 1.0, self._trial.evidence()) if self._trial else self._rolled_back

    async def tend(self) -> None:
        """Follow the engine to a new profile, act on a verdict, and keep the recorded figures fresh."""
        if self._engine.rollout() != self._rollout:
            self.save()
            self._begin()
        elif self._trial and self._decisions.state == "rolled_back":
            self._rolled_back = self._decisions.status("profile", 0.0, self._trial.evidence())
            self._trial = None
            await self._engine.roll_back(self._decisions.history[-1].evidence.reason)
        elif self._own.figures.turns >= self._saved_turns + _SAVE_EVERY_TURNS:
            self.save()

    def save(self) -> None:
        if self._own.figures.turns > self._saved_turns:
            self._saved_turns = self._own.figures.turns
            write_json(record_path("figures", self._rollout[0]), self._own.figures)

    def _begin(self) -> None:
        self._rollout = profile, previous = self._engine.rollout()
        self._own = Side(_recorded(profile))
        self._saved_turns = self._own.figures.turns
        baseline = _recorded(previous) if previous else None
        self._trial = Trial(baseline, self._settings) if baseline else None
        self._decisions = Decisions(f"{profile}, in place of {previous}")
        if self._trial and self._decisions.state == "rolled_back":  # it has been promoted again since
            self._decisions.record("watching", "operator", self._trial.evidence())


def _recorded(profile: str) -> Figures | None:
    path = record_path("figures", profile)
    return read_json(path, Figures) if path.exists() else None
