"""Turning a conversation into a request that one server takes and that fits its window."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import accumulate

from msgspec.structs import replace

from surefoot.backend.http import Http
from surefoot.backend.reply import read_reply, without_echo
from surefoot.backend.tokenizer import Tokenizer
from surefoot.context.budget import Budget
from surefoot.context.estimate import (
    IMAGE_TOKENS,
    Calibration,
    Estimator,
    block_tokens,
    estimate,
    estimate_text,
    images_in,
    text_of,
)
from surefoot.context.trim import Sizes, Trimmed, trim, untrimmable_blocks
from surefoot.errors import Overflow
from surefoot.messages import Conversation, Json, Message, RawEvent, Sampling, Tool, ToolCall, ToolResult, user
from surefoot.settings import Settings
from surefoot.wire import text_format
from surefoot.wire.outbound import anthropic, chat
from surefoot.wire.outbound.dialect import Dialect, Server
from surefoot.wire.outbound.fold import without_images

_FAR = 1.5  # a prompt goes uncounted if it would need no trimming at this many times its estimate
_HOPELESS = 4  # an estimate of this many windows cannot be wrong enough to be worth counting or trimming harder
_MOST_COUNTED_TEXTS = 2048  # each costs a request; the first ones, so that no size changes as the history grows
_ESTIMATE_ERROR = 1.1
_LEAST_REPLY_SHARE = 1 / 32
_SQUEEZES = [0.7**step for step in range(7)]  # fixed steps, so that a harder trim is as stable as the first
_SAMPLE = Conversation(
    (
        user("Go"),
        Message("assistant", (ToolCall("1", "read", {"path": "a"}),)),
        Message("user", (ToolResult("1", "b"),)),
    ),
    tools=(Tool("read", "Read", {"type": "object", "properties": {"path": {"type": "string"}}}),),
)


class Prompter:
    def __init__(self, http: Http, server: Server, settings: Settings) -> None:
        self.server = server
        self.tokenizer = Tokenizer(http, server.capabilities, settings.backend.upstream_api)
        self.calibration = Calibration()
        self._estimator = Estimator()
        self._call_markup: int | None = None
        self._http = http
        self._dialect: Dialect = anthropic if settings.backend.upstream_api == "anthropic" else chat
        self._settings = settings.context

    def amend(self, **capabilities: object) -> None:
        """Take on what the server's behaviour has shown."""
        self.server = replace(self.server, capabilities=replace(self.server.capabilities, **capabilities))

    @property
    def window(self) -> int:
        return self.server.capabilities.window

    def uses_text_format(self, conversation: Conversation) -> bool:
        return not self.server.capabilities.tools and (
            bool(conversation.tools) or any(isinstance(block, ToolCall | ToolResult) for block in conversation.blocks)
        )

    def request(self, conversation: Conversation, dialect: Dialect | None = None) -> Json:
        body = (dialect or self._dialect).request(self._as_sent(conversation), self.server)
        grammar = text_format.grammar(conversation) if self.uses_text_format(conversation) else conversation.grammar
        if grammar and self.server.capabilities.grammar and conversation.reply_schema is None:
            body["grammar"] = grammar
        return body

    def reply(self, conversation: Conversation) -> AsyncGenerator[list[RawEvent], None]:
        dialect = anthropic if self._needs_messages_route(conversation) else self._dialect
        reply = read_reply(self._http, dialect, lambda: self.request(conversation, dialect))
        if conversation.prefill and self.server.capabilities.server == "llama.cpp":
            return without_echo(reply, conversation.prefill.text)
        return reply

    def _needs_messages_route(self, conversation: Conversation) -> bool:
        """An older llama.cpp names the stop sequence that matched only there, where it takes no grammar or seed."""
        plain = not conversation.tools and conversation.reply_schema is None and conversation.sampling.seed is None
        return self.server.messages_route and plain and bool(conversation.sampling.stop)

    def estimate(self, conversation: Conversation) -> int:
        """Before calibration."""
        return self._estimator.estimate(self._as_sent(conversation))

    async def count(self, conversation: Conversation) -> int:
        estimated = self.calibration.correct(self.estimate(conversation))
        if estimated > _HOPELESS * self.window:
            return estimated
        return await self._exact(conversation) or estimated

    async def fit(self, conversation: Conversation) -> tuple[Conversation, int]:
        estimated = self.calibration.correct(self.estimate(conversation))
        if estimated * _FAR <= Budget.of(self.window, self._settings).limit:
            return leave_for_reply(conversation, self.window - int(estimated * _ESTIMATE_ERROR)), 0
        if estimated > _HOPELESS * self.window and self._is_beyond_trimming(conversation):
            raise Overflow(estimated, self.window)
        async with aclosing(self.trims(conversation)) as trims:
            async for trimmed in trims:
                tokens = await self.count(trimmed.conversation)
                if tokens <= self.window * (1 - _LEAST_REPLY_SHARE) or tokens > _HOPELESS * self.window:
                    break
        if tokens >= self.window:
            raise Overflow(tokens, min(self.window, tokens - 1))
        return leave_for_reply(trimmed.conversation, self.window - tokens), trimmed.lost_tokens

    def _is_beyond_trimming(self, conversation: Conversation) -> bool:
        """Looks no further than it must, so that a flood of messages is refused without being sized and trimmed."""
        totals = accumulate(map(block_tokens, untrimmable_blocks(self._visible(conversation))))
        return any(self.calibration.correct(total) > _HOPELESS * self.window for total in totals)

    async def trims(self, conversation: Conversation) -> AsyncGenerator[Trimmed, None]:
        """The conversation trimmed to the window, and then ever harder."""
        conversation = self._visible(conversation)
        sizes = await self._sizes(conversation)
        last = None
        for squeeze in _SQUEEZES:
            trimmed = trim(conversation, Budget.of(int(self.window * squeeze), self._settings), sizes)
            if trimmed != last:
                yield (last := trimmed)

    async def _sizes(self, conversation: Conversation) -> Sizes:
        tokens = {text: estimate_text(text) for text in map(text_of, conversation.blocks)}
        countable = [text for text, size in tokens.items() if size <= _HOPELESS * self.window]
        tokens |= await self.tokenizer.sizes(countable[:_MOST_COUNTED_TEXTS])
        opening = replace(conversation, messages=_SAMPLE.messages[:1], sampling=Sampling())
        preamble = estimate(self._as_sent(opening))
        if preamble <= _HOPELESS * self.window:
            preamble = await self._exact(opening) or preamble
        if self._call_markup is None:
            self._call_markup = await self._measure_call_markup()
        return Sizes(preamble, tokens.__getitem__, self._call_markup)

    async def _measure_call_markup(self) -> int:
        """Some templates spend forty tokens on a step. Unnoticed, that would add up and force cuts at odd places."""
        opening = replace(_SAMPLE, messages=_SAMPLE.messages[:1])
        before, after = await self._exact(opening), await self._exact(_SAMPLE)
        return max(0, after - before - (estimate(_SAMPLE) - estimate(opening))) if before and after else 0

    async def _exact(self, conversation: Conversation) -> int | None:
        conversation = self._visible(conversation)
        tokens = await self.tokenizer.count(self.request(without_images(conversation)))
        return tokens and tokens + IMAGE_TOKENS * _images(conversation)

    def _as_sent(self, conversation: Conversation) -> Conversation:
        conversation = self._visible(conversation)
        return text_format.lower(conversation) if self.uses_text_format(conversation) else conversation

    def _visible(self, conversation: Conversation) -> Conversation:
        blind = not self.server.capabilities.vision and _images(conversation)
        return without_images(conversation) if blind else conversation


def leave_for_reply(conversation: Conversation, room: int) -> Conversation:
    """Some servers refuse a prompt that fits if `max_tokens` on top of it does not."""
    sampling = conversation.sampling
    if sampling.max_tokens is None or sampling.max_tokens < room:
        return conversation
    return replace(conversation, sampling=replace(sampling, max_tokens=max(room - 1, 1)))


def _images(conversation: Conversation) -> int:
    return sum(map(images_in, conversation.blocks))
