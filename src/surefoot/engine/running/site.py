"""The folder through which commands and a supervisor share one engine.

    launch.json      what should run; deleting it stops the engine, and replacing it restarts it
    status.json      the supervisor's word on that launch: ready, or why not
    users.lock       every command holds it shared, so whoever gets it alone knows that nobody uses the engine
    supervisor.lock  held by the supervisor, so whoever gets it may start another
    door.lock        held while a command decides whether to join or to start

The kernel frees a lock however its holder ends, so no process id is ever stored or trusted.
"""

from pathlib import Path
from typing import IO, Literal, TypeVar

import msgspec

from surefoot.engine.cache import short_hash
from surefoot.engine.running.launch import Launch
from surefoot.engine.running.server import LOG
from surefoot.staging import try_lock
from surefoot.storage import folder, read_json, write_json

T = TypeVar("T")


class Status(msgspec.Struct):
    failure: str = ""
    version: Literal[1] = 1


class Site:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / LOG
        self.door = path / "door.lock"
        self._launch = path / "launch.json"
        self._status = path / "status.json"

    @classmethod
    def for_model(cls, file: Path) -> "Site":
        return cls(folder("state") / "engines" / short_hash(str(file.resolve())))

    @classmethod
    def supervised(cls) -> list["Site"]:
        """Those whose engine is running, oldest first."""
        sites = [cls(path.parent) for path in folder("state").glob("engines/*/launch.json")]
        return sorted((site for site in sites if site.has_supervisor()), key=Site.edition)

    def open_lock(self, name: Literal["users", "supervisor"]) -> IO[bytes]:
        return (self.path / f"{name}.lock").open("ab")

    def has_supervisor(self) -> bool:
        with self.open_lock("supervisor") as lock:
            return not try_lock(lock, shared=True)

    def edition(self) -> int:
        """Changes whenever the launch does; 0 if there is none."""
        try:
            return self._launch.stat().st_mtime_ns
        except FileNotFoundError:
            return 0

    def launch(self) -> Launch | None:
        return _read(self._launch, Launch)

    def set_launch(self, launch: Launch | None) -> None:
        self.set_status(None)
        _write(self._launch, launch)

    def status(self) -> Status | None:
        return _read(self._status, Status)

    def set_status(self, status: Status | None) -> None:
        _write(self._status, status)


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return read_json(path, kind)
    except FileNotFoundError:
        return None


def _write(path: Path, record: Launch | Status | None) -> None:
    if record:
        write_json(path, record, 0o600)  # a launch holds the key
    else:
        path.unlink(missing_ok=True)
