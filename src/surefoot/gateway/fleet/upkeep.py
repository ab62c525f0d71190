"""What goes on behind the turns: health checks, and the tending of trials."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from surefoot.backend.pool import Member
from surefoot.errors import SurefootError
from surefoot.gateway.log import log_event
from surefoot.gateway.trials.canary import Canary
from surefoot.gateway.trials.profile_watch import ProfileWatch

INTERVAL = 1.0


@asynccontextmanager
async def kept_up(members: Collection[Member], trials: Iterable[Canary | ProfileWatch]) -> AsyncIterator[None]:
    if len(members) > 1:  # slots weigh in the hash, so they must be known before the first turn
        await asyncio.gather(*(member.probe() for member in members))
    chores = [*(_watch(member) for member in members if member.watched), *map(_tend, trials)]
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)


async def _watch(member: Member) -> None:
    logged = "up"
    while True:
        if member.state != logged:
            logged = member.state
            level = logging.WARNING if member.problem else logging.INFO
            log_event("backend", level, backend=member.name, state=logged)
        await asyncio.sleep(INTERVAL)
        await member.probe()


async def _tend(trial: Canary | ProfileWatch) -> None:
    while True:
        await asyncio.sleep(INTERVAL)
        try:
            await trial.tend()
        except (SurefootError, OSError) as problem:
            log_event("upkeep_failed", logging.ERROR, error=str(problem))
