"""The protocol tags of every model family, by the part that each plays.

A family that wraps a known kind of call in tags of its own needs only those tags here. Every repetition is bounded,
so that no tag is longer than `LONGEST_TAG`.
"""

import re
from collections.abc import Iterator

LONGEST_TAG = 400

BAR = r"[|｜]{1,2}"
NAMESPACE = rf"(?:minimax:|seed:|mm:|{BAR}DSML{BAR})?"
_WRAPPER = rf"{NAMESPACE}(?:tool_calls?|function_calls?|TOOLCALL)"
_ATTRIBUTES = r"(?:=| name=)[^<>\n]{1,160}>"
K3_OPEN, K3_CLOSE, K3_END = r"<\|open\|>", r"<\|close\|>", r"<\|sep\|>"  # Kimi K3's `<`, `</` and `>`
_HARMONY_HEADER = r"(?:<\|start\|>assistant|<\|channel\|>)(?:[^<>\n]{0,24}<\|channel\|>)?[^<>\n]{0,24}?"

REASONING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
}

_ROLES = {
    "think": [*map(re.escape, REASONING)],
    "unthink": [re.escape(closer) for closer in REASONING.values() if closer != "<|end|>"],
    # Begins a call and names its tool.
    "head": [
        rf"<{NAMESPACE}(?:function|invoke){_ATTRIBUTES}",
        rf"{_HARMONY_HEADER}to=",
        r"<function=[\w.-]{1,160}[ =(]?\{",
        rf"{K3_OPEN}call [^<>\n]{{1,200}}{K3_END}",
    ],
    # Says that a call follows.
    "opener": [
        rf"<{_WRAPPER}>",
        rf"<{BAR}tool[▁_ ]calls?(?:_section)?[▁_ ](?:begin|start){BAR}>",
        r"<\|(?:tool_call\|?|python_tag\||python_start\|)>",
        r"<start_function_call>|<\|START_ACTION\|>",
        rf"{K3_OPEN}tools{K3_END}",
        r"\[TOOL_(?:CALLS|REQUEST)\]",
    ],
    "closer": [
        rf"</{_WRAPPER}>",
        rf"</{NAMESPACE}(?:function|invoke)>",
        rf"<{BAR}tool[▁_ ]calls?(?:_section)?[▁_ ]end{BAR}>",
        r"<tool_call\|>|<\|(?:/tool_call|call|python_end)\|>",
        r"<end_function_call>|\[END_TOOL_REQUEST\]|<\|END_ACTION\|>",
        rf"{K3_CLOSE}(?:call|tools){K3_END}",
    ],
    # Belongs inside a call.
    "inner": [
        rf"<{NAMESPACE}parameter{_ATTRIBUTES}|</{NAMESPACE}parameter>",
        r"</?arg_(?:key|value)>",
        rf"<{BAR}tool[▁_ ](?:sep|call_argument_begin){BAR}>",
        r'<\|"\|>|\[ARGS\]',
        rf"(?:{K3_OPEN}|{K3_CLOSE})argument[^<>\n]{{0,200}}{K3_END}",
    ],
    # The model goes on to make up the tool's answer.
    "result": [
        r"<\|?tool_response>|<\|(?:observation|START_TOOL_RESULT)\|>",
        rf"<{BAR}tool▁outputs?▁begin{BAR}>|\[TOOL_RESULTS\]",
    ],
    # Frames a message and means nothing.
    "frame": [
        r"<\|(?:im_)?start\|>assistant",
        r"<\|channel\|>(?:final|commentary) ?(?:<\|constrain\|>\w{1,16})?<\|message\|>",
        rf"(?:{K3_OPEN}|{K3_CLOSE})(?:response|message)[^<>\n]{{0,40}}{K3_END}",
        rf"(?!{K3_OPEN}|{K3_CLOSE})<[|｜][\w▁]{{1,40}}[|｜]>|<end_of_turn>|<turn\|>",
    ],
    # The text ends in the middle of a tag.
    "stump": [
        r"(?:</?(?:tool_c|function=|parameter=|invoke |minimax:)|<[|｜]\w|\[TOOL_)[^<>\]\n]{0,160}\Z",
        rf"(?:{K3_OPEN}|{K3_CLOSE})[^>\n]{{0,200}}\Z",
    ],
}

TAG = re.compile("(?=[<[])(?:" + "|".join(f"(?P<{role}>{'|'.join(tags)})" for role, tags in _ROLES.items()) + ")")
"""`lastgroup` of a match is the tag's role."""

UNFINISHED_TAG = re.compile(
    r"<[A-Za-z_/|｜▁:\"]*"
    rf"|</?{NAMESPACE}(?:function|invoke|parameter|{BAR}tool)[^<>\n]*"
    r"|<\|(?:start|channel)\|>(?!.*<\|message\|>).*|<\|(?:channel|im_start\|)>[a-z]{0,9}"
    rf"|(?:{K3_OPEN}|{K3_CLOSE})[^>\n]*"
    r"|\[/?[A-Z_]*"
)
"""Matches, in full, text that more text could turn into a tag."""

_SPACE = re.compile(r"\s*")


def skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def certain_tags(text: str) -> Iterator[re.Match[str]]:
    """The tags that cannot be part of a command or a path, as `[ARGS]` or `<tool_calls.txt` can."""
    for tag in TAG.finditer(text):
        if tag[0].endswith(">") or (tag[0].endswith("]") and text.endswith("\n", 0, tag.start())):
            yield tag


def trailing_tags(text: str) -> int:
    """Where the run of tags that ends the text begins; its length if there is none."""
    start = end = 0
    for tag in certain_tags(text):
        if not end or text[end : tag.start()].strip():
            start = tag.start()
        end = tag.end()
    return start if end and not text[end:].strip() else len(text)


def only_tags(text: str) -> bool:
    line = f"\n{text}"
    return not line[: trailing_tags(line)].strip()
