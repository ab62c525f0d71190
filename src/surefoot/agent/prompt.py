"""Puts the prompt together. The system text holds nothing that varies between tasks, so the engine's cache keeps it."""

import functools
import logging
from collections.abc import Iterator
from pathlib import Path

from surefoot.agent.boundary import Boundary
from surefoot.agent.git import Snapshot
from surefoot.agent.limits import Limits, within
from surefoot.agent.mentions import Mention, mentions_in, project_file
from surefoot.agent.tools.base import ToolError
from surefoot.agent.tools.textfile import MAX_BYTES, TextFile
from surefoot.agent.wording import WORDING, say
from surefoot.messages import Message, Note, Text, Value
from surefoot.wire.text_format import fenced

_RULES_FILES = ("AGENTS.md", "CLAUDE.md")


class Opening(Value):
    message: Message
    attached: dict[Path, TextFile]  # those shown whole


def fixed_text(native_tools: bool) -> str:
    return "\n\n".join(WORDING[part] for part in (["system"] if native_tools else ["system", "text_format_example"]))


def system_text(system: str, boundary: Boundary, limits: Limits) -> str:
    """`system`, and then the project's own instructions."""
    for name in _RULES_FILES:
        if path := project_file(boundary, name):
            try:
                rules = within(TextFile.load(path, name).shown, limits.rules_chars)
                if rules.strip():
                    return f"{system}\n\n{say('project_rules', name=name, text=rules)}"
            except ToolError:
                _warn_once(f"Ignoring {path}: save it as UTF-8 text with no NUL bytes, under {MAX_BYTES // 2**20} MiB.")
            except OSError as problem:
                _warn_once(f"Ignoring {path}: {problem.strerror}.")
        elif (link := boundary.project / name).is_symlink():
            _warn_once(f"Ignoring {link}: it is a link that leads to no file in the project.")
    return system


@functools.cache
def _warn_once(warning: str) -> None:
    logging.getLogger("surefoot.rules").warning("%s", warning)


def opening(task: str, piped: str, snapshot: Snapshot | None, boundary: Boundary, limits: Limits) -> Opening:
    """The first message of a turn: what the program adds, and then the user's words."""
    notes = list(_git_notes(snapshot, limits)) if snapshot else []
    room = limits.attachment_chars
    if piped:
        notes.append(say("piped", fenced=fenced(within(piped, room * 2 // 3))))
        room -= len(notes[-1])
    attached = {}
    for path, (name, explicit) in _named_files(task, boundary).items():
        if not (explicit or limits.attaches_named_files):
            continue
        try:
            if (size := path.stat().st_size) > room:
                raise ToolError("too_long_to_attach", size=size)
            attached[path] = file = TextFile.load(path, name)
            notes.append(say("attachment", name=name, fenced=fenced(file.shown)))
            room -= len(notes[-1])
        except (ToolError, OSError) as problem:
            if explicit:
                notes.append(say("not_attached", name=name, problem=problem))
    return Opening(Message("user", (*map(Note, notes), Text(task))), attached)


def _git_notes(snapshot: Snapshot, limits: Limits) -> Iterator[str]:
    yield say("git_status", status=within(snapshot.status.rstrip(), limits.diff_chars // 2))
    if snapshot.diff:
        yield say("git_diff", diff=within(snapshot.diff.rstrip(), limits.diff_chars))


def _named_files(task: str, boundary: Boundary) -> dict[Path, Mention]:
    found: dict[Path, Mention] = {}
    for mention in mentions_in(task):
        if path := project_file(boundary, mention.name):
            found.setdefault(path, mention)
    return found
