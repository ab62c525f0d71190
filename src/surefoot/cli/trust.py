"""`surefoot trust`."""

from pathlib import Path

import click

from surefoot.cli.options import project_option
from surefoot.cli.text import printable
from surefoot.settings import Settings
from surefoot.settings.trust import PROJECT_FILE, ProjectFile, project_settings, revoke


@click.command("trust")
@project_option
@click.option("--revoke", "revoking", is_flag=True, help="Stop trusting the folder.")
def command(project: Path, revoking: bool) -> None:
    """Let this folder's .surefoot.toml take effect: its settings, hooks and MCP servers.

    They can run any program as you. If the file changes, or a script that it names, it needs trusting again.

    \b
    Example:
      surefoot trust -C my-project
    """
    if revoking:
        revoke(project)
        click.echo(printable(f"{project} is not trusted."))
    elif file := ProjectFile.find(project):
        file.trust()
        _show(file)
        click.echo(printable(f"Trusted {project}, until any of this changes."))
    else:
        click.echo(printable(f"Nothing to trust: there is no {PROJECT_FILE} in {project}."))


def settings_for(project: Path, flags: dict[str, object], *, may_ask: bool) -> Settings:
    """The settings to work with in `project`. Its own are offered, or else ignored with a warning, until trusted."""
    return project_settings(flags, project, _warn, _offer if may_ask else None)


def _warn(warning: str) -> None:
    click.echo(printable(warning), err=True)


def _offer(file: ProjectFile) -> bool:
    click.echo(printable(f"There is a {PROJECT_FILE} here, but {file.doubt}."))
    _show(file)
    click.echo("It can change the permissions and the server, and run any program as you.")
    return click.confirm("Trust it?", default=False)


def _show(file: ProjectFile) -> None:
    # Blank lines could push a setting off the screen.
    lines = [f"  | {line}" for line in printable(file.text).splitlines() if line.strip()]
    scripts = [printable(f"It runs the script {name}.") for name in file.grant.digests if name != PROJECT_FILE]
    click.echo("\n".join([*lines, *scripts]))
