"""Gets the next reply: makes room for it first, and retries what may pass."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Protocol

from msgspec.structs import replace

from surefoot.agent.events import AgentEvent, Retrying
from surefoot.agent.transcript import Said, Transcript
from surefoot.agent.window import Window
from surefoot.backend.base import Backend
from surefoot.errors import BackendError, Overflow, Rejected, Unreachable
from surefoot.messages import Conversation, Event, Finished, Started, Tool, ToolCall, ToolChoice, reply_of
from surefoot.settings.guard import GuardSettings
from surefoot.turn import run_turn

RETRY_SECONDS = (0.25, 0.5, 1, 2, 4)
_OVERFLOW_RETRIES = 3
_ANY_TOOL = ToolChoice()


class Replier(Protocol):
    def ask(self) -> AsyncGenerator[AgentEvent, None]:
        """One reply, which is in the transcript by the time of the last event."""


class Model:
    def __init__(self, backend: Backend, guard: GuardSettings, blank: Conversation, transcript: Transcript) -> None:
        """`blank` is every request but for its messages."""
        self.blank = replace(blank, session=transcript.id)
        self._backend = backend
        self._guard = replace(guard, min_tool_tokens=0)  # its floor would lift a reply above its share
        self._transcript = transcript
        self._has_answered = False
        self.window = Window(backend, self._guard, self.blank, transcript)

    def afresh(self, tools: tuple[Tool, ...], transcript: Transcript) -> "Model":
        """The same model and system text, in another conversation."""
        return Model(self._backend, self._guard, replace(self.blank, tools=tools), transcript)

    async def ask(self, choice: ToolChoice = _ANY_TOOL) -> AsyncGenerator[AgentEvent, None]:
        waits = iter(RETRY_SECONDS)
        overflows, goal = 0, None
        while True:
            received: list[Event] = []
            try:
                if compacted := await self.window.make_room(goal):
                    yield compacted
                async with aclosing(self._reply(choice, received)) as events:
                    async for event in events:
                        yield event
                return
            except BackendError as problem:
                goal = self.window.goal_after(problem, reply_of(received)) if overflows < _OVERFLOW_RETRIES else None
                if goal:
                    overflows += 1
                elif self._may_pass(problem) and (seconds := next(waits, None)) is not None:
                    yield Retrying(str(problem), seconds)
                    await asyncio.sleep(seconds)
                else:
                    raise

    async def _reply(self, choice: ToolChoice, received: list[Event]) -> AsyncGenerator[AgentEvent, None]:
        """Every event also goes into `received`, which outlasts a failure."""
        request = replace(self.window.next_request(), tool_choice=choice)
        async with aclosing(run_turn(self._backend, request, self._guard)) as events:
            async for event in events:
                received.append(event)
                if isinstance(event, Finished):
                    self._has_answered = True
                    if not event.guard.faults:  # after a retry, the figure is not this prompt's
                        self.window.calibrate(event.usage.input_tokens)
                    self._transcript.add(Said(reply_of(received)))
                if not isinstance(event, Started | ToolCall):
                    yield event

    def _may_pass(self, problem: BackendError) -> bool:
        """A wrong address or key is reported at once; a server that has answered before is waited for."""
        if isinstance(problem, Rejected):
            return problem.status not in (401, 403, 404)
        if isinstance(problem, Unreachable):
            return self._has_answered
        return not isinstance(problem, Overflow)
