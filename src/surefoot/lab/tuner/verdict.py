"""Judges profiles by what they did live."""

from collections.abc import Iterator

from surefoot.lab.results import Result, Run
from surefoot.lab.soak.verdict import malforms_more, solves_fewer
from surefoot.lab.summary import Pairs, by_class, paired

NO_TIME = "the budget ran out before it could be {}; give a larger --budget"
LEAST_GAIN = 1.03  # for a gain to be more than noise

_LEAST_DECODE = 0.97
_BEYOND_DOUBT = 0.9  # a class this slow is refused whatever its interval


def fastest(result: Result) -> int:
    """The index of the run that saves most time on the first, and slows no class for it."""
    first, *others = result.runs
    gains = [LEAST_GAIN]
    for run in others:
        pairs = paired(run.samples, first.samples)
        classes = by_class(pairs)
        complete = set(classes) == set(result.workload.classes)
        gains.append(_turn_speedup(pairs) if complete and not _slowed(classes) else 0)
    return gains.index(max(gains))


def objections_to(confirmation: Result) -> Iterator[str]:
    """The first run is without speculation, and the second is the winner's."""
    baseline, run = confirmation.runs
    pairs = paired(run.samples, baseline.samples)
    classes = by_class(pairs)
    if set(classes) != set(confirmation.workload.classes):
        yield NO_TIME.format("confirmed")
        return
    for kind, summary in run.classes.items():
        ratio = summary.versus_baseline and summary.versus_baseline.decode
        if ratio and (ratio.value < _BEYOND_DOUBT or (ratio.value < _LEAST_DECODE and (ratio.high or 1) < 1)):
            yield f"it decodes {kind} at {ratio.value:.2f}x"
    for kind, speedup in _slowed(classes).items():
        yield f"its whole {kind} turns run at {speedup:.2f}x"
    if _turn_speedup(pairs) < LEAST_GAIN:
        yield "it is no faster than no speculation"
    yield from _work_objections(pairs)


def decode_speedups(run: Run) -> dict[str, float]:
    versus = {kind: summary.versus_baseline for kind, summary in run.classes.items()}
    return {kind: against.decode.value for kind, against in versus.items() if against and against.decode}


def _slowed(classes: dict[str, Pairs]) -> dict[str, float]:
    return {kind: speedup for kind, pairs in classes.items() if (speedup := _turn_speedup(pairs)) < _BEYOND_DOUBT}


def _turn_speedup(pairs: Pairs) -> float:
    """Prefill and decoding together. Replies differ in length, so both sides are timed on the baseline's tokens."""
    before = after = 0.0
    for sample, twin in pairs:
        for new, old in ((sample.prefill, twin.prefill), (sample.decode, twin.decode)):
            if new.rate and old.tokens and old.seconds:
                before += old.seconds
                after += old.tokens / new.rate
    return before / after if after else 1


def _work_objections(pairs: Pairs) -> Iterator[str]:
    new, old = zip(*pairs, strict=True)
    solved, base_solved = (sum(sample.solved is True for sample in side) for side in (new, old))
    if solves_fewer(solved, base_solved, sum(sample.solved is not None for sample in new)):
        yield f"it solved {solved} turns, and no speculation {base_solved}"
    malformed, base_malformed = (sum(sample.malformed for sample in side) for side in (new, old))
    if malforms_more(malformed, len(pairs), base_malformed, len(pairs)):
        yield f"{malformed} of its turns were malformed, and {base_malformed} without speculation"
