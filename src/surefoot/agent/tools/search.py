"""Search by `git grep`, which needs no repository, heeds .gitignore, follows no links and can be timed out."""

from pathlib import Path

from surefoot.agent.git import git
from surefoot.agent.process import Completed
from surefoot.agent.tools.base import Output, ToolError
from surefoot.agent.wording import say
from surefoot.agent.workspace import Workspace

_GREP = ("grep", "--no-index", "--no-color", "--no-textconv", "-I", "-n", "-P")
_SKIPPED = (":(exclude,glob)**/node_modules/**", ":(exclude,glob)**/.venv/**")
_LINE_CHARS = 240
_NO_MATCH = 1


async def search(workspace: Workspace, pattern: str, path: str = ".") -> Output:
    target = workspace.resolve(path)
    existing = next(place for place in (target, *target.parents) if place.exists())
    await workspace.gate.read(existing)
    if target != existing and not set("*?[") & set(path):
        raise ToolError("missing", name=path)
    if target.is_relative_to(workspace.project):
        top = workspace.project
        hidden = [place for place in workspace.gate.boundary.hidden_under(existing) if place != existing]
    else:
        top, hidden = existing if existing.is_dir() else existing.parent, []
    places = [f"./{target.relative_to(top)}", *(f":(exclude,literal){place.relative_to(top)}" for place in hidden)]
    if "$" in pattern:
        pattern = f"(*ANYCRLF){pattern}"  # or it would never match in a file with Windows line endings
    found = await _grep(workspace, top, "--exclude-standard", "-e", pattern, "--", *places, *_SKIPPED)
    if found.status == _NO_MATCH and target != workspace.project:  # the path itself may be an ignored one
        found = await _grep(workspace, top, "-e", pattern, "--", *places)
    prefix = "" if top == workspace.project or found.status else f"{top}/"
    lines = "\n".join(prefix + line[:_LINE_CHARS] for line in found.output.splitlines())
    return Output(lines or say("no_matches"), is_error=found.status not in (0, _NO_MATCH))


async def text_files(workspace: Workspace, pattern: str = "") -> list[str]:
    """The names of the project's text files that have a match, and are not ignored."""
    found = await _grep(workspace, workspace.project, "--exclude-standard", "-l", "-e", pattern, "--", ".", *_SKIPPED)
    return [] if found.status else found.output.splitlines()


async def _grep(workspace: Workspace, top: Path, *arguments: str) -> Completed:
    timeout = workspace.settings.command_timeout
    if (found := await git(top, *_GREP, *arguments, timeout=timeout)).status is None:
        raise ToolError("timed_out", seconds=timeout)
    return found
