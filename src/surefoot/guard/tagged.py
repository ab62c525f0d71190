"""Reads arguments that are written as raw text between tags.

These formats escape nothing, so a value may itself hold tags, as when the model writes a chat template. A tag ends a
value only where the call can go on from it, and tags that the value opened are its own to close.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from surefoot.guard.faults import Fault
from surefoot.guard.literal import read_literal
from surefoot.guard.markup import K3_CLOSE, K3_END, K3_OPEN, NAMESPACE, skip_space
from surefoot.guard.names import is_path
from surefoot.messages import Json


class Tagged(NamedTuple):
    tags: re.Pattern[str]  # `lastgroup` is: argument, shut (of a value), call or end (of a call)
    own_lines: bool  # the template puts a newline on each side of a value


def _style(argument: str, shut: str, call: str, end: str, *, own_lines: bool = False) -> Tagged:
    return Tagged(re.compile(f"(?P<argument>{argument})|(?P<shut>{shut})|(?P<call>{call})|(?P<end>{end})"), own_lines)


_PARAMETER = (
    rf"<{NAMESPACE}parameter(?:=| name=)[\"']?(?P<key>[^<>\n\"']{{1,160}})[\"']?"
    r'(?: string="(?:(?P<json>false)|\w+)")? ?>',
    rf"</{NAMESPACE}parameter>",
    rf"<{NAMESPACE}(?:function|invoke)(?:=| name=)",
    rf"</{NAMESPACE}(?:function|invoke|tool_calls?|function_calls)>",
)
_ON_ITS_OWN_LINE = re.compile(r"\s*+([^\r\n]++)\r?\n[ \t]*+")

QWEN = _style(*_PARAMETER, own_lines=True)
INVOKE = _style(*_PARAMETER)
_GLM_ARGUMENT = r"<arg_key>(?P<key>[^<>]{1,160})</arg_key>(?:\s*<arg_value>|(?=[^<\s][^<]*+</arg_value>))"
GLM = _style(_GLM_ARGUMENT, "</arg_value>", "<tool_call>", "</tool_call>")
KIMI_K3 = _style(
    rf'{K3_OPEN}argument key="(?P<key>[^<>\n"]{{1,160}})"(?: type="(?:string|(?P<json>\w+))")?{K3_END}',
    f"{K3_CLOSE}argument{K3_END}",
    f"{K3_OPEN}call ",
    f"{K3_CLOSE}(?:call|tools){K3_END}",
)


def read_tagged(style: Tagged, text: str, position: int, declared: Collection[str]) -> tuple[Json, int, bool]:
    """The arguments, where they end, and whether a tag ended them."""
    arguments: Json = {}
    while (start := skip_space(text, position)) < len(text):
        tag = style.tags.match(text, start)
        if tag and tag.lastgroup in ("end", "call"):
            return arguments, start, True
        if not tag or tag.lastgroup != "argument":
            raise Fault("malformed_call", "Each argument needs its own tags.")
        key = tag["key"].strip()
        end, position = _value_end(style, text, tag.end(), {*declared} - {key, *arguments})
        raw = text[tag.end() : end]
        if end == position:  # no tag shut it
            raw = _without_named_closer(key, raw)
        raw = _without_layout(style, key, raw)
        value = read_literal(raw) if tag.groupdict().get("json") else raw
        if arguments.setdefault(key, value) != value:
            raise Fault("malformed_call", f"{key!r} is given twice.")
    if not arguments:
        raise Fault("cut_call")
    return arguments, position, False


def _value_end(style: Tagged, text: str, start: int, awaited: Collection[str]) -> tuple[int, int]:
    """Where the value ends, and where the call goes on."""
    depth, quotes_a_call, holds_tags = 0, False, False
    unshut: int | None = None  # where the call ends, should the value's closing tag prove to be missing
    for tag in style.tags.finditer(text, start):
        role = tag.lastgroup
        if role == "shut" and depth == 0 and _call_goes_on(style, text, tag.end()):
            return tag.start(), tag.end()
        if role == "argument" and not (quotes_a_call or holds_tags) and tag["key"].strip() in awaited:
            return _before_layout(style, text, start, tag.start()), tag.start()
        if role == "call" and unshut is not None:
            break
        if role == "end" and unshut is None and not (quotes_a_call or holds_tags):
            unshut = tag.start()
        depth = max(0, depth + (role == "argument") - (role == "shut"))
        quotes_a_call |= role == "call"
        if role in ("argument", "shut"):
            holds_tags, unshut = True, None
    if unshut is None:
        raise Fault("cut_call")
    return _before_layout(style, text, start, unshut), unshut


def _call_goes_on(style: Tagged, text: str, position: int) -> bool:
    position = skip_space(text, position)
    tag = style.tags.match(text, position)
    return tag.lastgroup != "shut" if tag else position == len(text)


def _before_layout(style: Tagged, text: str, start: int, end: int) -> int:
    """With the closing tag missing, the newline that follows it in the template is no part of the value."""
    return end - 1 if not style.own_lines and text.endswith("\n", start, end) else end


def _without_named_closer(key: str, value: str) -> str:
    """In place of the missing tag a model may write `</content>`. That is the value's own only if it opened one."""
    before, closer, after = value.rpartition(f"</{key}>")
    return before if closer and not after.strip() and f"<{key}" not in before else value


def _without_layout(style: Tagged, key: str, value: str) -> str:
    if style.own_lines:
        newline = "\r\n" if value.startswith("\r\n") else "\n"
        value = value.removeprefix(newline).removesuffix(newline)
    return indented[1] if is_path(key) and (indented := _ON_ITS_OWN_LINE.fullmatch(value)) else value
