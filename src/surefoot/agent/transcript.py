"""A conversation as an append-only file of JSON lines. The state in memory is whatever those lines add up to."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from surefoot.agent.events import Outcome
from surefoot.agent.wording import say
from surefoot.errors import SurefootError
from surefoot.messages import Message, Note, Text, ToolCall, ToolResult, Value, new_id


class Header(Value, tag=True):
    version: Literal[1]


class TurnOpened(Value, tag=True):
    """On disk before anything can fail, so that the task is never lost."""

    id: str
    task: str
    piped: str = ""


class Said(Value, tag=True):
    message: Message


class CallBegan(Value, tag=True):
    call_id: str


class Saw(Value, tag=True):
    """The model knows the whole of this file."""

    path: str
    digest: str


class Replaced(Value, tag=True):
    """Compaction: the model now sees these messages in place of all before."""

    messages: tuple[Message, ...]


class TurnClosed(Value, tag=True):
    outcome: Outcome
    answer: str


Record = Header | TurnOpened | Said | CallBegan | Saw | Replaced | TurnClosed
_DECODER = msgspec.json.Decoder(Record)


class Session(Value):
    id: str
    title: str  # the first task
    modified: float


class Transcript:
    def __init__(self, folder: Path, session: str = "") -> None:
        self.id = session or time.strftime("%Y%m%d-%H%M%S-") + new_id("")[:6]
        self.path = folder / f"{self.id}.jsonl"
        self.messages: list[Message] = []  # what the model sees
        self.instructions: list[str] = []  # all that the user said
        self.seen: dict[str, str] = {}
        self.turn: TurnOpened | None = None
        self.unsent: list[TurnOpened] = []  # tasks that are not in `messages` yet
        self.closed: TurnClosed | None = None
        self.last_begun = ""
        self._size = 0
        self._file: BinaryIO | None = None
        if session:
            with self.path.open("rb") as file:
                self._catch_up(file)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the file for one turn, so that two processes never run the same calls."""
        self.path.parent.mkdir(exist_ok=True)
        with open(self.path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SurefootError(f"session {self.id} is in use by another turn") from None
            self._catch_up(file)
            file.truncate(self._size)  # a line that a crash cut short
            self._file = file
            try:
                if not self._size:
                    self.add(Header(1))
                yield
            finally:
                self._file = None

    def add(self, record: Record) -> None:
        assert self._file, "only inside `writing`"
        self._size += self._file.write(msgspec.json.encode(record) + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())
        self._apply(record)

    def note(self, text: str) -> None:
        """Tell the model something in the program's own name."""
        self.add(Said(Message("user", (Note(text),))))

    def add_result(self, result: ToolResult) -> None:
        self.add(Said(Message("user", (result,))))

    def abandon(self, call: ToolCall) -> ToolResult:
        """Answer a call of an interrupted turn without running it."""
        result = ToolResult(call.id, say("outcome_unknown" if call.id == self.last_begun else "not_run"), is_error=True)
        self.add_result(result)
        return result

    def abandon_calls(self) -> None:
        """The user has moved on."""
        for call in self.unanswered():
            self.abandon(call)

    @property
    def answer(self) -> str | None:
        """What the model said, if it spoke last and called no tool."""
        last = self.messages[-1]
        return last.text if last.role == "assistant" and not last.calls else None

    def unanswered(self) -> list[ToolCall]:
        """The calls of the last reply that have no result."""
        answered: set[str] = set()
        for message in reversed(self.messages):
            if message.role == "assistant":
                return [call for call in message.calls if call.id not in answered]
            answered.update(result.call_id for result in message.results)
        return []

    def _catch_up(self, file: BinaryIO) -> None:
        file.seek(self._size)
        for line in file:
            if line.endswith(b"\n"):
                self._apply(_decode(line, self.path))
                self._size += len(line)

    def _apply(self, record: Record) -> None:
        match record:
            case TurnOpened():
                self.turn, self.closed = record, None
                self.unsent.append(record)
            case Said(message):
                self.messages.append(message)
                self.closed = None if message.role == "assistant" else self.closed
                if message.role == "user" and any(isinstance(block, Text) for block in message.blocks):
                    self.instructions.append(self.unsent.pop(0).task)
            case CallBegan(call_id):
                self.last_begun = call_id
            case Saw(path, digest):
                self.seen[path] = digest
            case Replaced(messages):
                self.messages = list(messages)
            case TurnClosed():
                self.closed = record


def list_sessions(folder: Path) -> list[Session]:
    """Newest first. A damaged one is listed too: it fails when it is taken up, and does not block the others."""
    sessions = []
    for path in folder.glob("*.jsonl"):
        with path.open("rb") as file:
            file.readline()
            line = file.readline()
        if line.endswith(b"\n"):
            sessions.append(Session(path.stem, _title(line), path.stat().st_mtime))
    return sorted(sessions, key=lambda session: session.modified, reverse=True)


def _title(line: bytes) -> str:
    try:
        return msgspec.json.decode(line, type=TurnOpened).task
    except (msgspec.DecodeError, UnicodeDecodeError):
        return "(unreadable)"


def _decode(line: bytes, path: Path) -> Record:
    try:
        record: Record = _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError) as problem:
        raise SurefootError(f"cannot read {path}: {problem}") from None
    return record
