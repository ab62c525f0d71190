"""A command's use of the shared engine: join the one that runs, or start it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from surefoot.engine.builds.find import find_binary
from surefoot.engine.profiles.find import find_profile, known_profiles
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.engine.running.launch import Launch
from surefoot.engine.running.rollout import plan_shared_launch
from surefoot.engine.running.site import Site
from surefoot.engine.running.supervisor import ensure_supervisor
from surefoot.engine.setup import installed_setup, prepare
from surefoot.errors import SurefootError
from surefoot.settings import Settings
from surefoot.staging import locked, try_lock, wait_for_lock

_WATCH_SECONDS = 0.5
_SUPERVISOR_STARTS = 3


def running_engines(model: str = "") -> list[tuple[Site, Launch]]:
    """Oldest first. With `model`, only those that were started by that name."""
    running = [(site, launch) for site in Site.supervised() if (launch := site.launch())]
    return [(site, launch) for site, launch in running if model in ("", launch.setup.model.reference)]


@asynccontextmanager
async def shared_engine(settings: Settings, reporter: Reporter = SILENT) -> AsyncIterator[tuple[Site, Launch]]:
    """A ready engine, kept running at one address and key until the block ends."""
    site, launch, users = await _join(settings) or await _start(settings, reporter)
    try:
        await _tell_differences(launch, settings, reporter)
        await _wait_until_ready(site, launch, reporter)
        watcher = asyncio.create_task(_watch_supervisor(site))
        try:
            yield site, launch
        finally:
            watcher.cancel()
    finally:
        with users:
            if try_lock(users):  # the last to leave
                await _stop(site)


async def _join(settings: Settings) -> tuple[Site, Launch, IO[bytes]] | None:
    for site, _launch in running_engines(settings.engine.model):
        if entered := await _enter(site, None):
            return site, *entered
    return None


async def _start(settings: Settings, reporter: Reporter) -> tuple[Site, Launch, IO[bytes]]:
    if (name := settings.engine.profile) and name not in known_profiles(settings.engine, None):
        find_profile(name, settings.engine, await installed_setup(settings))  # refuses a typo before any download
    setup = await prepare(settings, reporter)
    planned = await plan_shared_launch(setup, settings.engine, settings.backend.context_window, reporter)
    site = Site.for_model(setup.model.path)
    entered = await _enter(site, planned)
    assert entered
    launch, users = entered
    if launch.key == planned.key:  # no other command was quicker
        _tell_caveats(launch, reporter)
    return site, launch, users


async def _enter(site: Site, planned: Launch | None) -> tuple[Launch, IO[bytes]] | None:
    """Become a user of the site's engine. If it has no users, start afresh as `planned`, or give up without a plan."""
    async with locked(site.door):
        users = site.open_lock("users")
        try:
            if not try_lock(users):
                await wait_for_lock(users, shared=True)  # waits only while the engine is being stopped
                if launch := site.launch():
                    return launch, users
            await _stop(site)
            if planned:
                site.log.write_bytes(b"")
                site.set_launch(planned)
                await wait_for_lock(users, shared=True)
                return planned, users
        except BaseException:
            users.close()
            raise
        users.close()
        return None


async def _stop(site: Site) -> None:
    site.set_launch(None)
    with site.open_lock("supervisor") as lock:
        await wait_for_lock(lock, shared=True)


async def _wait_until_ready(site: Site, launch: Launch, reporter: Reporter) -> None:
    starts = int(ensure_supervisor(site))
    if not (status := site.status()):
        with reporter.progress(f"Loading {launch.setup.model.name} with profile {launch.profile.name}"):
            while not (status := site.status()):
                await asyncio.sleep(0.02)
                if (starts := starts + ensure_supervisor(site)) > _SUPERVISOR_STARTS:
                    raise SurefootError(f"the engine's supervisor keeps failing (see {site.log})")
    if status.failure:
        raise SurefootError(status.failure)


async def _watch_supervisor(site: Site) -> None:
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        ensure_supervisor(site)


def _tell_caveats(launch: Launch, reporter: Reporter) -> None:
    model = launch.setup.model
    for note in launch.notes:
        reporter.notice(note)
    if launch.profile.benchmark_only:
        reporter.notice(f"Profile {launch.profile.name} is meant for benchmarks only.")
    if model.caveat:
        reporter.notice(f"{model.reference} ({model.name}) is {model.caveat}.")


async def _tell_differences(launch: Launch, settings: Settings, reporter: Reporter) -> None:
    wanted, window = settings.engine, settings.backend.context_window
    if wanted.profile and find_profile(wanted.profile, wanted, launch.setup) != launch.profile:
        reporter.notice(f"Sharing the running engine, which keeps its profile {launch.profile.name}.")
    if wanted.engine and (await find_binary(wanted.engine, reporter)).path != launch.setup.binary.path:
        reporter.notice(f"Sharing the running engine, which is {launch.setup.binary.name}.")
    if window and window > launch.window:
        limit = "model's" if launch.window == launch.setup.model.header.trained_window else "running engine's"
        reporter.notice(f"The window is {launch.window} tokens, not {window}: that is the {limit} limit.")
