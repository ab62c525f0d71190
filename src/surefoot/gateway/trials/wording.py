"""How a trial's figures read, on the status page and in the terminal alike."""

from surefoot.gateway.trials.decisions import State, TrialStatus
from surefoot.gateway.trials.figures import Metric
from surefoot.gateway.trials.trial import Comparison

STATES: dict[State, str] = {
    "watching": "watching",
    "ready": "ready for promotion",
    "promoted": "promoted",
    "rolled_back": "rolled back",
}
HEADINGS = ("Metric", "Stable", "Candidate", "Worse by", "Bounds", "Allowed", "Verdict")
_METRICS: dict[Metric, tuple[str, str]] = {
    "malformed": ("Malformed before repair", "{:.1%}"),
    "retries": ("Turns retried", "{:.1%}"),
    "errors": ("Errors", "{:.1%}"),
    "decode_speed": ("Decode speed", "{:,.1f} tokens/s"),
    "p95_latency": ("p95 latency", "{:,.2f} s"),
}


def sample(trial: TrialStatus) -> str:
    turns = f"{trial.evidence.candidate_turns:,} turns against {trial.evidence.baseline_turns:,}"
    return f"Judged on {turns}. It now gets {trial.share:.0%} of conversations."


def cells(comparison: Comparison) -> tuple[str, ...]:
    label, form = _METRICS[comparison.metric]
    sides = ("–" if value is None else form.format(value) for value in (comparison.baseline, comparison.candidate))
    bounds = f"{max(comparison.at_least, -1):+z.0%} to {min(comparison.at_most, 1):+z.0%}"
    return (label, *sides, f"{comparison.worse_by:+z.1%}", bounds, f"{comparison.tolerance:.0%}", comparison.verdict)
