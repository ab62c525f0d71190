"""Each recent conversation's use of the window and of the cache. Of a prompt it keeps only sizes and checksums."""

import time
import zlib
from collections import OrderedDict
from typing import Literal

import msgspec

from surefoot.gateway.outcome import Outcome
from surefoot.messages import Conversation, Finished, Value

MOST_CONVERSATIONS = 1000
_LONGEST_SESSION = 128
# A server may evaluate the end of the last prompt again, and caches in blocks: neither is a miss.
_REUSE_SLACK_TOKENS = 32
_REUSE_SHARE = 0.9

MissCause = Literal[
    "first_turn", "backend_changed", "tools_changed", "system_changed", "history_changed", "trimmed", "evicted"
]


class Miss(Value):
    cause: MissCause
    turn: int


class ContextUse(Value):
    id: str
    session: str
    backend: str
    turns: int
    tokens: int
    window: int
    window_use: float
    trimmed_tokens: int
    cache_hit_rate: float | None  # over all its turns; `None` if the backend does not say
    last_miss: Miss
    last_seen: float


class Conversations:
    def __init__(self) -> None:
        self._tracks: OrderedDict[str, _Track] = OrderedDict()

    def recent(self) -> list[ContextUse]:
        return [track.use(name) for name, track in reversed(self._tracks.items())]

    def record(self, conversation: Conversation, outcome: Outcome) -> None:
        if not (outcome.finished and outcome.window):
            return
        turn = _Turn(conversation, outcome.backend, outcome.window, outcome.finished)
        # A client's side requests, such as for a title, share its session but not its prompt. They carry no tools.
        is_side_request = conversation.session and not conversation.tools
        name = f"{outcome.conversation}-no-tools" if is_side_request else outcome.conversation
        if track := self._tracks.get(name):
            track.add(turn, conversation)
            self._tracks.move_to_end(name)
        else:
            self._tracks[name] = _Track(turn, conversation.session[:_LONGEST_SESSION])
            if len(self._tracks) > MOST_CONVERSATIONS:
                self._tracks.popitem(last=False)


class _Turn:
    """What is kept of a conversation's latest turn."""

    def __init__(self, conversation: Conversation, backend: str, window: int, finished: Finished) -> None:
        self.time = time.time()
        self.backend = backend
        self.window = window
        self.usage = finished.usage
        self.trimmed_tokens = finished.trimmed_tokens
        self.tools = _checksum(conversation.tools)
        self.system = _checksum(conversation.system)
        self.messages = _checksum(conversation.messages)
        self.message_count = len(conversation.messages)


class _Track:
    """One conversation, over all its turns."""

    def __init__(self, first: _Turn, session: str) -> None:
        self._session = session
        self._turns = 0
        self._reported_tokens = 0  # of the prompts for which the backend reported its cache
        self._cached_tokens = 0
        self._last_miss = Miss("first_turn", 1)
        self._count(first)

    def add(self, turn: _Turn, conversation: Conversation) -> None:
        if cause := _cause_of_miss(self._latest, turn, conversation):
            self._last_miss = Miss(cause, self._turns + 1)
        self._count(turn)

    def use(self, name: str) -> ContextUse:
        latest = self._latest
        tokens = latest.usage.input_tokens + latest.usage.output_tokens
        return ContextUse(
            id=name,
            session=self._session,
            backend=latest.backend,
            turns=self._turns,
            tokens=tokens,
            window=latest.window,
            window_use=round(tokens / latest.window, 4),
            trimmed_tokens=latest.trimmed_tokens,
            cache_hit_rate=round(self._cached_tokens / self._reported_tokens, 4) if self._reported_tokens else None,
            last_miss=self._last_miss,
            last_seen=round(latest.time, 3),
        )

    def _count(self, turn: _Turn) -> None:
        self._latest = turn
        self._turns += 1
        if turn.usage.cached_tokens is not None:
            self._reported_tokens += turn.usage.input_tokens
            self._cached_tokens += turn.usage.cached_tokens


def _cause_of_miss(before: _Turn, now: _Turn, conversation: Conversation) -> MissCause | None:
    """`None` if the last prompt was reused, or for all we know could have been."""
    cached = now.usage.cached_tokens
    if cached is not None and cached >= before.usage.input_tokens * _REUSE_SHARE - _REUSE_SLACK_TOKENS:
        return None
    if now.backend != before.backend:
        return "backend_changed"
    if now.tools != before.tools:
        return "tools_changed"
    if now.system != before.system:
        return "system_changed"
    if _checksum(conversation.messages[: before.message_count]) != before.messages:
        return "history_changed"
    if now.trimmed_tokens and now.usage.input_tokens < before.usage.input_tokens:
        return "trimmed"
    if cached is None:
        return None
    return "trimmed" if now.trimmed_tokens > before.trimmed_tokens else "evicted"


def _checksum(part: object) -> int:
    return zlib.crc32(msgspec.json.encode(part))
