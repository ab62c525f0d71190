"""Runs one turn for `surefoot run`, and prints it for a person or for a program."""

import asyncio
import json
import os
import re
import signal
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path

import click
import msgspec

from surefoot.agent import Agent
from surefoot.agent.events import AgentEvent, Nudged, ToolStarted, TurnEnded
from surefoot.agent.sessions import find_session
from surefoot.api import assemble
from surefoot.cli.progress import reporter
from surefoot.cli.terminal.signals import cancel_on
from surefoot.cli.terminal.steps import Line, lines, step_lines, warnings_to, why_stopped
from surefoot.cli.text import printable
from surefoot.errors import SurefootError
from surefoot.messages import TextDelta
from surefoot.settings import Settings

EXIT_CODES = {"done": 0, "max_steps": 3, "unverified": 4, "incomplete": 5}
_INTERRUPTED = 130


class JsonLines:
    def began(self, agent: Agent) -> None:
        self._print("session", {"version": 1, "id": agent.session, "extras": agent.extras})

    def show(self, event: AgentEvent) -> None:
        self._print(_snake_case(event), _fields(event))

    def failed(self, kind: str, message: str) -> None:
        self._print("error", {"kind": kind, "message": message})

    def _print(self, kind: str, fields: dict[str, object]) -> None:
        click.echo(json.dumps({"type": kind, **fields}))  # all ASCII, so no line can steer a terminal


class Plain:
    def __init__(self, settings: Settings) -> None:
        self._words = ""
        self._settings = settings.agent

    def began(self, agent: Agent) -> None:
        pass

    def failed(self, kind: str, message: str) -> None:
        """It is on standard error already."""

    def show(self, event: AgentEvent) -> None:
        if isinstance(event, TextDelta):
            self._words += event.text
        elif isinstance(event, TurnEnded):
            if event.answer:
                click.echo(printable(event.answer.strip()))
            if event.outcome != "done":
                _aside(*lines(f"surefoot: {why_stopped(event.outcome, self._settings, '--continue')}"))
        elif step := step_lines(event):
            if isinstance(event, ToolStarted | Nudged):
                _aside(*lines(self._words.strip()))
            self._words = ""
            _aside(*step)


async def work(task: str, piped: str, project: Path, resume: bool, settings: Settings, out: JsonLines | Plain) -> int:
    """Returns the exit code."""
    session = find_session(project) if resume else ""  # before an engine is fetched or started for nothing
    cancel_on(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    began = False
    try:
        with warnings_to(lambda warning: _aside(*warning)):
            async with assemble(project, settings, reporter()) as agent:
                if session:
                    agent.resume(session)
                out.began(agent)
                began = True
                async with aclosing(agent.turn(task, piped)) as events:
                    async for event in events:
                        out.show(event)
        assert isinstance(event, TurnEnded)
        return EXIT_CODES[event.outcome]
    except asyncio.CancelledError:
        out.failed("interrupted", "interrupted")
        _aside(Line("surefoot: interrupted" + ("; --continue goes on" if began else " before the task began")))
        return _INTERRUPTED


@contextmanager
def failures_as_json() -> Iterator[None]:
    try:
        yield
    except (SurefootError, OSError) as problem:
        JsonLines().failed(_snake_case(problem), str(problem))
        raise


def _aside(*shown: Line) -> None:
    for text, tone in shown:
        styled = click.style(text, dim=True) if tone == "dim" else click.style(text, fg=tone or None)
        click.echo(styled if tone and not os.environ.get("NO_COLOR") else text, err=True)


def _snake_case(instance: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(instance).__name__).lower()


def _fields(record: msgspec.Struct) -> dict[str, object]:
    """Every field, also those at their defaults, so that a reader need not know the defaults."""
    values = msgspec.structs.asdict(record)
    return {name: _fields(value) if isinstance(value, msgspec.Struct) else value for name, value in values.items()}
