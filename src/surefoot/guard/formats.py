"""Reads the calls that a server left in the text, in each model family's own format.

A format is a row of `FORMATS`: the pattern that begins a call, and the reader of its arguments.
"""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from surefoot.guard.faults import Fault
from surefoot.guard.literal import Literals
from surefoot.guard.markup import BAR, K3_END, K3_OPEN, NAMESPACE, TAG, skip_space
from surefoot.guard.tagged import GLM, INVOKE, KIMI_K3, QWEN, Tagged, read_tagged

NAME_KEYS = ("name", "tool", "tool_name", "function")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "params", "tool_input")
_ENVELOPE_KEYS = {*NAME_KEYS, *ARGUMENT_KEYS, "id", "tool_call_id", "type", "index"}

_NAME = r"(?P<name>[\w.:/-]{1,200}+)"
_QUOTED_NAME = r"[\"']?(?P<name>[^<>\n\"']{1,160})[\"']?\s*>"
_SEPARATOR = rf"<{BAR}tool[▁_ ]sep{BAR}>"
_FENCE = re.compile(r"```(?:json|tool_call|tool_code)?\s*")
_END_OF_CALL = re.compile(r"</s>|[)>]{1,2}(?=</function>)")  # Mistral's and Llama's; elsewhere they are prose
_FILLER = re.compile(rf"[,;}}]|{_END_OF_CALL.pattern}")
_OBJECTS = re.compile(r"\[?\s*\{")
_PYTHON_CALL = re.compile(rf"\s*{_NAME}\(")

Declared = Callable[[str], Collection[str]]
"""From a tool's name as written, the names of its arguments."""


class Draft(NamedTuple):
    """A call as the model wrote it."""

    name: str
    arguments: Any
    closed: bool = True  # False if only the end of the text says that there are no more arguments


Read = tuple[list[Draft], int]
Reader = Callable[[re.Match[str], Declared], Read]


def _json_arguments(head: re.Match[str], _: Declared) -> Read:
    tag = TAG.match(head.string, skip_space(head.string, head.end()))
    arguments, end = ({}, head.end()) if tag and tag.lastgroup == "closer" else _value(head.string, head.end())
    return [Draft(head["name"], arguments)], end


def _envelopes(head: re.Match[str], _: Declared) -> Read:
    value, end = _value(head.string, head.end())
    if not (drafts := drafts_in(value)):
        raise Fault("malformed_call", 'A call needs a "name" and "arguments".')
    return drafts, end


def _python_calls(head: re.Match[str], _: Declared) -> Read:
    literals = Literals(head.string, head.end(), python=True)
    listed, drafts = literals.take("["), []
    while call := _PYTHON_CALL.match(head.string, literals.position):
        literals.position = call.end()
        drafts.append(Draft(call["name"], literals.members("=", ")")))
        if not (listed and literals.take(",")):
            break
    if listed and not literals.take("]"):
        raise Fault("cut_call")
    return drafts, literals.position


def _tagged(style: Tagged) -> Reader:
    def read(head: re.Match[str], declared: Declared) -> Read:
        arguments, end, closed = read_tagged(style, head.string, head.end(), declared(head["name"]))
        return [Draft(head["name"], arguments, closed)], end

    return read


class Format(NamedTuple):
    head: re.Pattern[str]
    read: Reader
    needs_opener: bool  # its head alone could be prose


def _format(head: str, read: Reader, *, needs_opener: bool = True) -> Format:
    return Format(re.compile(head), read, needs_opener)


FORMATS = {
    "harmony": _format(
        rf"(?:<\|start\|>assistant|<\|channel\|>|[a-z ]){{0,40}}?to={_NAME}"
        r"(?:<\|\w+\|>|[\w ]){0,60}?(?:<\|message\|>|(?=\{))",
        _json_arguments,
        needs_opener=False,
    ),
    "function_json": _format(
        rf"<{NAMESPACE}(?:function|invoke)(?:=| name=){_QUOTED_NAME}(?=\s*\{{)", _json_arguments, needs_opener=False
    ),
    "function_unshut": _format(rf"<function={_NAME}[ =(]?(?=\{{)", _json_arguments, needs_opener=False),
    "qwen_xml": _format(rf"<function={_QUOTED_NAME}", _tagged(QWEN), needs_opener=False),
    "invoke": _format(rf"<{NAMESPACE}(?:invoke|function) name={_QUOTED_NAME}", _tagged(INVOKE), needs_opener=False),
    "kimi_k3": _format(rf'{K3_OPEN}call tool="{_NAME}"[^<>\n]*{K3_END}', _tagged(KIMI_K3), needs_opener=False),
    "gemma": _format(rf"call:{_NAME}(?=\s*\{{)", _json_arguments),
    "deepseek": _format(rf"(?:function{_SEPARATOR}(?!\s*\{{))?{_NAME}\s*(?:{_SEPARATOR}|(?=```))", _json_arguments),
    "kimi": _format(rf"{_NAME}\s*<\|tool_call_argument_begin\|>", _json_arguments),
    "mistral": _format(rf"{_NAME}\s*(?:(?:\[CALL_ID\][\w-]*)?\[ARGS\]|(?=\{{))", _json_arguments),
    "glm": _format(rf"{_NAME}(?=\s*(?:<arg_key>|</tool_call>))", _tagged(GLM)),
    "python": _format(r"(?=\[?\s*[\w.-]{1,200}\()", _python_calls),
    "json": _format(r"(?=[{[]|```)", _envelopes),
}


