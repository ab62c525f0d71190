"""The tools on offer, and the one place where a call becomes a bounded result."""

from collections.abc import Awaitable, Callable, Sequence

from surefoot.agent.events import ToolFinished
from surefoot.agent.tools.base import AgentTool, Output, ToolError
from surefoot.agent.tools.bash import bash
from surefoot.agent.tools.change import edit, write
from surefoot.agent.tools.read import read
from surefoot.agent.tools.search import search
from surefoot.agent.transcript import CallBegan
from surefoot.agent.wording import WORDING
from surefoot.agent.workspace import Workspace
from surefoot.messages import Tool, ToolCall, ToolResult

_BUILT_IN: dict[str, Callable[..., Awaitable[Output]]] = {
    function.__name__: function for function in (read, write, edit, bash, search)
}


def spec_of(name: str) -> Tool:
    entry = WORDING["tools"][name]
    schema = {"type": "object", "properties": entry["properties"], "required": entry["required"]}
    return Tool(name, entry["description"], schema)


BUILT_IN_SPECS = tuple(map(spec_of, _BUILT_IN))


class Toolbox:
    def __init__(self, workspace: Workspace, added: Sequence[AgentTool] = ()) -> None:
        self.workspace = workspace
        self._added = {tool.spec.name: tool for tool in added}

    async def answer(self, call: ToolCall) -> ToolFinished:
        """The call's start and its result go into the transcript, so that no crash makes it run twice."""
        transcript = self.workspace.transcript
        if call.id == transcript.last_begun:
            return ToolFinished(call, transcript.abandon(call))
        transcript.add(CallBegan(call.id))
        finished = await self._run(call)
        transcript.add_result(finished.result)
        return finished

    async def _run(self, call: ToolCall) -> ToolFinished:
        remarks: list[str] = []
        try:
            call, remarks = await self.workspace.hooks.review(call, self.workspace.transcript)
            output = await self._dispatch(call)
        except Exception as problem:  # whatever went wrong, the model can work round it, and the turn goes on
            output = Output(str(problem) or type(problem).__name__, is_error=True)
        text = self.workspace.limits.bounded(_encodable("\n".join([output.text, *remarks])))
        return ToolFinished(call, ToolResult(call.id, text, is_error=output.is_error), _encodable(output.diff))

    async def _dispatch(self, call: ToolCall) -> Output:
        added = self._added.get(call.name)
        await self.workspace.gate.call(call, asks=bool(added and added.asks))
        if added:
            return await added.run(call.arguments)
        if call.name not in _BUILT_IN:
            raise ToolError("missing", name=call.name)
        known = WORDING["tools"][call.name]["properties"]
        arguments = {name: value for name, value in call.arguments.items() if name in known}
        return await _BUILT_IN[call.name](self.workspace, **arguments)


def _encodable(text: str) -> str:
    """File names and contents that are not UTF-8 bring surrogates, which JSON cannot carry."""
    return text.encode(errors="replace").decode()
