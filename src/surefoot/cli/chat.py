"""`surefoot chat`, which bare `surefoot` runs."""

import sys
from pathlib import Path

import click

from surefoot.cli.options import agent_flags, project_option
from surefoot.cli.trust import settings_for


@click.command("chat", context_settings={"allow_extra_args": True})
@project_option
@click.option("--continue", "resume", is_flag=True, help="Take up this folder's last conversation.")
@agent_flags
def command(project: Path, resume: bool, flags: dict[str, object]) -> None:
    """Work with the coding agent. Type /help there for its commands and keys.

    \b
    Examples:
      surefoot
      surefoot --upstream http://127.0.0.1:8080 --verify "pytest -q"
    """
    if words := click.get_current_context().args:
        raise click.UsageError(
            f'unexpected {words[0]!r}; a command goes before its flags, and for a task, use: surefoot run "TASK"'
        )
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.UsageError(
            'the interactive agent needs a terminal; in a pipe or a script, use: surefoot run "TASK"'
        )
    settings = settings_for(project, flags, may_ask=True)

    import uvloop

    from surefoot.agent.sessions import find_session
    from surefoot.cli.terminal.session import Chat

    if resume:
        find_session(project)  # fails before an engine is fetched or started for nothing
    uvloop.run(Chat(project, settings).run(resume))
