"""Shows and takes back the last turn that changed anything."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

from surefoot.agent.boundary import Boundary
from surefoot.agent.diff import unified
from surefoot.agent.undo.recorder import recover
from surefoot.agent.undo.store import ABSENT, Change, State, Store, inspect, open_store
from surefoot.messages import Value
from surefoot.storage import write_atomically

_WRITERS = 16


class Undone(Value):
    restored: list[str]
    kept: dict[str, str]  # each path that was left as it is, and why


def undo(project: Path) -> Undone:
    """A file that changed again since is left alone. Each call goes one turn further back."""
    recover(Boundary(project))
    with open_store(project) as store:
        turn, changes = store.last_turn()
        obstacles = _put_all_back(changes, store)
        for change in changes:
            store.forget(turn, change.path)
    files = {_name(change, project): obstacle for change, obstacle in obstacles.items() if not _is_folder(change)}
    restored = sorted(name for name, obstacle in files.items() if not obstacle)
    return Undone(restored, {name: obstacle for name, obstacle in files.items() if obstacle})


def last_diff(project: Path) -> str:
    """What `undo` would take back."""
    recover(Boundary(project))
    with open_store(project) as store:
        return "".join(
            unified(_name(change, project), store.content(change.before) or b"", store.content(change.after) or b"")
            for change in store.last_turn()[1]
        )


def _put_all_back(changes: list[Change], store: Store) -> dict[Change, str]:
    # What the turn made goes first, from the inside out, to make room for what it had removed.
    made = [change for change in reversed(changes) if change.before == ABSENT]
    folders = [change for change in changes if stat.S_ISDIR(change.before.mode)]
    obstacles = {change: _put_back(change, store) for change in made + folders}
    # Each file waits for the disk, and waits that overlap share one flush.
    files = [change for change in changes if change not in obstacles]
    with ThreadPoolExecutor(_WRITERS) as writers:
        return obstacles | dict(zip(files, writers.map(_put_back, files, repeat(store)), strict=True))


def _put_back(change: Change, store: Store) -> str:
    """Returns what stands in the way, if anything does."""
    path = Path(os.fsdecode(change.path))
    now = inspect(change.path)[0]
    if now == change.before:
        return ""
    if now != change.after or path.parent.resolve() != path.parent:
        return "it has changed since"
    content = store.content(change.before)
    if content is None or store.content(change.after) is None:  # it may be the only copy of a file that was moved
        return "it was too large to keep a copy of"
    try:
        _clear(path, now, change.before)
        _create(path, change.before, content)
    except OSError as problem:
        return problem.strerror or str(problem)
    return ""


def _clear(path: Path, now: State, wanted: State) -> None:
    """A file is replaced in one step and a folder can stay, but anything else must make way."""
    if stat.S_IFMT(now.mode) == stat.S_IFMT(wanted.mode) and not stat.S_ISLNK(now.mode):
        return
    if stat.S_ISDIR(now.mode):
        path.rmdir()
    else:
        path.unlink(missing_ok=True)


def _create(path: Path, state: State, content: bytes) -> None:
    if stat.S_ISLNK(state.mode):
        path.symlink_to(os.fsdecode(content))
    elif state != ABSENT:
        if stat.S_ISDIR(state.mode):
            path.mkdir(exist_ok=True)
        else:
            write_atomically(path, content, 0o600)
        path.chmod(stat.S_IMODE(state.mode))


def _is_folder(change: Change) -> bool:
    return not change.before.digest and not change.after.digest


def _name(change: Change, project: Path) -> str:
    return change.path.removeprefix(os.fsencode(project) + b"/").decode(errors="replace")
