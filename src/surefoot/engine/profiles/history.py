"""What was tried, promoted and rolled back for one model, engine and machine."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

import msgspec

from surefoot.engine.setup import Setup
from surefoot.errors import SurefootError
from surefoot.messages import Value
from surefoot.settings.engine import Profile
from surefoot.storage import folder, read_json, write_json


class Figures(Value):
    """What the lab measured of a profile."""

    speedups: dict[str, float] = {}  # by workload class, against no speculation  # noqa: RUF012


class Trial(Value):
    profile: Profile
    soak_passed: bool | None  # `None` if it was not soaked
    figures: Figures
    time: datetime


class Change(Value):
    action: Literal["promote", "rollback"]
    profile: Profile  # the one that was promoted, or taken back
    time: datetime
    reason: str = ""


class _Stored(msgspec.Struct):
    model: str
    engine: str
    trials: list[Trial] = []
    changes: list[Change] = []
    version: Literal[1] = 1


class ProfileHistory:
    """Read when it is made, and again before each change. A trial belongs to a profile's settings, not to its name."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._path = folder("state") / "profiles" / f"{setup.fingerprint}.json"
        self._stored = self._read()

    def tried(self) -> list[Profile]:
        return [trial.profile for trial in self._stored.trials]

    def changes(self) -> list[Change]:
        return self._stored.changes

    def promotions(self) -> list[Profile]:
        """Those that were not rolled back, oldest first."""
        standing = []
        for change in self.changes():
            if change.action == "promote":
                standing.append(change.profile)
            else:
                standing.pop()
        return standing

    def promoted(self) -> Profile | None:
        return next(reversed(self.promotions()), None)

    def last_soak(self, profile: Profile) -> Trial | None:
        return next((trial for trial in self._trials_of(profile) if trial.soak_passed is not None), None)

    def speedups(self, profile: Profile) -> dict[str, float]:
        """The last that were measured."""
        return next(filter(None, (trial.figures.speedups for trial in self._trials_of(profile))), {})

    def record(self, profile: Profile, soak_passed: bool | None, speedups: dict[str, float] | None = None) -> None:
        with self._editing():
            self._stored.trials.append(Trial(profile, soak_passed, Figures(speedups or {}), datetime.now(UTC)))

    def promote(self, profile: Profile) -> None:
        if profile.benchmark_only:
            raise SurefootError(f"profile {profile.name!r} is for benchmarks only, and cannot be promoted")
        with self._editing():
            if (soak := self.last_soak(profile)) and not soak.soak_passed:
                raise SurefootError(
                    f"profile {profile.name!r} failed its soak on {soak.time:%Y-%m-%d}, and cannot be promoted"
                )
            if self.promoted() != profile:
                self._stored.changes.append(Change("promote", profile, datetime.now(UTC)))

    def rollback(self, reason: str = "") -> Profile:
        """Take back the last promotion, and return the profile that was taken back."""
        with self._editing():
            if not (profile := self.promoted()):
                raise SurefootError(f"nothing to roll back: no profile is promoted for {self._setup.model.name}")
            self._stored.changes.append(Change("rollback", profile, datetime.now(UTC), reason))
        return profile

    def _trials_of(self, profile: Profile) -> Iterator[Trial]:
        """Newest first."""
        wanted = _unnamed(profile)
        return (trial for trial in reversed(self._stored.trials) if _unnamed(trial.profile) == wanted)

    def _read(self) -> _Stored:
        if self._path.exists():
            return read_json(self._path, _Stored)
        return _Stored(self._setup.model.name, self._setup.binary.name)

    @contextmanager
    def _editing(self) -> Iterator[None]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._stored = self._read()
            yield
            write_json(self._path, self._stored)


def _unnamed(profile: Profile) -> Profile:
    return msgspec.structs.replace(profile, name="", summary="")
