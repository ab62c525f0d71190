"""What can be done with a project's stored conversations without a model."""

from contextlib import suppress
from pathlib import Path

from surefoot.agent.records import records_folder
from surefoot.agent.transcript import Transcript, list_sessions
from surefoot.agent.undo import restore
from surefoot.agent.wording import say
from surefoot.errors import SurefootError

_NAMED_FILES = 20


def sessions_folder(project: Path) -> Path:
    return records_folder(project) / "sessions"


def find_session(project: Path, session: str = "") -> str:
    """By default the newest."""
    for stored in list_sessions(sessions_folder(project)):
        if session in ("", stored.id):
            return stored.id
    raise SurefootError(f"there is no session {session or 'to continue'} in {project}")


def undo(project: Path, transcript: Transcript | None = None) -> restore.Undone:
    """Tells a conversation, by default the newest, or its model would take the changes for granted."""
    undone = restore.undo(project)
    if not undone.restored:
        return undone
    with suppress(SurefootError):  # the files are back even if there is no conversation to tell
        transcript = transcript or Transcript(sessions_folder(project), find_session(project))
        if transcript.messages:
            with transcript.writing():
                transcript.abandon_calls()
                transcript.note(say("undone", names=", ".join(undone.restored[:_NAMED_FILES])))
    return undone
