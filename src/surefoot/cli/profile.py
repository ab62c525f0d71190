"""`surefoot profile`: which speculation profile the engine runs with."""

from typing import TYPE_CHECKING

import click

from surefoot.cli.options import with_settings
from surefoot.cli.output import say, show_table
from surefoot.cli.progress import reporter
from surefoot.settings import Settings

if TYPE_CHECKING:
    from surefoot.engine.setup import Setup


@click.group("profile")
def command() -> None:
    """List, promote or roll back speculation profiles.

    Promotions are kept for each model, engine and machine.

    \b
    Example:
      surefoot profile list
    """


@command.command("list")
@with_settings("engine")
def list_profiles(settings: Settings) -> None:
    """List the profiles and their history. A star marks the one that a new engine gets. It fetches nothing.

    \b
    Example:
      surefoot profile list --model starter
    """
    import uvloop

    from surefoot.engine.profiles.find import find_profile, known_profiles
    from surefoot.engine.profiles.history import ProfileHistory

    setup = uvloop.run(_setup_at_hand(settings))
    known = known_profiles(settings.engine, setup)
    if setup is None:
        show_table(("PROFILE", "SUMMARY"), [(profile.name, profile.summary) for profile in known.values()])
        return
    history, in_use = ProfileHistory(setup), find_profile(settings.engine.profile, settings.engine, setup)
    rows = []
    for profile in (known | {in_use.name: in_use}).values():
        soak = history.last_soak(profile)
        verdict = "-" if soak is None else "passed" if soak.soak_passed else "failed"
        gains = ", ".join(f"{kind} {gain:.2f}x" for kind, gain in history.speedups(profile).items())
        rows.append(("*" * (profile == in_use), profile.name, verdict, f"{profile.summary} {gains}".strip()))
    say(f"For {setup.model.name} on {setup.binary.name}:")
    show_table(("", "PROFILE", "SOAK", "SUMMARY"), rows)
    if changes := history.changes():
        say()
        rows = [(f"{it.time.astimezone():%Y-%m-%d %H:%M}", it.action, it.profile.name, it.reason) for it in changes]
        show_table(("HISTORY", "ACTION", "PROFILE", "REASON"), rows)


@command.command()
@click.argument("name")
@with_settings("engine", without="profile")
def promote(settings: Settings, name: str) -> None:
    """Make a profile the one that the engine runs with. A running engine restarts on it.

    \b
    Example:
      surefoot profile promote ngram-mod
    """
    import uvloop

    uvloop.run(_promote(settings, name))


@command.command()
@with_settings("engine", without="profile")
def rollback(settings: Settings) -> None:
    """Take back the last promotion. A running engine restarts on the profile before it.

    \b
    Example:
      surefoot profile rollback
    """
    import uvloop

    uvloop.run(_rollback(settings))


async def _promote(settings: Settings, name: str) -> None:
    from surefoot.engine.profiles.find import find_profile
    from surefoot.engine.profiles.history import ProfileHistory
    from surefoot.engine.running.launch import plan_launch
    from surefoot.engine.setup import prepare

    setup = await _setup_at_hand(settings) or await prepare(settings, reporter())
    history, profile = ProfileHistory(setup), find_profile(name, settings.engine, setup)
    launch = await plan_launch(setup, profile, reporter=reporter())  # refuses what the engine cannot run
    history.promote(profile)
    say(f"Promoted {profile.name} for {setup.model.name} on {setup.binary.name}.", *launch.notes)
    if history.last_soak(profile) is None:
        say(f"It has not been soaked here; `surefoot soak --profile {profile.name}` does that.")
    await _apply(setup, settings)


async def _rollback(settings: Settings) -> None:
    from surefoot.engine.profiles.find import find_profile
    from surefoot.engine.profiles.history import ProfileHistory
    from surefoot.errors import SurefootError

    if (setup := await _setup_at_hand(settings)) is None:
        raise SurefootError("nothing to roll back: no profile is promoted")
    undone = ProfileHistory(setup).rollback()
    say(f"Rolled back {undone.name}; the profile is now {find_profile('', settings.engine, setup).name}.")
    await _apply(setup, settings)


async def _apply(setup: "Setup", settings: Settings) -> None:
    from surefoot.engine.running.rollout import follow_promotions

    if await follow_promotions(setup, settings.engine):
        say("The running engine is restarting on it.")


async def _setup_at_hand(settings: Settings) -> "Setup | None":
    """The set-up that `run` would use, if that takes no download."""
    from surefoot.engine.running.sharing import running_engines
    from surefoot.engine.setup import installed_setup

    running = [] if settings.engine.engine else running_engines(settings.engine.model)
    return running[0][1].setup if running else await installed_setup(settings)
