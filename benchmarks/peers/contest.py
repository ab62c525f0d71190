"""Gives each contestant its turns on the engine, and records each result as it comes."""

import asyncio
import os
import re
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from benchmarks.peers.contestants import Contestant, Seat
from benchmarks.peers.results import Conditions, Result, append_result, read_results
from surefoot.engine.profiles.find import find_profile
from surefoot.engine.running.server import private_server
from surefoot.engine.setup import Setup
from surefoot.errors import SurefootError
from surefoot.lab.tasks.check import find_failure
from surefoot.lab.tasks.task import Task
from surefoot.settings import Settings

_BLOCKS = 2
_WARM_UP = Task("warm-up", "create", "tune", "shell", "Create an empty file named ready.", {"notes.txt": "\n"}, "", ())
_WARM_UP_SECONDS = 20


@dataclass
class Contest:
    out: Path
    peers: Path
    bwrap: Path
    setup: Setup
    settings: Settings
    window: int
    time_limit: float

    @property
    def conditions(self) -> Conditions:
        binary = self.setup.binary
        engine = f"{binary.name} {binary.commit} {' '.join(binary.features)}"
        return Conditions(engine, self.setup.model.path.name, self.setup.hardware.cpu, self.window, self.time_limit)

    async def run(self, contestants: list[Contestant], tasks: list[Task], repeats: int) -> None:
        earlier = read_results(self.out)
        if earlier and earlier[0].conditions != self.conditions:
            raise SurefootError(f"{self.out} holds results under other conditions: {earlier[0].conditions}")
        done = {(result.contestant, result.task, result.repeat) for result in earlier}
        for contestant, block, repeat in schedule(contestants, tasks, repeats):
            if left := [task for task in block if (contestant.name, task.name, repeat) not in done]:
                await self._take_turn(contestant, left, repeat)

    async def _take_turn(self, contestant: Contestant, tasks: list[Task], repeat: int) -> None:
        """A new engine and a warm-up: the cache holds the contestant's standing prompt, and nothing of any task."""
        profile = find_profile(contestant.profile or self.settings.engine.profile, self.settings.engine, self.setup)
        # One build for all, and greedy decoding for those that cannot ask for it.
        profile = replace(profile, engine="", flags=(*profile.flags, "--temp", "0"))
        async with AsyncExitStack() as stack:
            engine = await stack.enter_async_context(private_server(self.setup, profile, window=self.window))
            home = Path(stack.enter_context(TemporaryDirectory()))
            url = engine.url
            if contestant.gateway:
                url = await stack.enter_async_context(_gateway(engine.url, engine.key))
            seat = Seat(contestant, home, self.bwrap, self.peers, url=url, key=engine.key, window=self.window)
            with TemporaryDirectory() as project:
                done, _ = await seat.work(_WARM_UP, Path(project), _WARM_UP_SECONDS)
            if done.status is not None and b"processing task" not in engine.log.read_bytes():
                # A broken set-up must not pass for a contestant that solves nothing.
                print(f"skipped {contestant.name}, which never reached the engine: {done.output[-500:]}", flush=True)
                return
            for task in tasks:
                with TemporaryDirectory() as project:
                    done, seconds = await seat.work(task, Path(project), self.time_limit)
                    failure = await find_failure(task, Path(project))
                result = Result(
                    1, contestant.name, task.name, repeat, failure, seconds, done.status, profile.name, self.conditions
                )
                append_result(self.out, result, done.output)
                verdict = "failed" if failure else "solved"
                print(f"{contestant.name:24} {task.name:24} {verdict} {seconds:5.1f} s, exit {done.status}", flush=True)


def schedule(
    contestants: list[Contestant], tasks: list[Task], repeats: int
) -> Iterator[tuple[Contestant, list[Task], int]]:
    """Blocks of tasks, with the contestants in alternating order, so that drift in the machine falls on all alike."""
    for repeat in range(repeats):
        for block in range(_BLOCKS):
            backwards = (repeat * _BLOCKS + block) % 2
            for contestant in reversed(contestants) if backwards else contestants:
                yield contestant, tasks[block::_BLOCKS], repeat


@asynccontextmanager
async def _gateway(upstream: str, key: str) -> AsyncIterator[str]:
    """`surefoot serve` with its default settings."""
    with TemporaryDirectory() as home:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "surefoot", "serve", "--upstream", upstream, "--port", "0"),
            env={"PATH": os.defpath, "SUREFOOT_HOME": home, "SUREFOOT_UPSTREAM_KEY": key},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        address = re.search(rb"http://[\d.:]+", await process.stdout.readline())
        if not address:
            raise SurefootError("surefoot serve did not start")
        try:
            yield address[0].decode()
        finally:
            process.kill()
            await process.wait()
