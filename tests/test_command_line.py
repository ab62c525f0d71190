import click
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from surefoot.cli.main import cli


def completions(words, typed):
    return ShellComplete(cli, {}, "surefoot", "_SUREFOOT_COMPLETE").get_completions(words, typed)


def commands(command=cli, words=()):
    yield words
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


@pytest.mark.parametrize("words", list(commands()), ids=" ".join)
def test_every_help_has_an_example(words):
    shown = CliRunner().invoke(cli, [*words, "--help"]).output
    assert "surefoot" in shown.partition("Example")[2]


@pytest.mark.parametrize("words", list(commands()), ids=" ".join)
def test_no_summary_of_a_command_is_cut_short(words):
    assert "..." not in CliRunner().invoke(cli, [*words, "--help"]).output.partition("Commands:")[2]


@pytest.mark.parametrize("words", [[], ["run"], ["engine", "build"]])
def test_help_is_also_a_word(words):
    assert CliRunner().invoke(cli, ["help", *words]).output == CliRunner().invoke(cli, [*words, "--help"]).output


@pytest.mark.parametrize(("command", "own_flag"), [("run", "--verify"), ("serve", "--port")])
def test_help_lists_a_commands_own_flags_first(command, own_flag):
    flags = CliRunner().invoke(cli, [command, "--help"]).output.partition("Options:")[2]
    assert flags.index(own_flag) < flags.index("--upstream")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["rnu"], "the nearest is 'run'"),
        (["Fix the bug"], "surefoot run"),
        (["--max-steps", "3", "run"], "a command goes before its flags"),
    ],
)
def test_an_unknown_or_misplaced_command_gets_a_hint(words, hint):
    result = CliRunner().invoke(cli, words)
    assert result.exit_code == 2 and hint in result.output


@pytest.mark.parametrize(
    ("words", "typed", "offered"),
    [
        ([], "r", ["run"]),
        (["engine"], "bu", ["build"]),
        (["run"], "--perm", ["--permissions"]),
        (["run", "--permissions"], "f", ["full"]),
        ([], "--ver", ["--verify", "--version"]),
        (["--continue", "--permissions"], "f", ["full"]),
    ],
)
def test_the_shell_completes_commands_flags_and_choices(words, typed, offered):
    assert [item.value for item in completions(words, typed)] == offered


def test_the_shell_completes_paths():
    assert [item.type for flag in ("--model", "-C") for item in completions(["run", flag], "")] == ["file", "dir"]
