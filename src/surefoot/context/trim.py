"""Trimming a conversation to a budget, as a pure function that keeps the engine's cache.

The history is replayed from its start. Wherever it was over the limit, it is cut as it was cut then, so a longer
conversation repeats the cuts of a shorter one and its prompt extends the other's until the next cut. A cut is:

1. Old results, reasoning and large arguments become markers, oldest first, down to the target.
2. Old steps go altogether, once their remains take half of the target, or more room than is left.
3. If it is still over the limit, recent material goes too, and what is too large alone keeps a head and a tail.

What the user wrote, notes, and the model's answers in words are never touched.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from surefoot.context.budget import Budget
from surefoot.context.clip import head_and_tail, marker
from surefoot.context.estimate import TextSize, block_tokens, estimate_text, preamble_tokens
from surefoot.messages import Block, Conversation, Message, Note, Thinking, ToolCall, ToolResult

_RECENT_RESULTS = 3
_SMALL_TOKENS = 64  # a marker would save next to nothing
_ARGUMENT_CHARS = 400  # paths and commands stay whole
_OVERSIZED_SHARE = 0.6  # of the room; the rest lets the next steps follow without another cut


class Sizes(NamedTuple):
    """In tokens. They must not depend on how far the conversation has got."""

    preamble: int
    text: TextSize = estimate_text
    call_markup: int = 0  # what the template spends on a call and its result, beyond what any two blocks cost


class Trimmed(NamedTuple):
    conversation: Conversation
    lost_tokens: int


@dataclass(slots=True)
class _Piece:
    """A block, and what is left of it."""

    position: int  # of its message
    original: Block
    original_tokens: int
    block: Block | None
    tokens: int


def trim(conversation: Conversation, budget: Budget, sizes: Sizes | None = None) -> Trimmed:
    """Without `sizes`, it goes by the fixed estimate."""
    replay = _Replay(budget, sizes or Sizes(preamble_tokens(conversation)))
    pieces = [replay.add(position, message) for position, message in enumerate(conversation.messages)]
    if not replay.removed:
        return Trimmed(conversation, 0)
    messages = []
    dropped_steps = 0
    for message, its_pieces in zip(conversation.messages, pieces, strict=True):
        blocks = tuple(piece.block for piece in its_pieces if piece.block)
        if not blocks:
            dropped_steps += bool(message.calls)
            continue
        if dropped_steps:
            messages.append(Message("user", (Note(marker(f"{dropped_steps} steps of tool use")),)))
            dropped_steps = 0
        messages.append(Message(message.role, blocks))
    return Trimmed(replace(conversation, messages=tuple(messages)), replay.removed)


def untrimmable_blocks(conversation: Conversation) -> Iterator[Block]:
    for message in conversation.messages:
        if not message.calls:
            yield from (block for block in message.blocks if not isinstance(block, ToolResult | Thinking))


class _Replay:
    def __init__(self, budget: Budget, sizes: Sizes) -> None:
        self.removed = 0
        self._budget = budget
        self._sizes = sizes
        self._total = self._untouchable = sizes.preamble
        self._whole: deque[_Piece] = deque()  # may still become markers
        self._steps: deque[_Piece] = deque()  # calls, the words around them, and results
        self._step_start = 0
        self._recent_steps: deque[int] = deque(maxlen=_RECENT_RESULTS)  # where the step of each recent result starts
        self._role = "user"

    def add(self, position: int, message: Message) -> list[_Piece]:
        if message.role == "assistant" and self._role == "user":
            self._step_start = position
        self._role = message.role
        has_calls = bool(message.calls)
        pieces = []
        for block in message.blocks:
            tokens = block_tokens(block, self._sizes.text)
            pieces.append(piece := _Piece(position, block, tokens, block, tokens))
            self._total += tokens + self._markup(piece)
            if isinstance(block, ToolResult):
                self._recent_steps.append(self._step_start)
            if has_calls or isinstance(block, ToolResult):
                self._steps.append(piece)
            elif not isinstance(block, Thinking):
                self._untouchable += tokens
            if tokens > _SMALL_TOKENS and isinstance(block, ToolResult | ToolCall | Thinking):
                self._whole.append(piece)
        if message.role == "user" and self._total > self._limit:
            self._cut()
        return pieces

    @property
    def _limit(self) -> int:
        """When what cannot be trimmed nearly fills the window, the steps and the reply share what is left."""
        return max(self._budget.limit, (self._budget.window + self._untouchable) // 2)

    def _cut(self) -> None:
        recent = self._recent_steps[0] if self._recent_steps else self._step_start
        self._clear(before=recent, down_to=self._budget.target)
        remains = sum(piece.tokens + self._markup(piece) for piece in self._steps if piece.position < recent)
        if self._total > self._budget.target and remains > min(self._limit - self._total, self._budget.target // 2):
            while self._steps and self._steps[0].position < recent:
                self._put(self._steps.popleft(), None, 0)
        if self._total <= self._limit:
            return
        earlier = sum(piece.tokens - _SMALL_TOKENS for piece in self._whole if piece.position < self._step_start)
        if self._total - earlier <= self._limit:
            self._clear(before=self._step_start, down_to=self._limit)
        if self._total > self._limit:
            self._clip_oversized()

    def _clear(self, before: int, down_to: int) -> None:
        while self._total > down_to and self._whole and self._whole[0].position < before:
            piece = self._whole.popleft()
            if (block := _shrink(piece.original, 0)) != piece.original:
                self._put(piece, block, block_tokens(block))

    def _clip_oversized(self) -> None:
        """Share the room out evenly; what a small piece does not need goes to the larger ones."""
        pieces = sorted(self._whole, key=lambda piece: piece.tokens)
        room = int((self._limit - self._total + sum(piece.tokens for piece in pieces)) * _OVERSIZED_SHARE)
        for done, piece in enumerate(pieces):
            allowance = max(room // (len(pieces) - done), _SMALL_TOKENS)
            if piece.tokens > allowance:
                block = _shrink(piece.original, allowance / piece.original_tokens)
                kept = piece.original_tokens * block_tokens(block) // block_tokens(piece.original)
                self._put(piece, block, kept)
            room -= piece.tokens

    def _put(self, piece: _Piece, block: Block | None, tokens: int) -> None:
        freed = piece.tokens - tokens + (0 if block else self._markup(piece))
        self._total -= freed
        self.removed += freed
        piece.block, piece.tokens = block, tokens

    def _markup(self, piece: _Piece) -> int:
        return self._sizes.call_markup if isinstance(piece.original, ToolCall) else 0


def _shrink(block: Block, share: float) -> Block:
    if isinstance(block, ToolCall):
        return replace(block, arguments=_shrink_value(block.arguments, share))
    assert isinstance(block, ToolResult | Thinking)
    text = head_and_tail(block.text, int(len(block.text) * share))
    if isinstance(block, ToolResult) and block.images:
        return replace(block, text=f"{text}\n{marker(f'{len(block.images)} image(s)')}".lstrip(), images=())
    return replace(block, text=text)


def _shrink_value(value: Any, share: float) -> Any:
    if isinstance(value, dict):
        return {key: _shrink_value(item, share) for key, item in value.items()}
    if isinstance(value, list):
        return [_shrink_value(item, share) for item in value]
    if isinstance(value, str):
        return head_and_tail(value, max(int(len(value) * share), _ARGUMENT_CHARS))
    return value
