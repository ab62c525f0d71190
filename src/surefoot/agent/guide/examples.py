"""Turns the examples in a task, such as `area(2, 3) should be 6`, into a command that checks them."""

import ast
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from surefoot.agent.guide.data import language_of, pattern
from surefoot.agent.guide.outline import defined_names, exported_names

_CALL = re.compile(r"""(?<![\w.])([A-Za-z_]\w+)\(((?:"[^"\n]*"|'[^'\n]*'|\([^()]*\)|[^()\n"'])+)\)""")
_VALUE = re.compile(
    r"""  "[^"\n]*" | '[^'\n]*' | -?\d+(\.\d+)?(?![\w%/:-]) | ([Tt]rue|[Ff]alse|None|null)\b
        | [\[({] [^`\n]*? [\])}] (?=[`.;]|,?\ [a-z]|$)""",
    re.VERBOSE | re.MULTILINE,
)


class Example(NamedTuple):
    function: str
    arguments: str  # as the task writes them
    result: object
    is_wished: bool  # "should be", where a plain "is" might report the fault


def examples_in(task: str) -> list[Example]:
    examples = list(_examples(task))
    return [example for example in examples if example.is_wished] or examples


def example_check(examples: list[Example], texts: Mapping[str, str], target: str) -> str:
    """Empty unless the examples are of one function, which one file defines or the `target` is to."""
    function = examples[0].function
    homes = [name for name, text in texts.items() if function in defined_names(text)]
    if len(homes) > 1 or any(example.function != function for example in examples):
        return ""
    if homes and not examples[0].is_wished:
        return ""  # it may well report the fault
    home = homes[0] if homes else target
    if language_of(home) == "python":
        return _python_check(home, examples)
    if language_of(home) == "javascript" and (not homes or function in exported_names(texts[home])):
        return _javascript_check(home, examples)
    return ""


def _python_check(home: str, examples: list[Example]) -> str:
    module = PurePath(home.removeprefix("src/")).with_suffix("").parts
    if not all(map(str.isidentifier, module)):
        return ""
    asserts = (f"assert {each.function}({each.arguments}) == {each.result!r}" for each in examples)
    script = "; ".join([f"from {'.'.join(module)} import {examples[0].function}", *asserts])
    return f"PYTHONPATH=.:src python3 -B -c {shlex.quote(script)}"


def _javascript_check(home: str, examples: list[Example]) -> str:
    name = examples[0].function
    load = f"const m = await import({json.dumps(f'./{home}')}), f = m.{name} ?? m.default.{name} ?? m.default"
    asserts = (f"assert.deepEqual(await f({each.arguments}), {json.dumps(each.result)})" for each in examples)
    script = "; ".join(['import assert from "assert"', load, *asserts])
    return f"node --input-type=module -e {shlex.quote(script)}"


def _examples(task: str) -> Iterator[Example]:
    calls = list(_CALL.finditer(task))
    for call, following in zip(calls, [*calls[1:], None], strict=False):
        after = task[call.end() : following.start() if following else None]
        wishes = list(pattern("wished_result").finditer(after))
        for lead in [*wishes, pattern("stated_result").match(after)]:
            if lead and (value := _VALUE.match(after, lead.end())):
                with suppress(SyntaxError, ValueError, TypeError):
                    _data(f"[{call[2]}]")
                    yield Example(call[1], call[2], _data(value[0]), lead in wishes)
                break


def _data(source: str) -> object:
    """Raises unless the source is plain data."""
    with suppress(ValueError):
        return json.loads(source)
    json.dumps(value := ast.literal_eval(source))
    return value
