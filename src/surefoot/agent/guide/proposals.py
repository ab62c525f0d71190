"""Comes up with ways to do a task: drafts, repaired and reviewed, and carried through to the other files."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

from surefoot.agent.guide.attempts import Attempt, bold_attempts, cautious_attempts
from surefoot.agent.guide.data import is_kind
from surefoot.agent.guide.drafter import Drafter
from surefoot.agent.guide.outline import defined_names
from surefoot.agent.guide.plan import Plan, guess_files
from surefoot.agent.guide.project import Project
from surefoot.agent.guide.rename import rename_asked_for, rename_drafted, renamed, with_name_changed
from surefoot.agent.guide.repair import repaired
from surefoot.agent.guide.review import doubts, flaw
from surefoot.agent.guide.task import says

Changes = dict[str, str]  # the new text of each file

_TRIES = 4  # besides a first look at each file
_TRIES_ON_A_FURTHER_FILE = 2
_MOST_USERS = 5


class Proposer:
    def __init__(self, task: str, plan: Plan, project: Project, drafter: Drafter) -> None:
        self._task = task
        self._plan = plan
        self._project = project
        self._drafter = drafter
        self._references = {name: self._text(name) for name in plan.references}

    async def proposals(self, is_checked: bool) -> AsyncGenerator[Changes, None]:
        """Alternatives for the whole task, likeliest first."""
        targets = self._plan.targets
        asked = says(self._task, "renames") and rename_asked_for(self._task, await self._project.texts(), targets)
        if asked:
            yield await renamed(asked, self._project)
        clues = " ".join([self._task, *self._references.values()])
        if not (names := targets[:1] or await guess_files(clues, self._plan, self._project)):
            return
        files = {name: self._text(name) for name in names}
        attempts = bold_attempts(self._task, files) if is_checked else cautious_attempts(self._task, files, _TRIES)
        references = {} if files[names[0]] else self._references  # only a new file is modelled on others
        async for changes in self._drafts(attempts, references, hold_doubtful=not is_checked):
            yield await self._follow_through(changes)

    async def _drafts(
        self, attempts: Iterable[Attempt], references: Changes, hold_doubtful: bool
    ) -> AsyncGenerator[Changes, None]:
        """Each has no plain flaw, and differs from those before."""
        seen: set[str] = set()
        held: dict[tuple[str, str], int] = {}  # the doubts about each draft that is held back
        for name, view, temperature, doubted in attempts:
            before = self._text(name)
            draft = await self._drafter.draft(self._task, name, view, references, temperature)
            if changes := await self._as_a_rename(name, draft):
                yield changes
                continue
            after = repaired(self._task, name, before, draft)
            if held.get((name, after)) == 1:
                break  # the model stands by it, and the doubt is slight
            if after in seen or flaw(self._task, name, before, after):
                continue
            seen.add(after)
            if hold_doubtful and (count := doubted + doubts(self._task, before, after)):
                held[name, after] = count
            else:
                yield {name: after}
        for name, after in sorted(held, key=held.__getitem__):
            yield {name: after}

    async def _as_a_rename(self, name: str, draft: str) -> Changes:
        """None unless the draft renames something. Whatever else it does stays only if that looks sound."""
        rename = rename_drafted(self._task, self._text(name), draft)
        if not rename or name not in (changes := await renamed(rename, self._project)):
            return {}
        exact = changes[name]
        after = repaired(self._task, name, exact, with_name_changed(draft, rename))
        is_sound = not (flaw(self._task, name, exact, after) or doubts(self._task, exact, after))
        return changes | {name: after} if is_sound else changes

    async def _follow_through(self, changes: Changes) -> Changes:
        """Each further file is drafted in the light of those before it, and may need no change."""
        for name in self._plan.targets[1:]:
            changes = await self._further(name, changes) | changes
        gone = [word for name in changes for word in defined_names(self._text(name)) - defined_names(changes[name])]
        for word in sorted(gone):
            for name in await self._users_of(word):
                further = await self._further(name, changes)
                if name in further and further[name].count(word) < self._text(name).count(word):
                    changes = further | changes
        return changes

    async def _further(self, name: str, changes: Changes) -> Changes:
        if name in changes:
            return {}
        attempts = cautious_attempts(self._task, {name: self._text(name)}, _TRIES_ON_A_FURTHER_FILE)
        async with aclosing(self._drafts(attempts, changes, hold_doubtful=True)) as drafts:
            return await anext(drafts, {})

    async def _users_of(self, definition: str) -> list[str]:
        """Without tests, which say what is wanted, and without files that have a definition of that name too."""
        users = await self._project.users_of(definition)
        names = [name for name, text in users.items() if definition not in defined_names(text)]
        return [name for name in names if name not in self._references and not is_kind(name, "test")][:_MOST_USERS]

    def _text(self, name: str) -> str:
        return self._project.text(name) or ""
