"""Workloads from the user's own sessions: each reply is asked for again, and classed by what it was the first time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from surefoot.agent.transcript import Transcript
from surefoot.backend.base import Backend
from surefoot.errors import SurefootError
from surefoot.lab.workloads import CLASSES, Workload, digest, spread_evenly
from surefoot.lab.workloads.turns import greedy, opening
from surefoot.messages import Message

_MOST_TOKENS = 2048


class RecordedTurns:
    """At most `most` turns of each class, spread evenly over the sessions. No call is run."""

    def __init__(self, paths: Sequence[Path], most: int) -> None:
        found: dict[str, list[tuple[list[Message], int]]] = defaultdict(list)
        for messages in _sessions(paths):
            for index, kind in _replies(messages):
                found[kind].append((messages, index))
        if not found:
            raise SurefootError(f"no reply of the agent is in {', '.join(map(str, paths))}")
        self.prompts = {
            kind: [tuple(messages[:index]) for messages, index in spread_evenly(turns, most)]
            for kind in CLASSES
            if (turns := found[kind])
        }
        self.digest = digest(self.prompts)

    async def make(self, kind: str, repeat: int, backend: Backend) -> Workload:
        blank = await opening(backend, "")
        turn = replace(blank, messages=self.prompts[kind][repeat], sampling=greedy(_MOST_TOKENS))
        return Workload(kind, repeat, turn)


def _sessions(paths: Sequence[Path]) -> Iterator[list[Message]]:
    for path in paths:
        for file in _transcripts_under(path) if path.is_dir() else [path]:
            if file.suffix != ".jsonl":
                raise SurefootError(f"{file} is not a transcript: those end in .jsonl")
            yield Transcript(file.parent, file.stem).messages


def _transcripts_under(folder: Path) -> list[Path]:
    """The agent's records hold other journals beside the sessions."""
    return sorted(folder.rglob("sessions/*.jsonl")) or sorted(folder.glob("*.jsonl"))


def _replies(messages: list[Message]) -> Iterator[tuple[int, str]]:
    known_paths = set()
    for index, message in enumerate(messages):
        if message.role != "assistant":
            continue
        call = next(iter(message.calls), None)
        if call is None:
            yield index, "prose"
        elif call.name == "write":
            yield index, "rewrite" if str(call.arguments.get("path")) in known_paths else "new_code"
        else:
            yield index, "edit" if call.name == "edit" else "tool_call"
        known_paths |= {str(call.arguments.get("path")) for call in message.calls}
