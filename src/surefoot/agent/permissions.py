"""Decides what goes ahead, what asks first, and what is refused because nobody can be asked."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal, Self

import msgspec

from surefoot.agent.boundary import Boundary
from surefoot.agent.tools.base import ToolError
from surefoot.messages import ToolCall, Value
from surefoot.settings.agent import Permissions


class Approval(Value):
    """A request to go beyond the permissions, once."""

    action: Literal["read", "write", "run", "call"]
    target: str  # a path, a command, or a tool's name and arguments
    reason: str
    diff: str = ""

    @classmethod
    def of_call(cls, call: ToolCall, reason: str) -> Self:
        return cls("call", f"{call.name} {msgspec.json.encode(call.arguments).decode()}", reason)


Approve = Callable[[Approval], Awaitable[bool]]
Check = Callable[[ToolCall], Awaitable[str | None]]
"""Runs before each call. A reason that it returns blocks the call and goes to the model."""


class Gate:
    def __init__(self, project: Path, level: Permissions, approve: Approve | None, check: Check | None) -> None:
        self.boundary = Boundary(project, writable=level != "read-only")
        self.level = level
        self._approve = approve
        self._check = check

    def resolve(self, path: str) -> Path:
        return (self.boundary.project / Path(path).expanduser()).resolve()

    async def call(self, call: ToolCall, asks: bool) -> None:
        if self._check and (reason := await self._check(call)) is not None:
            raise ToolError("blocked", reason=reason)
        if asks:
            await self.require(Approval.of_call(call, "this tool is not sandboxed"))

    async def read(self, path: Path) -> None:
        inside = path.is_relative_to(self.boundary.project)
        if self.boundary.access(path) == "none" or (not inside and self.boundary.hidden_under(path)):
            await self.require(Approval("read", str(path), "it is outside the project and may hold secrets"))

    async def write(self, path: Path, diff: str) -> None:
        if self.boundary.access(path) == "write":
            return
        if self.level == "read-only":
            reason = "the permissions are read-only"
        elif path.is_relative_to(self.boundary.project):
            reason = "it is protected configuration"
        else:
            reason = "it is outside the project"
        await self.require(Approval("write", str(path), reason, diff))

    async def require(self, approval: Approval) -> None:
        if self.level != "full":
            await self.ask(approval)

    async def ask(self, approval: Approval) -> None:
        """Whatever the level."""
        if self._approve is None:
            raise ToolError("refused", reason=approval.reason)
        if not await self._approve(approval):
            raise ToolError("declined")
