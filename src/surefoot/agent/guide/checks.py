"""Runs a test file, and puts its failure in a few lines. Shown the whole test, a small model copies it."""

import re
import shlex
from collections.abc import Mapping
from itertools import starmap

from surefoot.agent.guide.data import LANGUAGES, phrase
from surefoot.agent.guide.relevance import by_relevance
from surefoot.agent.wording import say
from surefoot.messages import ToolResult

_NOISE = re.compile(
    r"\W*$|\s+at |\s*File \"|Traceback|Ran \d|FAILED|\[exit|node:|Node\.js|\s*throw |\s+\w+: \S+$|\S+ +\["
)
_COMPLAINT_LINES = 4
_ASSERTIONS = 3


def tests_check(tests: Mapping[str, str]) -> str:
    """The command that runs those of the test files that it knows how to."""
    return " && ".join(filter(None, starmap(_test_command, tests.items())))


def has_failed(result: ToolResult) -> bool:
    """Whether the test ran and failed. 126 and 127 mean that it could not run."""
    return result.is_error and any(result.text.endswith(say("exit_status", status=status)) for status in range(1, 126))


def lacks_a_module(result: ToolResult) -> bool:
    return "ModuleNotFoundError" in result.text or "MODULE_NOT_FOUND" in result.text


def gist(output: str, test: str) -> str:
    """The complaint without its stack, after the assertions of the `test` that bear on it."""
    complaint = [line.strip()[:160] for line in output.splitlines() if not _NOISE.match(line)][:_COMPLAINT_LINES]
    assertions = {line.strip(): line for line in test.splitlines() if re.search(r"(assert|expect)\w*[ .(]", line)}
    wanted = by_relevance(" ".join(complaint), assertions)[:_ASSERTIONS]
    parts = {"failure": [line for line in complaint if line not in wanted], "wanted": wanted}
    return "\n\n".join(phrase(key, lines="\n".join(lines)) for key, lines in parts.items() if lines)


def _test_command(name: str, text: str) -> str:
    ways = (way for way in LANGUAGES["test_commands"] if name.endswith(way["suffix"]) and way["contains"] in text)
    path = shlex.quote(f"./{name}" if name.startswith("-") else name)
    return next((way["command"].format(path=path) for way in ways), "")
