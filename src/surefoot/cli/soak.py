"""`surefoot soak`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from surefoot.cli import lab
from surefoot.settings import Settings
from surefoot.storage import write_json

if TYPE_CHECKING:
    from surefoot.lab.soak.record import Soak, SoakResult


@click.command("soak")
@click.option("--profile", help="The profile to prove. Default: the one in use.")
@click.option("--tasks", type=click.IntRange(1, 100_000), help="Tasks for each side. Default: 24; 4 if quick.")
@click.option("--turns", type=click.IntRange(min=1), default=4, help="Tasks in one conversation. [default: 4]")
@click.option("--time-limit", type=lab.duration, default="90s", metavar="TIME", help="For one task. [default: 90s]")
@click.option("--quick", is_flag=True, help="One conversation.")
@click.option("--out", type=lab.NEW_FILE, help="Write what was seen here, as JSON.")
@lab.with_lab_settings
def command(
    settings: Settings,
    profile: str | None,
    tasks: int | None,
    turns: int,
    time_limit: float,
    quick: bool,
    out: Path | None,
) -> int:
    """Prove a profile on long tool loops, against no speculation.

    Exits 1 if it fails, and `profile promote` then refuses it. One --upstream is judged alone; of two, the first is
    the baseline.

    \b
    Example:
      surefoot soak --profile balanced --tasks 48
    """
    from surefoot.cli.setup import reporter
    from surefoot.engine.profiles.history import ProfileHistory
    from surefoot.lab.arms import ProfileArm, choose_arms
    from surefoot.lab.soak.loops import Regimen, blank_soak, run_soak
    from surefoot.lab.soak.verdict import judge

    if len(settings.backend.upstream) > 2:
        raise click.UsageError("give one --upstream, or a baseline and a candidate")
    regimen = Regimen(tasks or (turns if quick else 24), turns, time_limit)

    async def prove() -> int:
        arms = await choose_arms(settings, ["none", profile] if profile else [], ["none", ""], reporter())
        soaks = [await blank_soak(arm) for arm in arms]
        complete = False
        try:
            with lab.progress("Soaking") as advance:

                def on_episode() -> None:
                    advance(sum(len(soak.episodes) for soak in soaks) / (len(soaks) * regimen.tasks))

                for arm, soak in zip(arms, soaks, strict=True):
                    await run_soak(arm, soak, regimen, settings, on_episode)
            complete = True
        finally:
            result = judge(soaks[-1], soaks[0] if len(soaks) > 1 else None, complete)
            if complete or soaks[0].episodes:
                show_soak(result)
                if out:
                    write_json(out, result)
        if isinstance(candidate := arms[-1], ProfileArm):
            ProfileHistory(candidate.setup).record(candidate.profile, result.passed)
        return 0 if result.passed else 1

    return lab.run(prove())


def show_soak(result: "SoakResult") -> None:
    soaks = [soak for soak in (result.baseline, result.candidate) if soak]
    columns = [_figures(soak) for soak in soaks]
    lab.say("")
    lab.show_rows(["", *(soak.name for soak in soaks)], [[head, *(c[head] for c in columns)] for head in columns[0]])
    if result.passed is None:
        failure = result.baseline and result.baseline.failure
        lab.say(f"No verdict: {f'the baseline failed: {failure}' if failure else 'the soak was cut short'}.")
    elif result.passed:
        lab.say("Soak passed." if result.baseline else "Soak passed. With no baseline, tasks solved were not judged.")
    else:
        lab.say(f"Soak failed: {'; '.join(result.reasons)}.")


def _figures(soak: "Soak") -> dict[str, str]:
    return {
        "tasks solved": f"{soak.count(lambda e: e.solved)}/{len(soak.episodes)}",
        "malformed turns": f"{soak.count(lambda e: e.malformed)}/{soak.count(lambda e: e.replies)}",
        "retries": str(soak.count(lambda e: e.retries)),
        "stalls": str(soak.count(lambda e: e.stalls)),
        "throughput drift": "-" if soak.speed_drift is None else f"{soak.speed_drift - 1:+.0%}",
        "memory drift": "-" if soak.memory_growth is None else f"{soak.memory_growth / 1e6:+.0f} MB",
        "log signatures": "-" if soak.signatures is None else ", ".join(soak.signatures) or "none",
    }
