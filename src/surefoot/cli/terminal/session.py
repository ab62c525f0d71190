"""The chat's loop: read a line, work on it, and come back to the prompt whatever happened."""

import asyncio
import re
import signal
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from surefoot.agent.records import records_folder
from surefoot.api import assemble
from surefoot.cli.progress import reporter
from surefoot.cli.terminal.approvals import Approvals
from surefoot.cli.terminal.commands import COMMANDS, Commands
from surefoot.cli.terminal.completion import Completions
from surefoot.cli.terminal.keyboard import Interrupted, Keyboard
from surefoot.cli.terminal.screen import Screen
from surefoot.cli.terminal.signals import cancel_on
from surefoot.cli.terminal.steps import lines, warnings_to
from surefoot.errors import SurefootError
from surefoot.settings import Settings

_COMMAND = re.compile(r"(/[a-z]+)(?:\s+(.*))?", re.DOTALL)  # so a message may begin with a path
_LEAVING_WORDS = ("exit", "quit", "/quit")


class Chat:
    def __init__(self, project: Path, settings: Settings) -> None:
        self._project = project
        self._settings = settings
        self._completions = Completions(project, COMMANDS)
        self._keyboard = Keyboard(records_folder(project) / "history-v1", self._completions)
        self._screen = Screen(Console(markup=False, emoji=False, highlight=False), self._keyboard.typed_ahead)
        self._work: asyncio.Task[None] | None = None

    async def run(self, resume: bool) -> None:
        cancel_on(signal.SIGTERM, signal.SIGHUP)
        approve = Approvals(self._screen, self._keyboard)
        with warnings_to(self._screen.print), suppress(EOFError, asyncio.CancelledError):
            async with assemble(self._project, self._settings, reporter(), approve=approve) as agent:
                asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._interrupt)
                if resume:
                    agent.resume()
                commands = Commands(agent, self._settings.agent, self._screen, self._keyboard)
                await self._attend("Connecting", self._greet(commands, resume))
                while (text := await self._read()) not in _LEAVING_WORDS:
                    self._screen.print_task(text)
                    if command := _COMMAND.fullmatch(text):
                        await self._attend("Working", commands.run(command[1], command[2] or ""))
                    else:
                        hint = " The conversation is kept; /continue goes on."
                        await self._attend("Waiting for the model", self._turn(commands, text), hint)

    async def _greet(self, commands: Commands, resume: bool) -> None:
        model = ""
        try:
            model = Path(await commands.measure()).name.removesuffix(".gguf")
        finally:
            facts = ["Surefoot", model, self._project.name, f"{self._settings.agent.permissions} permissions"]
            title = lines(" · ".join(filter(None, facts)), "cyan")
            self._screen.print([*title, *lines("Describe a task. @ attaches a file; /help lists commands.", "dim")])
            if resume:
                commands.replay()

    async def _turn(self, commands: Commands, task: str) -> None:
        if not self._screen.status.window:  # the server was out of reach at the start
            with suppress(SurefootError):  # the turn records the task, and then meets the same failure
                await commands.measure()
        await commands.turn(task)

    async def _read(self) -> str:
        self._completions.forget_files()
        with suppress(Interrupted):
            return await self._keyboard.read_task(self._screen.status.figures())
        try:
            return await self._keyboard.read_task(["Ctrl-C again leaves"])
        except Interrupted:
            raise EOFError from None

    async def _attend(self, activity: str, work: Coroutine[None, None, None], hint: str = "") -> None:
        """Run `work` until it ends, fails or is interrupted."""
        this = asyncio.current_task()
        assert this
        self._work = asyncio.create_task(work)
        try:
            with self._keyboard.watching(self._interrupt), self._screen.working(activity):
                await self._work
        except asyncio.CancelledError:
            if this.cancelling():  # the whole chat is ending
                raise
            self._screen.say(f"Interrupted.{hint}", "yellow")
        except (SurefootError, OSError) as problem:
            self._screen.print([*lines(f"Error: {problem}", "red"), *lines(hint.strip(), "dim")])

    def _interrupt(self) -> None:
        """Once: a second cancellation would cut short the ending of a command and the record of its changes."""
        if self._work and not self._work.cancelling():
            self._work.cancel()
