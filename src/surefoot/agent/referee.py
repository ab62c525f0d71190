"""Decides whether the turn ends when the model stops calling tools. If not, the model gets a note that says why."""

from surefoot.agent.events import AgentEvent, Nudged, Outcome, ToolFinished, Verified
from surefoot.agent.nudge import nudge_for
from surefoot.agent.tools.base import ToolError
from surefoot.agent.tools.bash import bash
from surefoot.agent.wording import say
from surefoot.agent.workspace import Workspace
from surefoot.errors import SurefootError
from surefoot.messages import Finished, Value

_VERIFY_RETRIES = 3


class Verdict(Value):
    outcome: Outcome | None = None  # `None` if the model must go on
    event: Nudged | Verified | None = None


class Referee:
    """For one turn."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = workspace.settings
        self._transcript = workspace.transcript
        self._nudges = self._failed_checks = 0
        self._changed_files = False
        self._last_reply = Finished("end_turn")

    def follow(self, event: AgentEvent) -> AgentEvent:
        """Note what a verdict depends on, and pass the event on."""
        if isinstance(event, Finished):
            self._last_reply = event
        elif isinstance(event, ToolFinished) and event.diff:
            self._changed_files = True
        return event

    async def judge(self, answer: str) -> Verdict:
        if self._last_reply.guard.exhausted:
            return Verdict("incomplete")
        cut = self._last_reply.stop_reason == "max_tokens" or not answer.strip()
        nudge = say("nudge_cut") if cut else nudge_for(answer, self._transcript.instructions[-1], self._changed_files)
        if nudge and self._nudges < self._settings.nudges:
            self._nudges += 1
            self._transcript.note(nudge)
            return Verdict(event=Nudged(nudge))
        if self._settings.verify:
            return await self._verify(self._settings.verify)
        return Verdict("incomplete" if cut else "done")

    async def _verify(self, command: str) -> Verdict:
        """The check runs the model's code, so it is confined like any other command."""
        try:
            output = await bash(self._workspace, command)
        except ToolError as problem:
            raise SurefootError(f"cannot run the --verify command. {problem}") from None
        verified = Verified(not output.is_error, self._workspace.limits.bounded(output.text))
        if verified.passed:
            return Verdict("done", verified)
        if self._failed_checks == _VERIFY_RETRIES:
            return Verdict("unverified", verified)
        self._failed_checks += 1
        self._transcript.note(say("verify_failed", command=command, output=verified.output))
        return Verdict(event=verified)
