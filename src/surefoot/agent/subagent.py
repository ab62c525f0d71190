"""A tool that hands a task to a fresh context, under the parent's permissions and within its undo step."""

import dataclasses

from msgspec.structs import replace

from surefoot.agent.events import TurnEnded
from surefoot.agent.loop import run_loop
from surefoot.agent.model import Model
from surefoot.agent.toolbox import BUILT_IN_SPECS, Toolbox, spec_of
from surefoot.agent.tools.base import AgentTool, Output, ToolError
from surefoot.agent.transcript import Said, Transcript, TurnOpened
from surefoot.agent.workspace import Workspace
from surefoot.messages import Json, new_id, user

SPEC = spec_of("subagent")
_MAX_STEPS = 32


def subagent_tool(parent: Workspace, model: Model) -> AgentTool:
    """The subagent has the built-in tools only, so it starts no further ones."""
    settings = replace(parent.settings, max_steps=min(_MAX_STEPS, parent.settings.max_steps), verify="")

    async def run(arguments: Json) -> Output:
        transcript = Transcript(parent.transcript.path.parent / "subagents")
        toolbox = Toolbox(dataclasses.replace(parent, settings=settings, transcript=transcript))
        with transcript.writing():
            transcript.add(TurnOpened(new_id("turn_"), arguments["task"]))
            transcript.add(Said(user(arguments["task"])))
            loop = run_loop(model.afresh(BUILT_IN_SPECS, transcript), toolbox)
            (ended,) = [event async for event in loop if isinstance(event, TurnEnded)]
        if ended.outcome != "done":
            raise ToolError("subagent_stopped", outcome=ended.outcome, answer=ended.answer)
        return Output(ended.answer)

    return AgentTool(SPEC, run)
