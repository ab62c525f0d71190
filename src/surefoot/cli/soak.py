"""`surefoot soak`."""

from pathlib import Path

import click

from surefoot.cli import lab
from surefoot.cli.progress import reporter
from surefoot.settings import Settings
from surefoot.storage import write_json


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
            with reporter().progress("Soaking") as advance:

                def on_episode() -> None:
                    advance(sum(len(soak.episodes) for soak in soaks) / (len(soaks) * regimen.tasks))

                for arm, soak in zip(arms, soaks, strict=True):
                    await run_soak(arm, soak, regimen, settings, on_episode)
            complete = True
        finally:
            result = judge(soaks[-1], soaks[0] if len(soaks) > 1 else None, complete)
            if complete or soaks[0].episodes:
                lab.show_soak(result)
                if out:
                    write_json(out, result)
        if isinstance(candidate := arms[-1], ProfileArm):
            ProfileHistory(candidate.setup).record(candidate.profile, result.passed)
        return 0 if result.passed else 1

    return lab.run(prove())
