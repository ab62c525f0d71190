"""The record of what was decided about a candidate, and on what evidence. Replicas that share it follow each other."""

import hashlib
import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from surefoot.errors import SurefootError
from surefoot.gateway.log import log_event
from surefoot.gateway.trials.trial import Evidence, Verdict
from surefoot.messages import Value
from surefoot.storage import folder, read_json, write_json

State = Literal["watching", "ready", "promoted", "rolled_back"]

_NEXT_STATE: dict[tuple[State, Verdict], State] = {
    ("watching", "passes"): "ready",
    ("watching", "worse"): "rolled_back",
    ("ready", "worse"): "rolled_back",
}


class Decision(Value):
    time: datetime
    state: State
    by: Literal["gateway", "operator"]
    evidence: Evidence


class TrialStatus(Value):
    kind: Literal["canary", "profile"]
    candidate: str
    share: float
    state: State
    evidence: Evidence
    decisions: tuple[Decision, ...]


class _File(Struct):
    version: Literal[1]
    candidate: str
    decisions: tuple[Decision, ...]


def record_path(kind: str, name: str) -> Path:
    return folder("state") / "canary" / f"{kind}-{hashlib.blake2b(name.encode(), digest_size=8).hexdigest()}.json"


class Decisions:
    def __init__(self, candidate: str) -> None:
        self.candidate = candidate
        self.history: tuple[Decision, ...] = ()
        self._path = record_path("decisions", candidate)
        self._edition_read: tuple[int, int] | None = None
        self._read()

    @property
    def state(self) -> State:
        return self.history[-1].state if self.history else "watching"

    def refresh(self) -> None:
        """Take up what another replica has decided. A record that cannot be read stops no decision."""
        try:
            self._read()
        except (SurefootError, OSError) as problem:
            log_event("decision_not_read", logging.ERROR, candidate=self.candidate, error=str(problem))

    def record(self, state: State, by: Literal["gateway", "operator"], evidence: Evidence) -> None:
        """A decision takes effect even on a full disk: a bad candidate must not stay in service for that."""
        self.history += (Decision(datetime.now(UTC), state, by, evidence),)
        log_event("decision", candidate=self.candidate, state=state, by=by, evidence=evidence)
        try:
            write_json(self._path, _File(1, self.candidate, self.history))
        except OSError as problem:
            log_event("decision_not_saved", logging.ERROR, candidate=self.candidate, error=str(problem))

    def weigh(self, evidence: Evidence) -> None:
        """Record the verdict, if it is news."""
        if (self.state, evidence.verdict) in _NEXT_STATE:
            self.refresh()  # another replica may have decided a moment ago
            if state := _NEXT_STATE.get((self.state, evidence.verdict)):
                self.record(state, "gateway", evidence)

    def status(self, kind: Literal["canary", "profile"], share: float, live: Evidence) -> TrialStatus:
        """Once a trial has left `watching`, it shows the evidence on which it did."""
        evidence = live if self.state == "watching" else self.history[-1].evidence
        return TrialStatus(kind, self.candidate, share, self.state, evidence, self.history)

    def _read(self) -> None:
        if self._path.exists():
            stat = self._path.stat()
            if (edition := (stat.st_ino, stat.st_mtime_ns)) != self._edition_read:
                self._edition_read = edition
                self.history = read_json(self._path, _File).decisions
