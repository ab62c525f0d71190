import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.errors import InvalidRequest
from surefoot.wire.inbound.anthropic import Anthropic
from surefoot.wire.inbound.body import MAX_DEPTH, MAX_MESSAGES, decode
from surefoot.wire.inbound.chat import Chat
from surefoot.wire.inbound.responses import Responses


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (rb'"cut \ud83d"', "cut \ufffd"),
        (rb'"\uDE00 cut"', "\ufffd cut"),
        (rb'"\ud83d\ud83d\ude00"', "\ufffd😀"),
        (rb'"\\ud83d \ud83d"', "\\ud83d \ufffd"),
    ],
)
def test_half_an_emoji_is_replaced_and_nothing_else(written, read):
    assert decode(written) == read


def test_a_byte_order_mark_is_ignored():
    assert decode(b'\xef\xbb\xbf{"a": 1}\r\n') == {"a": 1}


@pytest.mark.parametrize("body", [b"", b"{", b'"\xff"', b"[NaN]", b'{"a": 1} more'])
def test_broken_json_is_refused(body):
    with pytest.raises(InvalidRequest, match="not valid JSON"):
        decode(body)


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 1_000_000])
def test_nesting_is_taken_up_to_the_limit_and_refused_past_it(depth):
    assert decode(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH)
    with pytest.raises(InvalidRequest, match="nests deeper than 100"):
        decode(b"[" * depth + b"]" * depth)


@pytest.mark.parametrize("dialect", [Anthropic(), Chat(), Responses()])
def test_more_messages_than_the_limit_are_refused_before_any_is_read(dialect):
    flood = [None] * (MAX_MESSAGES + 1)
    with pytest.raises(InvalidRequest, match=r"^(messages|input): .* <= 100000"):
        dialect.read(json.dumps({"messages": flood, "input": flood}).encode(), {})


FIELDS = [
    "type",
    "role",
    "content",
    "text",
    "source",
    "data",
    "url",
    "image_url",
    "file",
    "id",
    "name",
    "input",
    "output",
    "call_id",
    "tools",
    "function",
]
WORDS = [
    "user",
    "assistant",
    "tool",
    "system",
    "text",
    "image",
    "document",
    "tool_use",
    "tool_result",
    "function",
    "namespace",
    "reasoning",
    "data:",
]
values = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
    max_leaves=8,
)
parts = st.builds(
    lambda kind, rest: {**rest, "type": kind},
    st.sampled_from(WORDS),
    st.dictionaries(st.sampled_from(FIELDS), values, max_size=3),
)


@given(parts, st.sampled_from(["content", "tools", "tool_choice"]))
def test_any_request_is_either_read_or_refused_as_invalid(part, place):
    messages = [{"role": "user", "content": [part] if place == "content" else "Hi"}]
    extra = {"tools": [part]} if place == "tools" else {place: part}
    body = json.dumps({"messages": messages, "input": messages, **extra}).encode()
    for dialect in (Anthropic(), Chat(), Responses()):
        try:
            assert dialect.read(body, {}).conversation.messages
        except InvalidRequest as problem:
            assert str(problem)
