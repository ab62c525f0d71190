"""Turns samples into figures, one class at a time. Classes are never blended."""

from collections import Counter
from collections.abc import Sequence

from surefoot.lab.results import Sample, Summary, Versus, Work
from surefoot.lab.stats import Ratio, paired_ratio, rate, spread, total

Pairs = list[tuple[Sample, Sample]]


def summarise(samples: Sequence[Sample], baseline: Sequence[Sample] | None = None) -> dict[str, Summary]:
    kinds = dict.fromkeys(sample.kind for sample in samples)
    return {kind: _summarise([sample for sample in samples if sample.kind == kind], baseline) for kind in kinds}


def paired(samples: Sequence[Sample], baseline: Sequence[Sample]) -> Pairs:
    """Each sample with the one in `baseline` that did the same work."""
    twins = {(sample.kind, sample.repeat): sample for sample in baseline}
    return [(sample, twin) for sample in samples if (twin := twins.get((sample.kind, sample.repeat)))]


def by_class(pairs: Pairs) -> dict[str, Pairs]:
    classes: dict[str, Pairs] = {}
    for sample, twin in pairs:
        classes.setdefault(sample.kind, []).append((sample, twin))
    return classes


def speed_ratio(works: Sequence[tuple[Work, Work]]) -> Ratio | None:
    """A pair weighs as much as its shorter side has tokens, as a turn does in a rate."""
    weights = (min(new.tokens or 0, old.tokens or 0) for new, old in works)
    return paired_ratio(((new.rate, old.rate) for new, old in works), weights)


def _summarise(samples: list[Sample], baseline: Sequence[Sample] | None) -> Summary:
    solved = sum(sample.solved is True for sample in samples)
    task_seconds = sum(sample.latency_seconds or 0 for sample in samples if sample.task)
    return Summary(
        runs=len(samples),
        decode_tokens_per_second=rate(sample.decode for sample in samples),
        prefill_tokens_per_second=rate(sample.prefill for sample in samples),
        stream_tokens_per_second=rate(sample.stream for sample in samples),
        latency_seconds=spread([sample.latency_seconds for sample in samples if sample.latency_seconds]),
        first_token_seconds=spread([sample.first_token_seconds for sample in samples if sample.first_token_seconds]),
        output_tokens=total(sample.output_tokens for sample in samples),
        drafted_tokens=total(sample.drafted_tokens for sample in samples),
        accepted_tokens=total(sample.accepted_tokens for sample in samples),
        malformed=sum(sample.malformed for sample in samples),
        stop_reasons=dict(Counter(sample.stop_reason for sample in samples)),
        checked=sum(sample.solved is not None for sample in samples),
        solved=solved,
        seconds_per_solved_task=task_seconds / solved if task_seconds and solved else None,
        versus_baseline=None if baseline is None else _versus(paired(samples, baseline)),
    )


def _versus(pairs: Pairs) -> Versus:
    return Versus(
        decode=speed_ratio([(new.generation, old.generation) for new, old in pairs]),
        prefill=speed_ratio([(new.prefill, old.prefill) for new, old in pairs]),
        latency=paired_ratio((old.latency_seconds, new.latency_seconds) for new, old in pairs),
        first_token=paired_ratio((old.first_token_seconds, new.first_token_seconds) for new, old in pairs),
        diverged=sum(new.reply_digest != old.reply_digest for new, old in pairs),
    )
