"""The project's text files, as they were before the guide changed any."""

from collections.abc import Iterable
from contextlib import suppress

from surefoot.agent.guide.outline import whole_word
from surefoot.agent.guide.task import COMPOUND_NAME, calls_in, quotes_in
from surefoot.agent.mentions import project_file
from surefoot.agent.tools.base import ToolError
from surefoot.agent.tools.search import text_files
from surefoot.agent.tools.textfile import TextFile
from surefoot.agent.workspace import Workspace

_MOST_FILES = 2000
_LARGEST_RANKED_BYTES = 300_000


class Project:
    def __init__(self, workspace: Workspace, task: str) -> None:
        self._workspace = workspace
        self._task = task
        self._files: dict[str, str | None] = {}
        self._searched = False

    def text(self, name: str) -> str | None:
        """`None` if the project has no such text file."""
        if name not in self._files:
            self._files[name] = None
            if path := project_file(self._workspace.gate.boundary, name):
                with suppress(ToolError, OSError):
                    self._files[name] = TextFile.load(path, name).shown
        return self._files[name]

    async def texts(self) -> dict[str, str]:
        """The files worth ranking: all, or of a large project those that hold a name or a quote from the task."""
        if not self._searched:
            self._searched = True
            names = await text_files(self._workspace)
            if len(names) > _MOST_FILES:
                clues = [*COMPOUND_NAME.findall(self._task), *calls_in(self._task), *quotes_in(self._task)]
                names = await self._holding(clues) if clues else []
            for name in names[:_MOST_FILES]:
                with suppress(OSError):
                    if (self._workspace.project / name).stat().st_size <= _LARGEST_RANKED_BYTES:
                        self.text(name)
        return {name: text for name, text in self._files.items() if text is not None}

    async def users_of(self, word: str) -> dict[str, str]:
        """Every file that has the word, however large it or the project is."""
        texts = {name: self.text(name) or "" for name in [*self._files, *await self._holding([word])]}
        return {name: text for name, text in texts.items() if whole_word(word).search(text)}

    async def _holding(self, words: Iterable[str]) -> list[str]:
        return await text_files(self._workspace, "|".join(whole_word(word).pattern for word in words))
