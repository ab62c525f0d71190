"""`surefoot undo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from surefoot.cli.options import project_option
from surefoot.cli.text import printable

if TYPE_CHECKING:
    from surefoot.agent.undo.restore import Undone


@click.command("undo")
@project_option
def command(project: Path) -> None:
    """Put back the files that the last turn changed, also those changed by commands.

    A file that was edited again since is left alone, and so is git's history. Repeat to go further back.

    \b
    Example:
      surefoot undo -C my-project
    """
    from surefoot.agent.sessions import undo

    click.echo(describe(undo(project)))


def describe(undone: "Undone") -> str:
    lines = [f"Restored {name}" for name in undone.restored]
    lines += [f"Left {name} alone: {reason}" for name, reason in undone.kept.items()]
    return printable("\n".join(lines)) or "Nothing to undo."