def read_calls(text: str, position: int, declared: Declared, *, opened: bool = False) -> Read:
    """The run of calls that starts here, wrapper tags included, and where it ends. Raises a `Fault`."""
    drafts: list[Draft] = []
    promised = False  # an opening tag still waits for its call
    while (start := skip_space(text, position)) < len(text):
        tag = TAG.match(text, start)
        if tag and tag.lastgroup in ("opener", "closer"):
            opened = promised = tag.lastgroup == "opener"
            position = tag.end()
        elif found := _read_one(text, start, declared, opened=opened and not (tag and tag.lastgroup != "head")):
            drafts += found[0]
            position, promised = found[1], False
        elif drafts and (filler := (_FILLER if opened else _END_OF_CALL).match(text, start)):
            position = filler.end()
        elif promised or not drafts or (tag and tag.lastgroup in ("head", "stump")):
            raise Fault("malformed_call", "It does not follow the format for tool calls.")
        else:
            break
    if not drafts:
        raise Fault("debris")
    return drafts, position


def _read_one(text: str, start: int, declared: Declared, *, opened: bool) -> Read | None:
    for pattern, read, needs_opener in FORMATS.values():
        if (opened or not needs_opener) and (head := pattern.match(text, start)):
            return read(head, declared)
    return None


def read_bare_calls(text: str, declared: Declared) -> list[Draft]:
    """The calls of a reply that has no tags and nothing else in it; none if it is anything more. Raises a `Fault`."""
    body = _unfenced(text)
    drafts: list[Draft] = []
    position = 0
    while (start := skip_space(body, position)) < len(body):
        if drafts and body[start] in ",;":
            position = start + 1
        elif drafts and (tag := TAG.match(body, start)):
            position = tag.end()
        elif _OBJECTS.match(body, start):
            value, position = _value(body, start)
            if not (found := drafts_in(value, strict=True)):
                return []
            drafts += found
        elif body[start] != "`" and (read := _read_one(body, start, declared, opened=True)):
            drafts += read[0]
            position = read[1]
        else:
            return []
    return drafts


def drafts_in(value: Any, *, strict: bool = False) -> list[Draft]:
    """The calls in a JSON envelope or a list of them; none unless all are calls. `strict` tells calls from data."""
    if isinstance(value, list):
        each = [drafts_in(item, strict=strict) for item in value]
        return [draft for drafts in each for draft in drafts] if all(each) else []
    if not isinstance(value, dict):
        return []
    for key in ("function", "tool_call", "tool_calls", "function_call"):
        if isinstance(value.get(key), dict | list):
            return drafts_in(value[key], strict=strict)
    name_key = next((key for key in NAME_KEYS if isinstance(value.get(key), str)), None)
    argument_key = next((key for key in ARGUMENT_KEYS if key in value), None)
    if not name_key or (strict and not (argument_key and value.keys() <= _ENVELOPE_KEYS)):
        return []
    beside = {key: item for key, item in value.items() if key not in _ENVELOPE_KEYS}
    if argument_key and beside:
        raise Fault("malformed_call", f'Every argument belongs inside "{argument_key}".')
    if not argument_key:
        return [Draft(value[name_key], {key: item for key, item in value.items() if key != name_key})]
    return [Draft(value[name_key], value[argument_key])]


def read_arguments(text: str) -> tuple[list[Any], bool]:
    """The values in the argument text of a call that the server parsed, and whether they were loosely written."""
    body = _unfenced(text)
    if body.startswith('{\\"'):  # encoded twice, without the outer quotes
        body = f'"{body}"'
    literals = Literals(body)
    values: list[Any] = []
    while (start := skip_space(body, literals.position)) < len(body):
        tag = TAG.match(body, start)
        if tag or (values and body[start] in ",}"):
            literals.position, literals.loose = tag.end() if tag else start + 1, True
        else:
            values.append(literals.value())
    if body and not values:
        raise Fault("malformed_call", "The arguments are only protocol tags.")
    return values, literals.loose or body != text.strip()


def _unfenced(text: str) -> str:
    body = text.strip()
    fence = _FENCE.match(body)
    return body[fence.end() :].removesuffix("```") if fence else body


def _value(text: str, position: int) -> tuple[Any, int]:
    """A JSON value, which may be in a code fence."""
    fence = _FENCE.match(text, skip_space(text, position))
    literals = Literals(text, fence.end() if fence else position)
    value = literals.value()
    if fence:
        literals.take("```")
    return value, literals.position
