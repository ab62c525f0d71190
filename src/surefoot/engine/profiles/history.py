"""What was tried, promoted and rolled back for one model, engine and machine."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

import msgspec

from surefoot.engine.cache import short_hash
from surefoot.engine.setup import Setup
from surefoot.errors import SurefootError
from surefoot.messages import Value
from surefoot.settings.engine import Profile
from surefoot.storage import folder, read_json, write_json


class Figures(Value):
    """What the lab measured of a profile."""

    decode_speed: float | None = None  # tokens a second
    malformed_rate: float | None = None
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


class _History(msgspec.Struct):
    model: str
    engine: str
    trials: list[Trial] = []
    changes: list[Change] = []
    version: Literal[1] = 1

    def promotions(self) -> list[Profile]:
        """Those still standing, oldest first."""
        stack = []
        for change in self.changes:
            if change.action == "promote":
                stack.append(change.profile)
            else:
                stack.pop()
        return stack


class ProfileHistory:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        binary, hardware = setup.binary, setup.hardware
        engine = (binary.commit, binary.compiler, binary.build_flags, binary.flags, binary.features, binary.gpus)
        machine = (hardware.system, hardware.cpu, hardware.cores, round(hardware.memory / 2**30))
        self.key = short_hash(setup.model.header.fingerprint, engine, machine)
        self._path = folder("state") / "profiles" / f"{self.key}.json"

    def trials(self) -> list[Trial]:
        return self._read().trials

    def changes(self) -> list[Change]:
        return self._read().changes

    def promotions(self) -> list[Profile]:
        """The promotions that were not rolled back, oldest first."""
        return self._read().promotions()

    def promoted(self) -> Profile | None:
        return next(reversed(self.promotions()), None)

    def last_soak(self, profile: Profile) -> Trial | None:
        """A verdict belongs to a profile's settings, whatever its name."""
        soaks = (trial for trial in reversed(self.trials()) if trial.soak_passed is not None)
        return next((trial for trial in soaks if _unnamed(trial.profile) == _unnamed(profile)), None)

    def figures(self, profile: Profile) -> Figures:
        """The last that were measured of it."""
        measured = (trial for trial in reversed(self.trials()) if trial.figures != Figures())
        return next((trial.figures for trial in measured if _unnamed(trial.profile) == _unnamed(profile)), Figures())

    def record(self, profile: Profile, soak_passed: bool | None, figures: Figures | None = None) -> None:
        with self._editing() as history:
            history.trials.append(Trial(profile, soak_passed, figures or Figures(), datetime.now(UTC)))

    def promote(self, profile: Profile) -> None:
        if profile.benchmark_only:
            raise SurefootError(f"profile {profile.name!r} is for benchmarks only, and cannot be promoted")
        with self._editing() as history:
            if (soak := self.last_soak(profile)) and not soak.soak_passed:
                raise SurefootError(
                    f"profile {profile.name!r} failed its soak on {soak.time:%Y-%m-%d}, and cannot be promoted"
                )
            if history.promotions()[-1:] != [profile]:
                history.changes.append(Change("promote", profile, datetime.now(UTC)))

    def rollback(self, reason: str = "") -> Profile:
        """Take back the last promotion, and return the profile that was taken back."""
        with self._editing() as history:
            if not (promotions := history.promotions()):
                raise SurefootError(f"nothing to roll back: no profile is promoted for {history.model}")
            history.changes.append(Change("rollback", promotions[-1], datetime.now(UTC), reason))
        return promotions[-1]

    def _read(self) -> _History:
        if self._path.exists():
            return read_json(self._path, _History)
        return _History(self._setup.model.name, self._setup.binary.name)

    @contextmanager
    def _editing(self) -> Iterator[_History]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            history = self._read()
            yield history
            write_json(self._path, history)


def _unnamed(profile: Profile) -> Profile:
    return msgspec.structs.replace(profile, name="", summary="")
