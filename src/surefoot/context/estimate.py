"""Token counts without a tokenizer."""

import string
from collections.abc import Callable
from itertools import takewhile
from operator import eq

from surefoot.messages import Block, Conversation, Image, Thinking, ToolCall, ToolResult, json_text

TextSize = Callable[[str], int]

IMAGE_TOKENS = 1024  # vision encoders take from about 256 to several thousand
_FRAME_TOKENS = 8  # what a template puts around a block
_DENSE = (string.digits + string.punctuation).encode()


def estimate_text(text: str) -> int:
    """Four bytes of prose are a token; digits and punctuation cost three times as much."""
    data = text.encode()
    dense = len(data) - len(data.translate(None, _DENSE))
    return (len(data) + 2 * dense + 3) // 4


def text_of(block: Block) -> str:
    """The part of a block that is tokenized."""
    if isinstance(block, ToolCall):
        return block.name + json_text(block.arguments)
    return "" if isinstance(block, Image) else block.text


def images_in(block: Block) -> int:
    return len(block.images) if isinstance(block, ToolResult) else int(isinstance(block, Image))


def block_tokens(block: Block, size: TextSize = estimate_text) -> int:
    return _FRAME_TOKENS + size(text_of(block)) + IMAGE_TOKENS * images_in(block)


def preamble_tokens(conversation: Conversation) -> int:
    """The system text and the tools."""
    return estimate_text(conversation.system) + estimate_text(json_text(conversation.tools))


def estimate(conversation: Conversation) -> int:
    """A fixed function of the conversation, so every replica gets the same figure."""
    return preamble_tokens(conversation) + sum(map(block_tokens, conversation.blocks))


class Estimator:
    """`estimate`, remembering the last conversation: the next is most often the same, or one step longer."""

    def __init__(self) -> None:
        self._last = Conversation(())
        self._preamble = preamble_tokens(self._last)
        self._messages: list[int] = []

    def estimate(self, conversation: Conversation) -> int:
        last, self._last = self._last, conversation
        if (conversation.system, conversation.tools) != (last.system, last.tools):
            self._preamble = preamble_tokens(conversation)
        shared = sum(takewhile(bool, map(eq, conversation.messages, last.messages)))
        self._messages[shared:] = [sum(map(block_tokens, message.blocks)) for message in conversation.messages[shared:]]
        return self._preamble + sum(self._messages)


def least_tokens(conversation: Conversation) -> int:
    """A floor for any tokenizer and template: the words, without the reasoning, which a template may leave out."""
    texts = (text_of(block) for block in conversation.blocks if not isinstance(block, Thinking))
    return sum(len(text.split()) for text in (conversation.system, *texts))


class Calibration:
    """Corrects `estimate` by what a backend reported. Large and recent prompts weigh most."""

    _PRIOR_TOKENS = 1000.0  # so that a tiny prompt, which is mostly template, moves the scale little
    _DECAY = 0.75

    def __init__(self) -> None:
        self._estimated = self._actual = 0.0

    def learn(self, estimated: int, actual: int) -> None:
        self._estimated = self._estimated * self._DECAY + estimated
        self._actual = self._actual * self._DECAY + actual

    def correct(self, estimated: int) -> int:
        prior = max(0.0, self._PRIOR_TOKENS - self._estimated)
        return round(estimated * (self._actual + prior) / (self._estimated + prior))
