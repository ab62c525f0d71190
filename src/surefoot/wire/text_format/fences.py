"""Where a fence ends, when what it holds may have fences of its own."""

import re

FENCE_LINE = re.compile(r"(?P<ticks>`{3,})\s*+(?P<language>[^`]+)?")


class Fence:
    """An open fence. One that names a language nests inside a fence of the same width."""

    def __init__(self, ticks: str) -> None:
        self.ticks = ticks
        self._depth = 1

    def closed_by(self, line: str) -> bool:
        if (match := FENCE_LINE.fullmatch(line)) and match["ticks"] == self.ticks:
            self._depth += 1 if match["language"] else -1
        return not self._depth


class ValueFence(Fence):
    """A fence that can be read past its end, in case the bare line that seemed to close it opened a nested one."""

    def __init__(self, ticks: str) -> None:
        super().__init__(ticks)
        self.held: list[str] = []  # the latest line that could close it, and all since

    def take(self, line: str) -> list[str]:
        """The lines that are now known to be inside."""
        if self.closed_by(line):
            inside, self.held, self._depth = self.held, [line], 2
            return inside
        if not self.held:
            return [line]
        self.held.append(line)
        return []
