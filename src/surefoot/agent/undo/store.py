"""The undo history in one SQLite file: contents by digest, the tree as last scanned, and each turn's changes."""

import hashlib
import os
import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from surefoot.agent.records import records_folder
from surefoot.errors import SurefootError

MAX_FILE_BYTES = 32 * 2**20
_VERSION = 1
_KEPT_TURNS = 20
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS contents (digest BLOB PRIMARY KEY, content BLOB);
    CREATE TABLE IF NOT EXISTS tree (path BLOB PRIMARY KEY, stamp INT, mode INT, digest BLOB) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS changes (
        turn TEXT, path BLOB, old_mode INT, old_digest BLOB, new_mode INT, new_digest BLOB, UNIQUE (turn, path)
    );
    PRAGMA user_version = {_VERSION};
"""


class State(NamedTuple):
    """What is at a path."""

    mode: int
    digest: bytes


ABSENT = State(0, b"")


class Change(NamedTuple):
    path: bytes
    before: State
    after: State


def inspect(path: bytes, max_bytes: int = MAX_FILE_BYTES) -> tuple[State, bytes | None]:
    """The state, and the content unless it is too large or unreadable. A link's content is its target."""
    try:
        info = os.lstat(path)
    except OSError:
        return ABSENT, b""
    if stat.S_ISDIR(info.st_mode):
        return State(info.st_mode, b""), b""
    try:
        if stat.S_ISLNK(info.st_mode):
            return describe(info.st_mode, content := os.readlink(path)), content  # noqa: PTH115
        if stat.S_ISREG(info.st_mode) and info.st_size <= max_bytes:
            return describe(info.st_mode, content := _read(path, info.st_size)), content
    except OSError:
        pass
    return State(info.st_mode, b"%d %d" % (info.st_size, info.st_mtime_ns)), None


def _read(path: bytes, size: int) -> bytes:
    """With half the system calls of `open().read()`: a project's first scan reads every file."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        content = os.read(descriptor, size + 1)
        while len(content) != size and (more := os.read(descriptor, MAX_FILE_BYTES)):  # it is being written
            content += more
        return content
    finally:
        os.close(descriptor)


def describe(mode: int, content: bytes) -> State:
    return State(mode, hashlib.sha256(content).digest())


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self._reading = threading.Lock()

    def keep(self, state: State, content: bytes | None) -> None:
        if content is not None:
            self._db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (state.digest, content))

    def content(self, state: State) -> bytes | None:
        """The one method that other threads may call."""
        with self._reading:
            row = self._db.execute("SELECT content FROM contents WHERE digest = ?", (state.digest,)).fetchone()
        return row[0] if row else None if state.digest else b""

    def stamps(self) -> dict[bytes, int]:
        return dict(self._db.execute("SELECT path, stamp FROM tree"))

    def scanned(self, path: bytes) -> State:
        row = self._db.execute("SELECT mode, digest FROM tree WHERE path = ?", (path,)).fetchone()
        return State(*row) if row else ABSENT

    def note_scanned(self, scanned: list[tuple[bytes, int, State]]) -> None:
        """Paths with their stamps and states. Rows go in fastest in the order of their key."""
        present = ((path, stamp, *state) for path, stamp, state in sorted(scanned) if state != ABSENT)
        gone = ((path,) for path, _, state in scanned if state == ABSENT)
        self._db.executemany("REPLACE INTO tree VALUES (?, ?, ?, ?)", present)
        self._db.executemany("DELETE FROM tree WHERE path = ?", gone)

    def record(self, turn: str, change: Change) -> None:
        """Joins on to the turn's earlier change, unless someone else has changed the file in between."""
        query = "SELECT old_mode, old_digest FROM changes WHERE turn = ? AND path = ? AND new_digest = ?"
        earlier = self._db.execute(query, (turn, change.path, change.before.digest)).fetchone()
        before = State(*earlier) if earlier else change.before
        self.forget(turn, change.path)
        if before != change.after:
            self._db.execute(
                "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", (turn, change.path, *before, *change.after)
            )

    def forget(self, turn: str, path: bytes) -> None:
        self._db.execute("DELETE FROM changes WHERE turn = ? AND path = ?", (turn, path))

    def last_turn(self) -> tuple[str, list[Change]]:
        """The last turn that changed anything, and its changes by path."""
        last = "SELECT turn FROM changes ORDER BY rowid DESC LIMIT 1"
        rows = self._db.execute(f"SELECT * FROM changes WHERE turn = ({last}) ORDER BY path").fetchall()
        return rows[0][0] if rows else "", [Change(row[1], State(*row[2:4]), State(*row[4:])) for row in rows]

    def prune(self) -> None:
        recent = f"SELECT turn FROM changes GROUP BY turn ORDER BY max(rowid) DESC LIMIT {_KEPT_TURNS}"
        used = "SELECT digest FROM tree UNION SELECT old_digest FROM changes UNION SELECT new_digest FROM changes"
        if self._db.execute(f"DELETE FROM changes WHERE turn NOT IN ({recent})").rowcount:
            self._db.execute(f"DELETE FROM contents WHERE digest NOT IN ({used})")


@contextmanager
def open_store(project: Path) -> Iterator[Store]:
    """One transaction."""
    path = records_folder(project) / "undo.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database, database:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) == 0:
                database.executescript(_SCHEMA)
            elif version != _VERSION:
                raise SurefootError(f"{path} has format version {version}, and this Surefoot reads version {_VERSION}")
            database.execute("BEGIN IMMEDIATE")
            yield Store(database)
    except sqlite3.Error as problem:
        raise SurefootError(f"cannot use the undo history in {path}: {problem}") from None
