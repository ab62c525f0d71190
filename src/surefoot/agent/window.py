"""How full the model's window is, and when and how far to compact. The ways to do so are in `compaction`."""

from contextlib import aclosing, suppress

from msgspec.structs import replace

from surefoot.agent.compaction import History, candidates, tokens_in
from surefoot.agent.events import Compacted
from surefoot.agent.transcript import Replaced, Transcript
from surefoot.agent.wording import say
from surefoot.backend.base import Backend
from surefoot.context.estimate import estimate, preamble_tokens
from surefoot.errors import BackendError, Dropped, Overflow
from surefoot.messages import Conversation, Finished, Message, Note, ToolChoice, reply_of
from surefoot.settings.guard import GuardSettings
from surefoot.turn import run_turn

# Shares of the window.
COMPACT_AT = 0.7
_COMPACT_TO = 0.55
_REPLY_SHARE = 0.25
_FULL = 0.9

_SUMMARY_TOKENS = 1000


class Window:
    """Sizes are in tokens."""

    def __init__(self, backend: Backend, guard: GuardSettings, blank: Conversation, transcript: Transcript) -> None:
        self.size = 0
        self.used = 0  # by the next prompt: the last one, cached tokens included, and all that was added since
        self._backend = backend
        self._guard = replace(guard, retries=0)  # a summary has a fallback, which costs less than a retry
        self._blank = blank
        self._transcript = transcript
        self._uncounted = 0  # by how much the server's figure for the last prompt was above the count

    async def measure(self) -> None:
        self.size = (await self._backend.capabilities()).window
        self.used = await self._count(self._transcript.messages) + self._uncounted

    def calibrate(self, reported: int) -> None:
        """`reported` is the server's figure for the prompt that was last measured."""
        counted = self.used - self._uncounted
        self._uncounted = max(0, reported - counted)

    def next_request(self) -> Conversation:
        return self._request(self._transcript.messages, int(self.size * _REPLY_SHARE))

    async def make_room(self, goal: float | None) -> Compacted | None:
        """Before each request: compact if the window is filling up, or if a failure has set a `goal`."""
        await self.measure()
        if not goal and self.used < COMPACT_AT * self.size:
            return None
        return await self._compact(goal or _COMPACT_TO * self.size)

    async def compact(self) -> Compacted | None:
        """On the user's word: go for a summary even if there is room."""
        await self.measure()
        return await self._compact(_COMPACT_TO * self.size, may_trim=False)

    def goal_after(self, problem: BackendError, partial_reply: Message) -> float | None:
        """The size to compact to, if the failure was one of size."""
        if isinstance(problem, Overflow):
            fits = min(self.used, problem.limit, self.used * problem.limit / max(problem.tokens, 1))
        elif isinstance(problem, Dropped) and self.size and self._is_full(self.used + tokens_in([partial_reply])):
            fits = self.used
        else:
            return None
        fixed = preamble_tokens(self._blank)
        return max(_COMPACT_TO * fits, fixed + (self.used - fixed) / 4)  # a quarter of the messages may always stay

    async def _compact(self, goal: float, may_trim: bool = True) -> Compacted | None:
        """Take the first candidate that meets the goal, or else the shortest. `None` if none is a gain."""
        history = best = self._transcript.messages
        compacted, least = None, self.used
        uncounted_share = self._uncounted / tokens_in(history)
        options = candidates(history, self._transcript.instructions, self._room_for_messages(goal), self._summarise)
        async with aclosing(options):
            async for method, shorter in options:
                if method == "trim" and not may_trim:
                    continue
                tokens = await self._count(shorter) + int(uncounted_share * tokens_in(shorter))
                if shorter != history and tokens < least:
                    compacted, least, best = Compacted(method, self.used, tokens), tokens, list(shorter)
                if tokens <= goal:
                    break
        self._uncounted = 0  # it described a prompt that is gone; keeping it would latch compaction on
        if compacted:
            self._transcript.add(Replaced(tuple(best)))
            await self.measure()
        return compacted

    def _room_for_messages(self, goal: float) -> int:
        """In estimated tokens, which are all that `compaction` can count."""
        estimated_per_real = estimate(self._request(self._transcript.messages)) / max(self.used, 1)
        return max(int(goal * estimated_per_real) - preamble_tokens(self._blank), int(goal) // 4)

    async def _summarise(self, trimmed: History) -> str:
        """Empty on any failure. The whole history is in the engine's cache, so it is preferred where it fits."""
        tokens = min(self.size // 16, _SUMMARY_TOKENS)
        question = Message("user", (Note(say("summarise", words=tokens // 3)),))
        with suppress(BackendError):
            for history in ([*self._transcript.messages, question], [*trimmed, question]):
                if not self._is_full(await self._count(history) + self._uncounted + tokens):
                    return await self._prose_for(self._request(history, tokens))
        return ""

    async def _prose_for(self, request: Conversation) -> str:
        plain = replace(request, tool_choice=ToolChoice("none"), sampling=replace(request.sampling, thinking=0))
        events = [event async for event in run_turn(self._backend, plain, self._guard)]
        exhausted = any(isinstance(event, Finished) and event.guard.exhausted for event in events)
        return "" if exhausted else reply_of(events).text.strip()

    def _is_full(self, tokens: int) -> bool:
        return tokens >= _FULL * self.size

    async def _count(self, history: History) -> int:
        return await self._backend.count(self._request(history))

    def _request(self, history: History, most_tokens: int | None = None) -> Conversation:
        sampling = self._blank.sampling
        allowed = min(filter(None, (sampling.max_tokens, most_tokens)), default=None)
        messages = tuple(message for message in history if message.blocks)  # templates reject an empty reply
        return replace(self._blank, messages=messages, sampling=replace(sampling, max_tokens=allowed))
