"""`surefoot tune`."""

from pathlib import Path

import click

from surefoot.cli import lab
from surefoot.cli.output import say
from surefoot.cli.progress import reporter
from surefoot.errors import SettingsError
from surefoot.settings import Settings
from surefoot.storage import write_json


@click.command("tune")
@click.option("--budget", type=lab.duration, default="10m", metavar="TIME", help="Seconds, or as in 5m. [default: 10m]")
@lab.list_option("--profile", "profiles", help="Also try these, such as draft-mtp or one with a draft model.")
@click.option("--out", type=lab.NEW_FILE, help="Write the confirmation run here, as a benchmark result.")
@lab.with_lab_settings
def command(settings: Settings, budget: float, profiles: list[str], out: Path | None) -> None:
    """Find this machine's fastest safe profile, prove it, and promote it.

    A winner that is not confirmed, or fails its soak, is not promoted, and the profile in use stays. The budget does
    not count downloads. Leave the machine idle meanwhile.

    \b
    Example:
      surefoot tune --budget 10m
    """
    from surefoot.engine.running.rollout import follow_promotions
    from surefoot.engine.setup import prepare
    from surefoot.lab.tuner.tune import tune

    if settings.backend.upstream:
        raise SettingsError("tune restarts the engine with other flags, so it needs --model and not --upstream")

    async def search() -> None:
        setup = await prepare(settings, reporter())
        tuning = await tune(setup, settings, budget, profiles, reporter().notice)
        if tuning.confirmation.runs[1].samples:
            lab.show_result(tuning.confirmation)
        if tuning.soak:
            lab.show_soak(tuning.soak)
        name = tuning.profile.name
        say(f"\n{name}: {tuning.confirmation.runs[1].lineage.profile_flags}")
        if tuning.objections:
            say(f"Not promoted: {'; '.join(tuning.objections)}.")
        else:
            await follow_promotions(setup, settings.engine)
            say(f"Promoted {name}; `serve` and the agent now use it. `surefoot profile rollback` takes it back.")
        if out:
            write_json(out, tuning.confirmation)

    lab.run(search())
