"""Shell commands: in the sandbox, or with the user's approval, or not at all."""

from surefoot.agent.permissions import Approval
from surefoot.agent.sandbox import SandboxUnavailable, run_unconfined
from surefoot.agent.tools.base import Output
from surefoot.agent.wording import say
from surefoot.agent.workspace import Workspace


async def bash(workspace: Workspace, command: str, unsandboxed: bool = False) -> Output:
    timeout = workspace.settings.command_timeout
    if not await _confined(workspace, command, unsandboxed):
        async with workspace.recorder.command():
            done = await run_unconfined(command, workspace.project, timeout)
    elif workspace.gate.level == "read-only":  # it can change nothing, so undo need not look
        done = await workspace.sandbox.run(command, timeout)
    else:
        async with workspace.recorder.command() as protected:
            done = await workspace.sandbox.run(command, timeout, protected)
    output = done.output.rstrip("\n")
    if done.status == 0:
        return Output(output or say("no_output"))
    ending = say("timed_out", seconds=timeout) if done.status is None else say("exit_status", status=done.status)
    return Output(f"{output}\n{ending}".lstrip("\n"), is_error=True)


async def _confined(workspace: Workspace, command: str, unsandboxed: bool) -> bool:
    if workspace.gate.level == "full":
        return False
    reason = "it would run outside the sandbox"
    if not unsandboxed:
        try:
            await workspace.sandbox.prepare()
            return True
        except SandboxUnavailable as problem:
            reason = str(problem)
    await workspace.gate.require(Approval("run", command, reason))
    return False
