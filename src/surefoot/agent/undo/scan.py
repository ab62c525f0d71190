"""Finds what changed in the project since the last scan, by file times, and keeps the new contents.

Paths are bytes, and plain `os` calls stand in for `pathlib`: this runs once for every file in the project.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from surefoot.agent.boundary import PROTECTED_NAMES, Boundary
from surefoot.agent.undo.store import ABSENT, MAX_FILE_BYTES, Change, State, Store, inspect
from surefoot.messages import Value

_PROTECTED = {os.fsencode(name) for name in PROTECTED_NAMES}
_REBUILT_NAMES = {b"node_modules", b"__pycache__"}
_REBUILT_MARKS = {b"pyvenv.cfg", b"CACHEDIR.TAG", b"conda-meta"}
_SCAN_BYTES = 2**30  # most that one scan copies, smallest files first
_CLOCK_TICK_NS = 2 * 10**9  # a file this fresh can change again without its times changing
_UNSURE = 0


class Scan(Value):
    changes: list[Change]
    protected: list[Path]  # nested repositories and settings files


class _Stale(NamedTuple):
    """A path to look at again. These sort smallest first."""

    size: int
    path: bytes
    stamp: int


def scan(boundary: Boundary, store: Store) -> Scan:
    known = store.stamps()
    stale, protected = _survey(boundary, dict(known))
    changes = []
    scanned: list[tuple[bytes, int, State]] = []
    room = _SCAN_BYTES
    for size, path, stamp in sorted(stale):
        before = store.scanned(path) if path in known else ABSENT
        after, content = inspect(path, min(room, MAX_FILE_BYTES))
        scanned.append((path, stamp, after))
        if after != before:
            room -= size
            store.keep(after, content)
            changes.append(Change(path, before, after))
    store.note_scanned(scanned)
    return Scan(changes, protected)


def _survey(boundary: Boundary, unmet: dict[bytes, int]) -> tuple[list[_Stale], list[Path]]:
    """The paths that are new, gone, or no longer have their stamp in `unmet`; and the protected ones."""
    settled = time.time_ns() - _CLOCK_TICK_NS
    stale, protected = [], []
    for entry in _walk(boundary):
        try:
            info = entry.stat(follow_symlinks=False)
        except OSError:
            continue
        if entry.name in _PROTECTED:
            protected.append(Path(os.fsdecode(entry.path)))
            if entry.is_dir():
                continue
        stamp = hash((info.st_ctime_ns, info.st_mtime_ns, info.st_size, info.st_ino))
        if unmet.pop(entry.path, None) != stamp:
            stale.append(_Stale(info.st_size, entry.path, stamp if info.st_ctime_ns < settled else _UNSURE))
    return [*stale, *(_Stale(0, gone, _UNSURE) for gone in unmet)], protected


def _walk(boundary: Boundary) -> Iterator["os.DirEntry[bytes]"]:
    """Leaves out what a package manager or a compiler can make again, and what the agent cannot see."""
    top = os.fsencode(boundary.project)
    hidden = {os.fsencode(path) for path in boundary.hidden_under(boundary.project)}
    folders = [top]
    while folders:
        try:
            with os.scandir(folder := folders.pop()) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        if folder != top and not _REBUILT_MARKS.isdisjoint(entries):
            continue
        for name, entry in entries.items():
            if name not in _REBUILT_NAMES and entry.path not in hidden:
                yield entry
                if entry.is_dir(follow_symlinks=False) and name not in _PROTECTED:
                    folders.append(entry.path)
