"""The `surefoot` command. A subcommand's module loads only when it runs, which keeps `--help` and the hook quick."""

import importlib
import sys
from typing import TYPE_CHECKING, NoReturn

import click

from surefoot.errors import SettingsError, SurefootError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each is `command` in the module of the same name.
COMMANDS = {
    "chat": "Work with the coding agent. This is what bare `surefoot` does.",
    "run": "Give the coding agent one task, headless.",
    "undo": "Put back the files that the last turn changed.",
    "trust": "Let this folder's own settings, hooks and MCP servers take effect.",
    "serve": "Serve the gateway to other clients.",
    "launch": "Start Claude Code, opencode, pi or Codex on the local model.",
    "hook": "Keep protocol debris out of Claude Code's shell.",
    "canary": "Show, promote or roll back a running gateway's canary.",
    "bench": "Measure speculation profiles, or solved tasks.",
    "tune": "Find this machine's fastest safe profile.",
    "soak": "Prove a profile on long tool loops.",
    "compare": "Catch a regression between two benchmark results.",
    "doctor": "Name what is wrong with a backend or a log, and the fix.",
    "engine": "List, fetch or build llama.cpp.",
    "model": "List or fetch models.",
    "profile": "List, promote or roll back speculation profiles.",
}


class LazyGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Bare `surefoot`, with or without flags, is `surefoot chat`; `surefoot help run` is `run --help`."""
        if args[:1] == ["help"]:
            args = [*args[1:], "--help"]
        own_options = {name for option in self.get_params(ctx) for name in option.opts}
        bare = (args[0].startswith("-") and args[0] not in own_options) if args else not ctx.resilient_parsing
        return super().parse_args(ctx, ["chat", *args] if bare else args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """Click's own would load every command for its summary."""
        from click.shell_completion import CompletionItem

        if incomplete.startswith("-"):
            flags = [*_load("chat").shell_complete(ctx, incomplete), *super().shell_complete(ctx, incomplete)]
            return list({flag.value: flag for flag in flags}.values())
        return [CompletionItem(name, help=summary) for name, summary in COMMANDS.items() if name.startswith(incomplete)]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from surefoot.settings.load import nearest

            if " " in args[0]:
                ctx.fail(f'unknown command {args[0]!r}; for a task, use: surefoot run "TASK"')
            ctx.fail(f"unknown command {args[0]!r}; the nearest is {nearest(args[0], COMMANDS)!r}")
        return super().resolve_command(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


def _load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"surefoot.cli.{name}").command
    return command


@click.group("surefoot", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="surefoot")
def cli() -> None:
    """Make a model on your own hardware dependable and fast for agentic coding.

    \b
    Example:
      surefoot run "Fix the failing test in test_cart.py"
    """


def main() -> None:
    try:
        sys.exit(cli.main(prog_name="surefoot", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as problem:
        problem.show()
        sys.exit(problem.exit_code)
    except click.ClickException as problem:
        _fail(problem.format_message(), problem.exit_code)
    except SettingsError as problem:
        _fail(str(problem), click.UsageError.exit_code)
    except (SurefootError, OSError) as problem:
        _fail(str(problem), 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> NoReturn:
    from surefoot.cli.text import printable

    one_line = " ".join(line.strip() for line in message.splitlines())
    click.echo(f"surefoot: {printable(one_line)}", err=True)
    sys.exit(status)
