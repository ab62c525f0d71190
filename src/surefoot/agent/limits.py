"""The agent's budgets, all derived from the backend's real window."""

from typing import Self

from surefoot.context.clip import head_and_tail
from surefoot.messages import Value
from surefoot.settings.agent import AgentSettings

_MARKER_CHARS = 70


class Limits(Value):
    """A token is about three characters of code, so `window // 2` characters are a sixth of the window."""

    read_lines: int
    output_chars: int  # of any tool
    rules_chars: int  # AGENTS.md
    diff_chars: int
    attachment_chars: int  # all attachments and piped input together
    attaches_named_files: bool  # and not only those with an @

    @classmethod
    def of(cls, window: int, settings: AgentSettings) -> Self:
        return cls(
            read_lines=settings.read_lines or min(window // 32, 2000),
            output_chars=settings.read_chars or min(window // 2, 50_000),
            rules_chars=min(window // 4, 16_000),
            diff_chars=min(window // 8, settings.git_diff_chars),
            attachment_chars=min(window * 3 // 4, 60_000),
            attaches_named_files=settings.attach,
        )

    def bounded(self, output: str) -> str:
        return within(output, self.output_chars)


def within(text: str, chars: int) -> str:
    """Both ends of the text, in at most `chars` with the marker between them."""
    return text if len(text) <= chars else head_and_tail(text, max(0, chars - _MARKER_CHARS))
