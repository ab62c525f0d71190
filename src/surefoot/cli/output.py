"""Lines and tables on standard output. Columns are never wrapped or cut, so that paths survive a pipe."""

import shutil
import sys
from collections.abc import Sequence

import click

from surefoot.cli.text import printable

Row = Sequence[str]

_GAP = "  "


def say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))


def show_table(header: Row, rows: Sequence[Row]) -> None:
    widths = _widths(header, rows)
    say(*(_GAP.join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)))


def show_wide_table(header: Row, rows: Sequence[Row], naming: int) -> None:
    """In as many panels as the terminal needs. The first `naming` columns name the row, and are in each."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    widths = [width + len(_GAP) for width in _widths(header, rows)]
    panels: list[list[int]] = []
    for column in range(naming, len(header)):
        if not panels or sum(widths[shown] for shown in (*panels[-1], column)) > room:
            panels.append(list(range(naming)))
        panels[-1].append(column)
    for panel in panels:
        say()
        show_table([header[column] for column in panel], [[row[column] for column in panel] for row in rows])


def _widths(header: Row, rows: Sequence[Row]) -> list[int]:
    return [max(map(len, column)) for column in zip(header, *rows, strict=True)]
