"""`surefoot hook`: Claude Code runs the tool on any exit status but 2, so every failure here ends in 2."""

import sys

import click
import msgspec

from surefoot.cli.options import with_flags
from surefoot.cli.text import printable
from surefoot.settings.load import load_settings

BLOCK = 2


class ToolUse(msgspec.Struct):
    tool_name: str
    tool_input: dict[str, object]


@click.command()
@with_flags("hook")
def command(flags: dict[str, object]) -> None:
    """Keep protocol debris and denied commands out of Claude Code's shell.

    A PreToolUse hook: it reads the tool call as JSON on standard input, and exits 2 to block it.

    \b
    Example:
      surefoot hook --deny-commands "terraform apply" --deny-commands "terraform destroy"
    """
    try:
        objection = _objection(sys.stdin.buffer.read(), load_settings(flags).hook.deny_commands)
    except BaseException as problem:
        objection = f"the call could not be checked: {str(problem) or type(problem).__name__}"
    if objection:
        try:
            click.echo(f"surefoot: blocked, because {printable(objection)}", err=True)
        finally:
            sys.exit(BLOCK)


def _objection(event: bytes, rules: tuple[str, ...]) -> str | None:
    from surefoot.guard.deny import denied_rule
    from surefoot.guard.shell import stray_tags

    if not event.strip():
        return "there is no tool call on standard input; see `surefoot hook --help`."
    use = msgspec.json.decode(event.decode("utf-8-sig"), type=ToolUse)
    script = use.tool_input.get("command")
    if not isinstance(script, str):
        return "the Bash call has no command." if use.tool_name == "Bash" else None
    if stray_tags(script):
        return "the command has tool-call protocol tags in it. Send the command again without them."
    if rule := denied_rule(script, rules):
        return f"{rule!r} is on the user's deny list. Do not run it another way; ask the user to run it."
    return None
