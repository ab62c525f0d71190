"""What a case is, and what it has to work with."""

import asyncio
import time
from asyncio.subprocess import PIPE, STDOUT
from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from benchmarks.support.processes import SUREFOOT, environment, started

PATIENCE_SECONDS = 120


class Case(NamedTuple):
    """`rounds(stage, size)` makes its input, and then yields the seconds of each of its rows, round after round."""

    rounds: Callable[..., AsyncGenerator[dict[str, float], None]]
    input: str = "none"  # a template for the size
    sizes: tuple[int, ...] = (0,)

    @property
    def name(self):
        return self.rounds.__name__


class Stage:
    """An empty project and an empty `SUREFOOT_HOME`. `shared` is for inputs that several cases use."""

    def __init__(self, folder, shared):
        self.folder, self.shared = folder, shared
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.environment = environment(self.home) | {"HF_HUB_OFFLINE": "1", "TERM": "xterm"}

    def start(self, *arguments, **streams):
        return started([*SUREFOOT, *arguments], cwd=self.project, env=self.environment, **streams)

    async def surefoot(self, *arguments, prints, status=0, stdin=""):
        """Seconds from the command's start to its end. It must exit with `status`, having printed `prints`."""
        began = time.perf_counter()
        async with self.start(*arguments, stdin=PIPE, stdout=PIPE, stderr=STDOUT) as process:
            output, _ = await asyncio.wait_for(process.communicate(stdin.encode()), PATIENCE_SECONDS)
        seconds = time.perf_counter() - began
        succeeded = process.returncode == status and prints.encode() in output
        assert succeeded, f"{arguments[:4]} exited with {process.returncode}:\n{output.decode()[-2000:]}"
        return seconds
