import re
import subprocess
from pathlib import Path

import click
import pytest

from surefoot.cli.main import cli
from surefoot.engine.builds.binary import engine_environment

PLAYBOOK = (Path(__file__).parents[2] / "docs" / "speculation.md").read_text()
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")


def flags_of(*names):
    commands = [cli.get_command(click.Context(cli), name) for name in names]
    return {flag for command in commands for parameter in command.params for flag in parameter.opts}


def test_each_example_uses_only_flags_that_its_command_has():
    examples = re.findall(r"surefoot (bench|tune|soak|compare|doctor)\b([^`#\n]*)", PLAYBOOK)
    assert examples
    for name, rest in examples:
        assert set(FLAG.findall(rest)) <= flags_of(name), rest


@pytest.mark.engine
def test_every_other_flag_and_type_is_in_the_real_engines_help(tiny_setup):
    usage = subprocess.check_output([tiny_setup.binary.path, "--help"], text=True, env=engine_environment())
    flags = set(FLAG.findall(PLAYBOOK)) - flags_of("bench", "tune", "soak", "compare", "doctor")
    types = set(re.findall(r"`((?:ngram|draft)-[\w-]+)`", PLAYBOOK))
    assert "--spec-type" in flags and flags <= set(FLAG.findall(usage))
    assert len(types) == 7 and types <= set(re.findall(r"[\w-]+", usage))
