"""Search, confirm, soak, promote."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from surefoot.engine.profiles.find import find_profile, known_profiles
from surefoot.engine.profiles.history import ProfileHistory
from surefoot.engine.setup import Setup
from surefoot.lab.arms import ProfileArm
from surefoot.lab.results import Result, Sample
from surefoot.lab.soak.record import SoakResult
from surefoot.lab.soak.verdict import malforms_more, solves_fewer
from surefoot.lab.summary import paired
from surefoot.lab.tuner.setups import variations
from surefoot.lab.tuner.stages import PLAIN, Stages, speedups
from surefoot.settings import Settings
from surefoot.settings.engine import Profile

LEAST_SPEEDUP = 0.97
_BEYOND_DOUBT = 0.9  # a class this slow is refused whatever its interval
_LEAST_GAIN = 1.03  # of the mean over the classes
_NO_TIME = "the budget ran out before it could be {}; give a larger --budget"


class Tuning(NamedTuple):
    profile: Profile
    confirmation: Result
    soak: SoakResult | None
    objections: list[str]  # none if it was promoted


async def tune(
    setup: Setup, settings: Settings, budget: float, extra: Sequence[str], say: Callable[[str], None]
) -> Tuning:
    """`extra` names profiles to try beside those that the search finds."""
    in_use, untuned, *asked = (find_profile(name, settings.engine, setup) for name in ("", "default", *extra))
    given = [profile for profile in (*asked, in_use) if not profile.benchmark_only]
    for profile in given:
        await ProfileArm(setup, profile, settings).identify()
    stages = Stages(setup, settings, budget, say)
    traces = await stages.record(untuned)
    found = []
    if traces and "ngram-simple" in setup.binary.drafter_kinds:
        found = await stages.search(traces, await variations(setup, other_builds=not settings.engine.engine))
    # The search has priced the untuned default already.
    rivals = [profile for profile in given if profile != untuned or not found]
    finalists = dict.fromkeys(replace(profile, name=PLAIN.name, summary="") for profile in (*found[:2], *rivals))
    winner = await stages.try_live(list(finalists) or [untuned])
    taken = known_profiles(settings.engine, setup)
    name = next(name for number in itertools.count(1) if (name := f"tuned-{number}") not in taken)
    winner = replace(winner, name=name, summary="Found by `surefoot tune`.")

    confirmation = await stages.confirm(winner)
    objections = list(objections_to(confirmation))
    soak = None if objections else await stages.soak(winner)
    if soak and not soak.passed:
        objections = soak.reasons or [_NO_TIME.format("soaked")]
    history = ProfileHistory(setup)
    history.record(winner, soak.passed if soak else None, speedups(confirmation.runs[1]))
    if not objections:
        history.promote(winner)
    return Tuning(winner, confirmation, soak, objections)


def objections_to(confirmation: Result) -> Iterator[str]:
    baseline, run = confirmation.runs
    pairs = paired(run.samples, baseline.samples)
    if {sample.kind for sample, _ in pairs} != set(confirmation.workload.classes):
        yield _NO_TIME.format("confirmed")
        return
    for kind, summary in run.classes.items():
        ratio = summary.versus_baseline and summary.versus_baseline.decode
        if ratio and (ratio.value < _BEYOND_DOUBT or (ratio.value < LEAST_SPEEDUP and (ratio.high or 1) < 1)):
            yield f"it decodes {kind} at {ratio.value:.2f}x"
    if statistics.geometric_mean(speedups(run).values() or [1]) < _LEAST_GAIN:
        yield "it is no faster than no speculation"
    yield from _work_objections(pairs)


def _work_objections(pairs: list[tuple[Sample, Sample]]) -> Iterator[str]:
    new, old = zip(*pairs, strict=True)
    solved, base_solved = (sum(sample.solved is True for sample in side) for side in (new, old))
    if solves_fewer(solved, base_solved, sum(sample.solved is not None for sample in new)):
        yield f"it solved {solved} turns, and no speculation {base_solved}"
    malformed, base_malformed = (sum(sample.malformed for sample in side) for side in (new, old))
    if malforms_more(malformed, len(pairs), base_malformed, len(pairs)):
        yield f"{malformed} of its turns were malformed, and {base_malformed} without speculation"
