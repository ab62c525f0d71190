"""A candidate server on trial beside the stable pool."""

from surefoot.backend.pool import Pool, lot
from surefoot.errors import InvalidRequest
from surefoot.gateway.outcome import Outcome
from surefoot.gateway.trials.decisions import Decisions, TrialStatus
from surefoot.gateway.trials.figures import Side, is_evidence
from surefoot.gateway.trials.trial import Trial
from surefoot.settings.fleet import FleetSettings


class Canary:
    def __init__(self, pool: Pool, settings: FleetSettings) -> None:
        [member] = pool.members
        member.watch()
        self.member = member
        self.pool = pool
        self._settings = settings
        self._decisions = Decisions(member.name)
        self._begin_trial()

    @property
    def on_trial(self) -> bool:
        return self._decisions.state in ("watching", "ready")

    @property
    def promoted(self) -> bool:
        return self._decisions.state == "promoted"

    def takes(self, key: str) -> bool:
        """Whether this conversation is in its share, and it is not too far behind to take another turn."""
        is_chosen = self.on_trial and lot("canary", self.member.name, key) < self._settings.canary_share
        return is_chosen and self.pool.excess < self._settings.max_waiting

    def add(self, outcome: Outcome) -> None:
        """A second try is no fair sample of the stable side: it shows only whether the first could have succeeded."""
        if not (self.on_trial and is_evidence(outcome)):
            return
        if outcome.backend == self.member.name:
            self._trial.add(outcome)
        elif not (first := outcome.first_try):
            self._stable.add(outcome)
        elif outcome.result == "ok" and first.backend == self.member.name and is_evidence(first):
            self._trial.add_rescue()
        self._decisions.weigh(self._trial.evidence())

    def status(self) -> TrialStatus:
        share = self._settings.canary_share if self.on_trial else float(self.promoted)
        return self._decisions.status("canary", share, self._trial.evidence())

    def promote(self, *, force: bool) -> None:
        self._follow_replicas()
        status = self.status()
        if status.state not in ("ready", "promoted") and not force:
            raise InvalidRequest(f"the canary is not ready ({status.evidence.reason}); --force promotes it anyway")
        self._decisions.record("promoted", "operator", status.evidence)

    def roll_back(self) -> None:
        self._follow_replicas()
        self._decisions.record("rolled_back", "operator", self.status().evidence)

    def reset(self) -> None:
        self._follow_replicas()
        self._begin_trial()
        self._decisions.record("watching", "operator", self._trial.evidence())

    async def tend(self) -> None:
        self._follow_replicas()

    def _follow_replicas(self) -> None:
        known = len(self._decisions.history)
        self._decisions.refresh()
        if any(decision.state == "watching" for decision in self._decisions.history[known:]):
            self._begin_trial()

    def _begin_trial(self) -> None:
        self._stable = Side()
        self._trial = Trial(self._stable.figures, self._settings)
