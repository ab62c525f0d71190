"""Runs a shell command with no network, within a `Boundary`."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from surefoot.agent import process
from surefoot.agent.boundary import PLACES, Boundary
from surefoot.agent.sandbox import linux, macos
from surefoot.errors import SurefootError

_SHELL = ("/usr/bin/env", "bash", "-c")
_PROBE_SECONDS = 20
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONDONTWRITEBYTECODE": "1",  # a .pyc is trusted by size and second, and a quick one-character fix keeps both
}


class SandboxUnavailable(SurefootError):
    """Commands cannot be confined here."""


class Sandbox:
    def __init__(self, boundary: Boundary, scratch: Path) -> None:
        """Commands share `scratch` as their temporary folder."""
        self._boundary = boundary
        self._scratch = scratch
        self._program = ""

    async def prepare(self) -> None:
        """Install the sandbox if need be, and prove that it starts. Raises `SandboxUnavailable`."""
        if self._program:
            return
        try:
            program = macos.PROGRAM if sys.platform == "darwin" else await linux.program(self._boundary.project)
            probe = await self._run(program, "true", _PROBE_SECONDS, ())
        except (SurefootError, OSError) as problem:
            raise SandboxUnavailable(f"there is no sandbox: {problem}") from None
        if probe.status != 0:
            raise SandboxUnavailable(f"the sandbox does not start: {probe.output.strip()}")
        self._program = program

    async def run(self, command: str, timeout: float, protected: Sequence[Path] = ()) -> process.Completed:
        """`protected` names further paths in the project to keep read-only."""
        await self.prepare()
        return await self._run(self._program, command, timeout, protected)

    async def _run(self, program: str, command: str, timeout: float, protected: Sequence[Path]) -> process.Completed:
        confine = macos.confine if sys.platform == "darwin" else linux.confine
        with confine(self._boundary, self._scratch, protected) as options:
            argv = [program, *options, *_SHELL, command]
            return await process.run(argv, self._boundary.project, timeout, self._environment())

    def _environment(self) -> dict[str, str]:
        return {
            **{name: os.environ[name] for name in PLACES["variables"] if name in os.environ},
            "PATH": os.pathsep.join(os.path.realpath(entry) for entry in os.get_exec_path() if entry.startswith("/")),
            "HOME": str(self._boundary.home),
            "TMPDIR": str(self._scratch) if sys.platform == "darwin" else "/tmp",
            **_UNATTENDED,
        }


async def run_unconfined(command: str, project: Path, timeout: float) -> process.Completed:
    return await process.run([*_SHELL, command], project, timeout, {**os.environ, **_UNATTENDED})


async def run_sandboxed(command: str, project: Path, timeout: float = 60) -> process.Completed:
    """One command, confined as the agent's are."""
    with tempfile.TemporaryDirectory(prefix="surefoot-", ignore_cleanup_errors=True) as scratch:
        return await Sandbox(Boundary(project.resolve()), Path(scratch).resolve()).run(command, timeout)
