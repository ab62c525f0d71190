"""What the lab's commands share: options, a clean stop, and the tables of results."""

import math
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from surefoot.cli.options import MODEL_GROUPS, Command, with_settings
from surefoot.cli.output import say, show_table, show_wide_table

if TYPE_CHECKING:
    from surefoot.lab.results import Result
    from surefoot.lab.soak.record import Soak, SoakResult

T = TypeVar("T")

NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

_UNITS = {"s": 1, "m": 60, "h": 3600}

with_lab_settings = with_settings(*MODEL_GROUPS, without="profile")  # each command has a --profile of its own


def list_option(*names: str, help: str) -> Callable[[Command], Command]:
    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return list(dict.fromkeys(name.strip() for value in values for name in value.split(",") if name.strip()))

    return click.option(*names, multiple=True, callback=split, metavar="NAME,...", help=help)


def duration(text: str) -> float:
    """Seconds in `90`, `90s`, `10m` or `2h`."""
    number, unit = (text[:-1], _UNITS[text[-1]]) if text[-1:] in _UNITS else (text, 1)
    with suppress(ValueError):
        if 0 < (seconds := float(number) * unit) < math.inf:
            return seconds
    raise ValueError(f"{text!r} is not a length of time, such as 90s or 10m")


def run(work: Coroutine[Any, Any, T]) -> T:
    """SIGTERM cancels the work as Ctrl-C does, so that its servers stop and its results are kept."""
    import uvloop

    previous = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # A shell starts a background job with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return uvloop.run(work)
    finally:
        signal.signal(signal.SIGTERM, previous)


def show_result(result: "Result") -> None:
    from surefoot.lab.columns import headline, table

    heads, groups = table(result)
    say(headline(result))
    show_wide_table(heads, [row for group in groups for row in group], naming=2)
    for run in result.runs:
        for note in run.notes:
            say(note)


def show_soak(result: "SoakResult") -> None:
    soaks = [soak for soak in (result.baseline, result.candidate) if soak]
    columns = [_soak_figures(soak) for soak in soaks]
    say()
    show_table(["", *(soak.name for soak in soaks)], [[head, *(each[head] for each in columns)] for head in columns[0]])
    if result.passed is None:
        failure = result.baseline and result.baseline.failure
        say(f"No verdict: {f'the baseline failed: {failure}' if failure else 'the soak was cut short'}.")
    elif result.passed:
        say("Soak passed." if result.baseline else "Soak passed. With no baseline, tasks solved were not judged.")
    else:
        say(f"Soak failed: {'; '.join(result.reasons)}.")


def _soak_figures(soak: "Soak") -> dict[str, str]:
    return {
        "tasks solved": f"{soak.count(lambda e: e.solved)}/{len(soak.episodes)}",
        "malformed turns": f"{soak.count(lambda e: e.malformed)}/{soak.count(lambda e: e.replies)}",
        "retries": str(soak.count(lambda e: e.retries)),
        "stalls": str(soak.count(lambda e: e.stalls)),
        "throughput drift": "-" if soak.speed_drift is None else f"{soak.speed_drift - 1:+.0%}",
        "memory drift": "-" if soak.memory_growth is None else f"{soak.memory_growth / 1e6:+.0f} MB",
        "log signatures": "-" if soak.signatures is None else ", ".join(soak.signatures) or "none",
    }
