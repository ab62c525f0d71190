"""Keeps a shared engine running while any command uses it, and not a moment longer.

It is a process of its own, so that the engine outlives the command that happened to start it.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

from surefoot.engine.running.server import Server
from surefoot.engine.running.site import Site, Status
from surefoot.errors import SurefootError
from surefoot.staging import try_lock

_POLL_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 30
_LOG_LIMIT_BYTES = 20_000_000


def ensure_supervisor(site: Site) -> bool:
    """Start one unless one runs, and say whether it did."""
    with site.open_lock("supervisor") as lock:
        if not try_lock(lock):
            return False
        site.set_status(None)
        with site.log.open("ab") as log:
            # The shell ends at once, which leaves the supervisor nobody's child. It inherits the lock.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-m", __name__, site.path],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                check=True,
            )
    return True


async def supervise(site: Site) -> None:
    with site.open_lock("users") as users:
        edition = 0
        async with asyncio.TaskGroup() as tasks:
            keeper = None
            while site.edition() and not try_lock(users):
                if edition != (edition := site.edition()):
                    if keeper:
                        keeper.cancel()
                        await asyncio.wait([keeper])
                    keeper = tasks.create_task(_keep_running(site))
                _rotate(site.log)
                await asyncio.sleep(_POLL_SECONDS)
            site.set_launch(None)
            if keeper:
                keeper.cancel()


async def _keep_running(site: Site) -> None:
    pause = 0.0
    while launch := site.launch():
        server = None
        try:
            server = Server(launch, site.path)
            await server.ready()
            site.set_status(Status())
            pause = 0
            while server.running:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            site.set_status(None)
        except SurefootError as problem:
            site.set_status(Status(f"{problem} (see {site.log})"))
            pause = min(2 * pause + 1, _LONGEST_PAUSE_SECONDS)
        finally:
            if server:
                server.stop()
        await asyncio.sleep(pause)


def _rotate(log: Path) -> None:
    if log.exists() and log.stat().st_size > _LOG_LIMIT_BYTES:
        shutil.copyfile(log, log.with_suffix(".old.log"))
        os.truncate(log, 0)  # the server appends, so it goes on at the start


if __name__ == "__main__":
    asyncio.run(supervise(Site(Path(sys.argv[1]))))
