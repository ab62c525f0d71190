"""Every decision of a guarded turn: what to ask, what to show, whether to ask again, and how to end."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from surefoot.errors import BackendError, Garbled, Overflow, Rejected
from surefoot.guard.attempt import Attempt
from surefoot.guard.echo import EchoFilter
from surefoot.guard.faults import Fault
from surefoot.guard.history import latest_request, prose_of, tend_history
from surefoot.guard.policy import apply_policies
from surefoot.guard.repair import Toolbox
from surefoot.guard.scanner import Delta
from surefoot.guard.wording import explain, say
from surefoot.messages import (
    Capabilities,
    Conversation,
    Event,
    Finished,
    GuardReport,
    Message,
    Note,
    Progress,
    RawEvent,
    Started,
    Text,
    TextDelta,
    ThinkingDelta,
    Timings,
    ToolCall,
    Usage,
)
from surefoot.settings.guard import GuardSettings

# After these the model has shown that it wants a tool, or the client has. Any other reply may be that of a model that
# has finished, or that wants a tool which is not there.
_WANTS_CALL = {"cut_call", "malformed_call", "missing_argument", "invalid_argument", "missing_call"}
_CHARACTERS_PER_TOKEN = 4


class Ladder:
    """Until it is `done`: send its `prompt`, `feed` it the reply or `fail`, then `settle`. At last, `conclude`."""

    def __init__(
        self, conversation: Conversation, capabilities: Capabilities, settings: GuardSettings, *, last_resort: bool
    ) -> None:
        self._request = latest_request(conversation.messages)
        self._original = apply_policies(tend_history(conversation), self._request, capabilities.window, settings)
        self._opens_reasoning = capabilities.opens_reasoning and self._original.sampling.thinking != 0
        self._settings = settings
        self._has_last_word = last_resort
        self._attempts: list[Attempt] = []
        self._calls: list[ToolCall] | None = None  # set once a reply is accepted
        self._started = False
        self._garbled: Garbled | None = None  # the latest such error
        self.done = False
        self._begin(self._original)

    @property
    def retrying(self) -> bool:
        return len(self._attempts) > 1

    @property
    def hopeless(self) -> bool:
        """Whether to stop the generation."""
        return self._attempt.hopeless

    @property
    def prompt_tokens(self) -> int:
        """The size of the client's own prompt; 0 if the first reply ended before the backend gave it."""
        first = self._attempts[0].finished
        return first.usage.input_tokens if first else 0

    def feed(self, raw: RawEvent) -> Sequence[Event]:
        if isinstance(raw, Finished):
            self._attempt.finished = raw
            return ()
        if isinstance(raw, Started):
            is_first, self._started = not self._started, True
            return [raw] if is_first else ()
        return [raw] if isinstance(raw, Progress) else self._shown(self._attempt.feed(raw))

    def fail(self, error: BackendError) -> None:
        """Raises the error, unless asking again may help or the guard's own retry caused it."""
        we_forced_a_call = self.prompt.tool_choice.mode == "required" and self._original.tool_choice.mode != "required"
        match error:
            case Garbled():
                self._garbled, self._attempt.fault = error, Fault("garbled", error.advice)
            case Rejected() if we_forced_a_call:
                self._attempt.fault = self._faults[-1]
            case Overflow() if self.retrying:  # the hint does not fit
                self._attempts.pop()
                self.done = True
            case _:
                raise error

    def settle(self) -> Sequence[Event]:
        """Judge the attempt, and either be `done` or set the next `prompt`."""
        if self.done:
            return ()
        events = self._shown(self._attempt.flush())
        if self._echo and (rest := self._echo.flush()):
            events.append(TextDelta(rest))
        if not self._original.live:
            self._attempt.reread()
        try:
            self._calls = self._attempt.judge()
        except Fault as fault:
            self._attempt.fault = fault
            if len(self._attempts) <= self._settings.retries:
                self._begin(self._retry(fault))
                return events
        self.done = True
        return events

    def conclude(self, prompt_tokens: int, trimmed_tokens: int) -> list[Event]:
        exhausted = self._calls is None
        if exhausted and self._garbled and self._faults[-1].kind == "garbled":  # the server's failure is no answer
            raise self._garbled
        words = self._closing_words() if self._has_last_word or not exhausted else []
        ending = self._attempts[-1].finished or Finished("end_turn")
        stop_reason = "end_turn" if ending.stop_reason == "tool_use" else ending.stop_reason
        finished = Finished(
            "tool_use" if self._calls else stop_reason,
            self._usage(prompt_tokens),
            self._timings(),
            None if self._calls else ending.stop_sequence,
            self._report(),
            trimmed_tokens,
        )
        return [*words, *(self._calls or ()), finished]

    def _report(self) -> GuardReport:
        accepted = self._calls is not None
        repairs = tuple(dict.fromkeys(self._attempts[-1].repairs)) if accepted else ()
        return GuardReport(repairs, tuple(fault.kind for fault in self._faults), exhausted=not accepted)

    @property
    def _faults(self) -> list[Fault]:
        return [attempt.fault for attempt in self._attempts if attempt.fault]

    def _begin(self, prompt: Conversation) -> None:
        said = [text for attempt in self._attempts if (text := attempt.text)]
        self._echo = EchoFilter(said) if said and self._original.live else None
        self._attempt = Attempt(prompt, self._request, opens_reasoning=self._opens_reasoning)
        self._attempts.append(self._attempt)
        self.prompt = prompt

    def _shown(self, deltas: list[Delta]) -> list[Delta]:
        if not self._original.live:
            return []
        if self._echo:
            deltas = [TextDelta(self._echo.feed(d.text)) if isinstance(d, TextDelta) else d for d in deltas]
            return [delta for delta in deltas if delta.text]
        return deltas

    def _retry(self, fault: Fault) -> Conversation:
        """The same prompt with a hint at its end. The malformed output stays out, or the model would imitate it."""
        prompt = self.prompt
        attempt, attempts = len(self._attempts) + 1, self._settings.retries + 1
        hint = say("retry", problem=explain(fault.kind, fault.detail), attempt=attempt, attempts=attempts)
        added = [Message("user", (Note(hint),))]
        # In a tool loop the hint joins the last result: a new user turn makes templates drop earlier reasoning.
        if not any(last.results for last in self._original.messages[-1:]):
            said = "" if fault.kind == "loop" else self._attempt.text.rstrip()
            added.insert(0, Message("assistant", (Text(said or say("stand_in")),)))
        # `required` holds the reply to the schemas in the model's own format, and leaves the prompt as it was.
        choice = self._original.tool_choice
        if choice.mode != "none" and prompt.tools:
            forced = attempt < attempts and (choice.mode == "required" or fault.kind in _WANTS_CALL)
            choice = replace(choice, mode="required" if forced else "auto")
        sampling = replace(prompt.sampling, temperature=0)
        return replace(prompt, messages=(*prompt.messages, *added), tool_choice=choice, sampling=sampling)

    def _closing_words(self) -> list[Delta]:
        """The whole reply for a client that waits for it, and a plain statement if no attempt left any clean text."""
        text = self._best_text()
        words: list[Delta] = []
        if not self._original.live:
            words += [ThinkingDelta(self._attempts[-1].reasoning), TextDelta(text)]
        if self._calls is None and not text:
            follows_text = self._original.live and any(attempt.text for attempt in self._attempts)
            words.append(TextDelta(("\n\n" if follows_text else "") + self._last_resort()))
        return [delta for delta in words if delta.text]

    def _best_text(self) -> str:
        """The latest clean text. A loop is not clean, and a reply that is accepted stands alone."""
        if self._calls is not None:
            return self._attempts[-1].text
        texts = [attempt.text for attempt in self._attempts if not attempt.failed_with("loop")]
        return next(filter(None, reversed(texts)), "")

    def _last_resort(self) -> str:
        policy = self._settings.reasoning_fallback
        thoughts = [attempt.reasoning for attempt in self._attempts if attempt.failed_with("reasoning_only")]
        text = thoughts[-1] if thoughts and policy != "off" else ""
        if policy == "sanitized":
            text = prose_of(text, Toolbox(self._original.tools, self._original.tool_choice))
        return text.strip() or say("gave_up")

    def _usage(self, prompt_tokens: int) -> Usage:
        first = self._attempts[0].finished
        generated = sum(
            attempt.finished.usage.output_tokens if attempt.finished else attempt.characters // _CHARACTERS_PER_TOKEN
            for attempt in self._attempts
        )
        return Usage(prompt_tokens, generated, first.usage.cached_tokens if first else None)

    def _timings(self) -> Timings:
        rows = [astuple(attempt.finished.timings) for attempt in self._attempts if attempt.finished]
        columns = ([value for value in column if value is not None] for column in zip(*rows, strict=True))
        return Timings(*(sum(column) if column else None for column in columns))
