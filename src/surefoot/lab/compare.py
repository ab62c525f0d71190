"""Decides whether a later result is worse than an earlier one by more than noise."""

import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import asdict

from surefoot.errors import SurefootError
from surefoot.lab.results import Result, Run, Sample, Work
from surefoot.lab.stats import Ratio, more_often
from surefoot.lab.summary import Pairs, by_class, paired, speed_ratio

LEAST_LOSS_SECONDS = 0.02  # for each turn; anything smaller is the scheduler's doing

_SPEEDS: dict[str, Callable[[Sample], Work]] = {
    "decode": lambda sample: sample.generation,
    "prefill": lambda sample: sample.prefill,
}
_UNTIMED: dict[str, Callable[[Sample], Work]] = {"latency": lambda sample: Work(1, sample.latency_seconds)}
_MISHAPS: dict[str, Callable[[Sample], bool]] = {
    "malformed turns": lambda sample: sample.malformed,
    "unsolved tasks": lambda sample: sample.solved is False,
    "failed requests": lambda sample: sample.latency_seconds is None,
}


class Unlike(SurefootError):
    """The two results did not measure the same thing."""


class Change(NamedTuple):
    run: str
    kind: str
    measure: str
    ratio: Ratio  # the later speed over the earlier
    regressed: bool


class Comparison(NamedTuple):
    changes: list[Change]
    mishaps: list[str]  # regressions in anything but speed
    lineage: list[str]  # what differs

    @property
    def regressed(self) -> bool:
        return bool(self.mishaps) or any(change.regressed for change in self.changes)


def compare(before: Result, after: Result, tolerance: float) -> Comparison:
    """An interval covers the noise within a run. `tolerance`, a share of the speed, covers the drift between two."""
    _require_like_workloads(before, after)
    comparison = Comparison([], [], [])
    for old, new in _matching_runs(before, after):
        pairs = paired(new.samples, old.samples)
        for kind, alike in by_class(pairs).items():
            comparison.changes.extend(_changes(new.name, kind, alike, tolerance))
        comparison.mishaps.extend(_mishaps(new.name, pairs))
        comparison.lineage.extend(line for line in _differences(old, new) if line not in comparison.lineage)
    if not comparison.mishaps and not any(change.ratio.pairs > 1 for change in comparison.changes):
        raise Unlike("these results share too few turns to tell a change from noise; each class needs two repeats")
    return comparison


def _require_like_workloads(before: Result, after: Result) -> None:
    old, new = before.workload, after.workload
    if old.digest != new.digest:
        was, now = (f"{suite.name} ({', '.join(suite.classes)}; {suite.digest})" for suite in (old, new))
        raise Unlike(f"the workloads differ, so these results cannot be compared: {was} against {now}")


def _matching_runs(before: Result, after: Result) -> list[tuple[Run, Run]]:
    if len(before.runs) == len(after.runs) == 1:
        return [(before.runs[0], after.runs[0])]
    if matches := [(old, new) for old in before.runs for new in after.runs if old.name == new.name]:
        return matches
    was, now = (", ".join(run.name for run in result.runs) for result in (before, after))
    raise Unlike(f"these results have no profile in common: {was} against {now}")


def _changes(run: str, kind: str, pairs: Pairs, tolerance: float) -> Iterator[Change]:
    timed = all(sample.decode_seconds for pair in pairs for sample in pair)
    for measure, work_of in (_SPEEDS if timed else _SPEEDS | _UNTIMED).items():
        works = [(work_of(new), work_of(old)) for new, old in pairs]
        if ratio := speed_ratio(works):
            lost = statistics.median(
                new.seconds - new.tokens / old.rate for new, old in works if new.tokens and new.seconds and old.rate
            )
            slower = ratio.high is not None and ratio.high < 1 - tolerance and lost > LEAST_LOSS_SECONDS
            yield Change(run, kind, measure, ratio, slower)


def _mishaps(run: str, pairs: Pairs) -> Iterator[str]:
    for name, happened in _MISHAPS.items():
        now, was = sum(happened(new) for new, _ in pairs), sum(happened(old) for _, old in pairs)
        if more_often(now, len(pairs), was, len(pairs)):
            yield f"{run}: {name} rose from {was} to {now} of {len(pairs)}"


def _differences(old: Run, new: Run) -> Iterator[str]:
    for (name, was), now in zip(asdict(old.lineage).items(), asdict(new.lineage).values(), strict=True):
        if was != now:
            yield f"{name.replace('_', ' ')}: {was or 'unknown'} -> {now or 'unknown'}"
