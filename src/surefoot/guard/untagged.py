"""Calls that no tag announces. Only the name of a real tool tells one from an answer in JSON or a line of prose."""

import re
from contextlib import suppress

from surefoot.guard.faults import Fault
from surefoot.guard.formats import ARGUMENT_KEYS, NAME_KEYS, Draft, read_bare_calls, read_calls
from surefoot.guard.markup import LONGEST_TAG
from surefoot.guard.repair import Toolbox

_NAMED = r"""["']?name["']?\s*:\s*["'](?P<tool>[^"']*)["']"""
_OTHER_KEYS = "|".join([*NAME_KEYS[1:], *ARGUMENT_KEYS, "type", "id", "tool_calls?", "tool_call_id", "function_call"])
_UNFINISHED_OBJECT = r"""\{\s*+["']?\w*+["']?\s*+(?::\s*+(?:["'][^"']*+)?)?"""

# Harmony's and DeepSeek's, when the server has dropped the special tokens before them.
_HEADS = ("to=functions.", "commentary to=functions.", "assistantcommentary to=functions.", "function<")

# What may begin a reply that is nothing but calls, and what may yet grow into that.
_REPLY = re.compile(
    rf"""(?:```(?:json|tool_call)?\s*)?\[?\s*\{{\s*(?:{_NAMED}|["']?(?:{_OTHER_KEYS})["']?\s*:)"""
    r"|(?:```tool_code\s*\[?|\[)\s*[\w.-]+\(|call:[\w.-]+\{|functions\.[\w-]+:\d|" + "|".join(map(re.escape, _HEADS))
)
_UNFINISHED_REPLY = re.compile(
    rf"`{{1,2}}|(?:```\w*+\s*+)?\[?\s*+(?:{_UNFINISHED_OBJECT})?|(?:```tool_code\s*+\[?|\[)\s*+[\w.-]*+|call:[\w.-]*+"
    r"|functions\.[\w-]*+:?"
)
_WORDS_OF_REPLY = ("call:", "functions.", *_HEADS)
_CLEARLY_A_CALL = re.compile(rf"""{_NAMED}\s*,\s*["'](?:argu|param)|^(?:\[|call:)(?P<head>[\w.-]+)[({{]""")

# The same for a line that begins a call whose opening tag is missing.
# Qwen2.5-Coder borrows `<tools>` from its prompt, but that is also ordinary XML, so it is no protocol tag.
_LINE = re.compile(rf"(?:<tools>\s*)?\{{\s*{_NAMED}|(?P<head>[\w.-]++)(?:\n?<arg_key>|\[ARGS\]|\{{)")
_UNFINISHED_LINE = re.compile(
    rf"<tools>\s*+|(?:<tools>\s*+)?{_UNFINISHED_OBJECT}|<[a-z]{{0,5}}|(?P<head>[\w.-]++)\n?(?:<[a-z_]*+|\[[A-Z]*+)?"
)
_END_OF_TOOLS = re.compile(r"\s*(?:</tools>|\Z)")


def may_begin_call(window: str, toolbox: Toolbox, *, opens_reply: bool) -> bool:
    if not (found := _LINE.match(window) or (_REPLY.match(window) if opens_reply else None)):
        return False
    if head := found.groupdict().get("head"):
        return toolbox.has_name_starting(head) and toolbox.knows(head)
    return found["tool"] is None or toolbox.knows(found["tool"])


def is_undecided(window: str, toolbox: Toolbox, *, opens_reply: bool) -> bool:
    """Whether more text could make `may_begin_call` true."""
    if opens_reply and (_UNFINISHED_REPLY.fullmatch(window) or any(w.startswith(window) for w in _WORDS_OF_REPLY)):
        return True
    line = _UNFINISHED_LINE.fullmatch(window)
    return line is not None and (not line["head"] or toolbox.has_name_starting(line["head"]))


def read_untagged(text: str, position: int, toolbox: Toolbox, *, opens_reply: bool) -> tuple[list[Draft], int]:
    """The calls here and where they end; none if it is prose. Raises a `Fault` for what is clearly a broken call."""
    with suppress(Fault):
        start = position + len("<tools>") if text.startswith("<tools>", position) else position
        drafts, end = read_calls(text, start, toolbox.argument_names, opened=True)
        if start > position and (closer := _END_OF_TOOLS.match(text, end)):
            return drafts, closer.end()
        if text.endswith("</tool_call>", position, end) or text.startswith(f"{drafts[0].name}[ARGS]", position):
            return drafts, end
    if not opens_reply:
        return [], position
    try:
        drafts = read_bare_calls(text[position:], toolbox.argument_names)
    except Fault as fault:
        call = _CLEARLY_A_CALL.search(text[position : position + LONGEST_TAG])
        if call and toolbox.knows(call["tool"] or call["head"] or "") and (call["tool"] or fault.kind == "cut_call"):
            raise
        return [], position
    return (drafts, len(text)) if any(toolbox.knows(draft.name) for draft in drafts) else ([], position)
