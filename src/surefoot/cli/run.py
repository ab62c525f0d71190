"""`surefoot run`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from surefoot.cli.options import agent_flags, project_option
from surefoot.cli.piped import piped_input
from surefoot.cli.trust import settings_for


@click.command("run")
@click.argument("words", metavar="[TASK]", nargs=-1)
@project_option
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON Lines.")
@click.option("--continue", "resume", is_flag=True, help="Go on with this folder's last conversation.")
@agent_flags
def command(words: tuple[str, ...], project: Path, as_json: bool, resume: bool, flags: dict[str, object]) -> None:
    """Give the coding agent one task, headless. Piped input goes with the task, or is the task if there is none.

    The answer goes to standard output, and the steps to standard error.

    \b
    Exit codes:
      0 done   1 error   2 wrong usage or setting   3 out of steps
      4 --verify still fails   5 no usable reply   130 interrupted

    \b
    Examples:
      surefoot run "Fix the bug in cart.py" --verify "python -m unittest"
      pytest 2>&1 | surefoot run "Why does this fail?" --permissions read-only
    """
    import uvloop

    from surefoot.cli.headless import JsonLines, Plain, failures_as_json, work

    with failures_as_json() if as_json else nullcontext():
        settings = settings_for(project, flags, may_ask=False)
        task = " ".join(words).encode(errors="replace").decode().strip()
        piped = piped_input(required=task == "-" or not (task or resume))
        if task in ("", "-"):
            task, piped = piped.strip(), ""
        if not task and not resume:
            raise click.UsageError("give a task, as an argument or on standard input")
        sys.exit(uvloop.run(work(task, piped, project, resume, settings, JsonLines() if as_json else Plain(settings))))
