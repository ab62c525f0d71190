"""The guided turn, written as a script whose moves stand in for the model's replies."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from itertools import chain, repeat

from msgspec.structs import replace

from surefoot.agent import prompt
from surefoot.agent.events import AgentEvent
from surefoot.agent.guide.checks import gist, has_failed, lacks_a_module, tests_check
from surefoot.agent.guide.data import PROMPTS, phrase
from surefoot.agent.guide.drafter import Drafter
from surefoot.agent.guide.examples import example_check, examples_in
from surefoot.agent.guide.plan import Plan, make_plan
from surefoot.agent.guide.project import Project
from surefoot.agent.guide.proposals import Changes, Proposer
from surefoot.agent.guide.task import asks_for_change
from surefoot.agent.model import Model
from surefoot.agent.tools.matching import smallest_edit
from surefoot.agent.transcript import Said
from surefoot.agent.workspace import Workspace
from surefoot.backend.base import Backend
from surefoot.errors import BackendError
from surefoot.messages import Finished, GuardReport, Message, Text, TextDelta, ToolCall, ToolChoice, ToolResult, new_id
from surefoot.settings.guard import GuardSettings

Move = list[ToolCall] | str  # calls for the loop to run, or the closing words

_LOOK_UPS = 2


class Guide:
    def __init__(self, model: Model, backend: Backend, workspace: Workspace, guard: GuardSettings) -> None:
        system = prompt.system_text(PROMPTS["system"], workspace.gate.boundary, workspace.limits)
        self._drafter = Drafter(backend, guard, replace(model.blank, system=system, tools=()))
        self._model = model
        self._workspace = workspace
        turn = workspace.transcript.turn
        self._task, self._piped = (turn.task, turn.piped) if turn else ("", "")
        self._project = Project(workspace, self._task)
        self._free_choices: Iterator[ToolChoice] = repeat(ToolChoice())
        self._gave_up = False
        self._moves = self._script()

    async def ask(self) -> AsyncGenerator[AgentEvent, None]:
        """The script's next move. When it has none, or the backend fails, the model goes on by itself."""
        move = None
        with suppress(BackendError):
            move = await anext(self._moves, None)
        while self._drafter.finished:
            yield self._drafter.finished.pop(0)
        if move is None:
            async with aclosing(self._model.ask(next(self._free_choices))) as events:
                async for event in events:
                    yield event
            return
        blocks = (Text(move),) if isinstance(move, str) else tuple(move)
        self._workspace.transcript.add(Said(Message("assistant", blocks)))
        if isinstance(move, str):
            yield TextDelta(move)
            yield Finished("end_turn", guard=GuardReport(exhausted=self._gave_up))

    async def _script(self) -> AsyncGenerator[Move, None]:
        if not asks_for_change(self._task):
            # Asked a question, a small model is apt to start editing, and not to stop looking things up.
            offered = [tool.name for tool in self._model.blank.tools if tool.name not in ("write", "edit")]
            self._free_choices = chain(repeat(ToolChoice(only=tuple(offered)), _LOOK_UPS), repeat(ToolChoice("none")))
            return
        if not (plan := await make_plan(self._task, self._project)):
            return
        verify, failure = self._workspace.settings.verify, self._piped
        tests = {name: self._project.text(name) or "" for name in plan.tests}
        check = verify or tests_check(tests) or await self._example_check(plan)
        can_fail_already = tests or (not verify and all(map(self._project.text, plan.targets)))
        if check and can_fail_already:
            yield [_call("bash", command=check)]
            (result,) = self._results()
            # A check that passes already, or cannot run here, says nothing about a draft.
            if not has_failed(result) or (not tests and lacks_a_module(result)):
                check = verify
            elif tests:
                failure = result.text
        request = f"{self._task}\n\n{gist(failure, ''.join(tests.values()))}".strip()
        async for move in self._try_out(Proposer(request, plan, self._project, self._drafter), check):
            yield move

    async def _example_check(self, plan: Plan) -> str:
        if not (examples := examples_in(self._task)):
            return ""
        return example_check(examples, await self._project.texts(), next(iter(plan.targets), ""))

    async def _try_out(self, proposer: Proposer, check: str) -> AsyncGenerator[Move, None]:
        """The first proposal that passes the check stays."""
        written: Changes = {}
        async for changes in proposer.proposals(is_checked=bool(check)):
            if not (calls := self._calls(written, changes)):
                continue
            yield calls
            written = changes
            if refused := [result.text for result in self._results() if result.is_error]:
                yield self._give_up(refused[0])
                return
            if check:
                yield [_call("bash", command=check)]
            if not self._results()[0].is_error:
                yield phrase("passes" if check else "changed", names=", ".join(changes))
                return
        if restoring := self._calls(written, {}):
            yield restoring
        yield self._give_up(phrase("still_fails" if written else "no_change"))

    def _calls(self, written: Changes, wanted: Changes) -> list[ToolCall]:
        """From the files as the last try left them to the files as wanted, the others going back to how they were."""
        originals = {name: text for name in written | wanted if (text := self._project.text(name)) is not None}
        present = originals | written
        return [
            _change(name, present.get(name), text)
            for name, text in (originals | wanted).items()
            if text != present.get(name)
        ]

    def _results(self) -> list[ToolResult]:
        """Of the last move."""
        messages = self._workspace.transcript.messages
        last = max(index for index, message in enumerate(messages) if message.role == "assistant")
        return [result for message in messages[last:] for result in message.results]

    def _give_up(self, reason: str) -> str:
        self._gave_up = True
        return reason


def _call(tool: str, **arguments: str) -> ToolCall:
    return ToolCall(new_id("toolu_"), tool, arguments)


def _change(name: str, before: str | None, after: str) -> ToolCall:
    if before is None:
        return _call("write", path=name, content=after)
    old, new = smallest_edit(before, after)
    return _call("edit", path=name, old=old, new=new)
