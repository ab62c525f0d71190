"""Search, confirm, soak, promote."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from surefoot.engine.profiles.find import find_profile, known_profiles
from surefoot.engine.profiles.history import ProfileHistory
from surefoot.engine.setup import Setup
from surefoot.lab.arms import ProfileArm
from surefoot.lab.results import Result
from surefoot.lab.soak.record import SoakResult
from surefoot.lab.tuner.setups import variations
from surefoot.lab.tuner.stages import PLAIN, Stages
from surefoot.lab.tuner.verdict import NO_TIME, decode_speedups, objections_to
from surefoot.lab.workloads import CLASSES
from surefoot.settings import Settings
from surefoot.settings.engine import Profile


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
    # A search that saw every class has priced the like of the untuned default already.
    thorough = found and {trace.kind for trace in traces} == set(CLASSES)
    rivals = [profile for profile in given if profile != untuned or not thorough]
    finalists = dict.fromkeys(replace(profile, name=PLAIN.name, summary="") for profile in (*found, *rivals))
    winner = await stages.try_live(list(finalists) or [untuned])
    taken = known_profiles(settings.engine, setup)
    name = next(name for number in itertools.count(1) if (name := f"tuned-{number}") not in taken)
    winner = replace(winner, name=name, summary="Found by `surefoot tune`.")

    confirmation = await stages.confirm(winner)
    objections = list(objections_to(confirmation))
    soak = None if objections else await stages.soak(winner)
    if soak and not soak.passed:
        objections = soak.reasons or [NO_TIME.format("soaked")]
    history = ProfileHistory(setup)
    history.record(winner, soak.passed if soak else None, decode_speedups(confirmation.runs[1]))
    if not objections:
        history.promote(winner)
    return Tuning(winner, confirmation, soak, objections)
