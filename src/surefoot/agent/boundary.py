"""Which paths the agent may read and write unasked. The file tools and both sandboxes follow this one table."""

import os
import pwd
import tempfile
import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from surefoot.agent.process import search_path
from surefoot.agent.records import records_folder
from surefoot.settings.load import config_file
from surefoot.storage import folder

Access = Literal["none", "read", "write"]

PLACES = tomllib.loads(Path(__file__).with_name("places.toml").read_text("utf-8"))
PROTECTED_NAMES = (".git", ".surefoot.toml")
"""What is in these can run a program outside the sandbox, later."""


class Rule(NamedTuple):
    path: Path
    access: Access


class Boundary:
    """The deepest rule over a path decides. Where there is none, the path may be read."""

    def __init__(self, project: Path, writable: bool = True) -> None:
        self.project = project
        self.home = Path.home().resolve()
        self._homes = {self.home, _account_home() or self.home}  # HOME may be moved
        self._writable = writable

    def access(self, path: Path) -> Access:
        """`path` has its symbolic links resolved."""
        ruling = next((rule for rule in reversed(self.rules) if path.is_relative_to(rule.path)), Rule(path, "read"))
        below = path.parts[len(ruling.path.parts) :]
        if ruling.access == "write" and any(name.lower() in PROTECTED_NAMES for name in below):
            return "read"
        return ruling.access

    def hidden_under(self, top: Path) -> list[Path]:
        return [rule.path for rule in self.rules if rule.access == "none" and rule.path.is_relative_to(top)]

    @cached_property
    def rules(self) -> list[Rule]:
        """Outer paths first."""
        access: dict[Path, Access] = dict.fromkeys(self._private(), "none")
        access |= dict.fromkeys([*self._toolchains(), *self._repository()], "read")
        access[self.project] = "write" if self._writable else "read"
        return sorted((Rule(*item) for item in access.items()), key=lambda rule: len(rule.path.parts))

    def _private(self) -> set[Path]:
        dotfiles = [path for home in self._homes if home.is_relative_to(self.project) for path in home.glob(".*")]
        ours = [folder("config"), folder("data"), folder("state"), config_file(), records_folder(self.project)]
        paths = [*map(Path, PLACES["private"]), Path(tempfile.gettempdir()), *self._homes, *ours]
        return {path.resolve() for path in (*paths, *(p for p in dotfiles if p.name != ".git"))} - {Path("/")}

    def _toolchains(self) -> Iterator[Path]:
        known = (home / name for home in self._homes for name in PLACES["toolchains"])
        yield from (path for path in known if os.access(path, os.F_OK))
        for entry in search_path(self.project):
            # A virtual environment's interpreter is a link into another installation.
            for programs in {entry, Path(os.path.realpath(entry / "python3")).parent}:
                root = programs.parent if self._is_installation(programs.parent) else programs
                if os.access(root, os.F_OK) and not self._holds_the_users_files(root):
                    yield root

    def _is_installation(self, path: Path) -> bool:
        """Many programs keep a `bin` beside their credentials, in a dot folder of the home."""
        if os.access(path / "pyvenv.cfg", os.F_OK):
            return True
        return (
            os.access(path / "lib", os.F_OK)
            and path.parent not in self._homes
            and not self._holds_the_users_files(path)
        )

    def _holds_the_users_files(self, path: Path) -> bool:
        return any(own.is_relative_to(path) for own in (*self._homes, self.project)) or str(path) in PLACES["private"]

    def _repository(self) -> Iterator[Path]:
        """What git needs when the project is a subfolder or a linked work tree, and hooks kept beside the code."""
        top = next((path for path in (self.project, *self.project.parents) if (path / ".git").exists()), None)
        if top is None or self.home.is_relative_to(top):
            return
        yield top
        if (hooks := (top / ".git/hooks").resolve()).is_relative_to(self.project) and hooks.is_dir():
            yield hooks
        if (top / ".git").is_file():
            linked = (top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()).resolve()
            shared = linked.parent.parent if linked.parent.name == "worktrees" else linked
            if (shared / "HEAD").is_file() and (shared / "objects").is_dir():
                yield shared


def _account_home() -> Path | None:
    """A container may run as a user that has no entry."""
    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir).resolve()
    except KeyError:
        return None
