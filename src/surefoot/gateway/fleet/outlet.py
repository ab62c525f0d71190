"""Joins the attempts of several backends at one turn into a single stream for the client."""

from collections.abc import Sequence

from surefoot.guard.echo import EchoFilter
from surefoot.messages import Event, Finished, Progress, Started, TextDelta, ThinkingDelta


class Outlet:
    """Lets through one `Started`, and no text twice. Unless it is `live`, it holds the reply until that is whole."""

    def __init__(self, *, live: bool) -> None:
        self.is_committed = False  # the client has a stable backend's words, so no other attempt may follow
        self.is_direct = False  # and only that backend's, so its further words need not come through `feed`
        self.is_withheld = False  # the canary ended without a sound reply
        self._live = live
        self._on_trial = False
        self._started = False
        self._spoke = False  # the client has words from any attempt
        self._resumed = False  # from an earlier attempt
        self._held: list[Event] = []
        self._shown: list[str] = []
        self._echo: EchoFilter | None = None

    def begin_attempt(self, *, on_trial: bool) -> None:
        self.is_withheld = False
        self._on_trial = on_trial
        self._resumed = self._spoke
        self._held.clear()
        self._echo = EchoFilter(["".join(self._shown)]) if self._shown else None

    def feed(self, event: Event) -> Sequence[Event]:
        match event:
            case Started():
                is_first, self._started = not self._started, True
                return (event,) if is_first else ()
            case Progress():
                return (event,)
            case TextDelta() if self._live:
                return self._show(self._echo.feed(event.text) if self._echo else event.text)
            case ThinkingDelta() if self._live:
                return () if self._resumed else self._speak(event)
            case Finished() if self._on_trial and event.guard.exhausted:
                self.is_withheld = True
                return ()
            case Finished():
                return (*self._show(self._echo.flush() if self._echo else ""), *self._held, event)
            case _:
                self._held.append(event)
                return ()

    def _show(self, text: str) -> Sequence[Event]:
        if not text:
            return ()
        self._shown.append(text)
        return self._speak(TextDelta(text))

    def _speak(self, delta: TextDelta | ThinkingDelta) -> Sequence[Event]:
        self._spoke = True
        self.is_committed = not self._on_trial
        self.is_direct = self.is_committed and not self._resumed
        return (delta,)
