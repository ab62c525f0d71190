"""Shows slow work on standard error: a bar on a terminal, and otherwise a line now and then."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from surefoot.cli.text import printable
from surefoot.engine.reporter import Advance, Reporter, readable_time

_SECONDS_BETWEEN_LINES = 10
_SHARE_BETWEEN_LINES = 0.01


class _LineReporter(Reporter):
    """For a log or a pipe."""

    def notice(self, message: str) -> None:
        click.echo(printable(message), err=True)

    @contextmanager
    def progress(self, label: str) -> Iterator[Advance]:
        self.notice(f"{label}...")
        start = time.monotonic()
        shown, shown_at = 0.0, -math.inf

        def advance(share: float) -> None:
            nonlocal shown, shown_at
            now = time.monotonic()
            if shown + _SHARE_BETWEEN_LINES <= share < 1 and now - shown_at >= _SECONDS_BETWEEN_LINES:
                shown, shown_at = share, now
                self.notice(f"{label}: {share:.0%}, about {readable_time((now - start) * (1 - share) / share)} left")

        yield advance


class _TerminalReporter(_LineReporter):
    @property
    def interactive(self) -> bool:
        return sys.stdin.isatty()

    def confirm(self, question: str) -> bool:
        return click.confirm(question, default=False, err=True)

    @contextmanager
    def progress(self, label: str) -> Iterator[Advance]:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(*columns, TimeRemainingColumn(), console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(printable(label), total=None)
            yield lambda share: bar.update(task, total=1, completed=share)


def reporter() -> Reporter:
    return _TerminalReporter() if sys.stderr.isatty() else _LineReporter()
