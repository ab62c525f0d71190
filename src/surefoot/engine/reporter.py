"""How slow set-up work talks to the user, without knowing whether there is a terminal."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]
"""Takes the share of the work that is done, from 0 to 1."""


class Reporter:
    """Says nothing and declines every offer. The command line overrides each method."""

    @property
    def interactive(self) -> bool:
        return False

    def notice(self, message: str) -> None:
        pass

    def confirm(self, question: str) -> bool:
        """Asked only of an `interactive` reporter."""
        return False

    @contextmanager
    def progress(self, label: str) -> Iterator[Advance]:
        yield lambda _share: None


SILENT = Reporter()


def readable_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def readable_time(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes}:{rest:02}"


def follow_counter(output: str, advance: Advance) -> None:
    """Advance to the last `[12/340]` or `[ 4%]` in a program's output."""
    if counters := re.findall(r"^\[ *(\d+)(?:%|/ *(\d+))\]", output, re.MULTILINE):
        done, total = counters[-1]
        advance(int(done) / (int(total or 0) or 100))
