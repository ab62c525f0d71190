"""Renames by whole-word replacement, which a small model cannot keep up across files."""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import NamedTuple

from surefoot.agent.guide.data import pattern
from surefoot.agent.guide.outline import defined_names, whole_word
from surefoot.agent.guide.project import Project
from surefoot.agent.guide.task import names_in, says

_ATTRIBUTE = re.compile(r"\b(?:self|this)\.(\w+) =")
_LIBRARY = re.compile(r"""^import (\w+)$|(\w+)(?: = require\(| from )["'][^.]""", re.MULTILINE)
_JAVASCRIPT_GLOBALS = ("Array", "Date", "JSON", "Math", "Number", "Object", "Promise", "console", "process")


class Rename(NamedTuple):
    old: str
    new: str
    only_in: list[str]  # empty for the whole project


def rename_asked_for(task: str, texts: Mapping[str, str], named_files: list[str]) -> Rename | None:
    """`None` unless the task plainly gives one old and one new name."""

    def is_used(name: str) -> bool:
        return any(map(whole_word(name).search, texts.values()))

    names = names_in(task)
    defined = set().union(*map(defined_names, texts.values()))
    fresh = [name for name in dict.fromkeys(pattern("new_name").findall(task)) if name in names and name not in defined]
    fresh = [name for name in fresh if not name.islower() or "_" in name] or fresh[:1]
    if len(fresh) != 1:
        return None
    earlier = [name for name in names[: names.index(fresh[0])] if is_used(name)]
    subjects = [name for name in earlier if name not in pattern("place").findall(task)] or earlier
    subjects = [name for name in subjects if name in defined] or subjects
    # The new name of a variable could be that of another, which `defined` does not list.
    if len(subjects) != 1 or (subjects[0] not in defined and is_used(fresh[0])):
        return None
    return Rename(subjects[0], fresh[0], [] if subjects[0] in defined else named_files)


def rename_drafted(task: str, before: str, draft: str) -> Rename | None:
    """However the task put it, it is a rename if the model gave one definition or attribute another name."""
    was, now = (defined_names(text) | set(_ATTRIBUTE.findall(text)) for text in (before, draft))
    if len(was - now) != 1 or len(now - was) != 1 or not (was ^ now) <= set(names_in(task)):
        return None
    rename = Rename((was - now).pop(), (now - was).pop(), [])
    renamed_lines = set(with_name_changed(before, rename).splitlines()) - set(before.splitlines())
    is_replacement = says(task, "removes") or renamed_lines.isdisjoint(draft.splitlines())
    return None if is_replacement else rename


async def renamed(rename: Rename, project: Project) -> dict[str, str]:
    """The new text of each file that changes; none if the new name is taken there."""
    users = await project.users_of(rename.old)
    if any(rename.new in defined_names(text) for text in users.values()):
        return {}
    own = {part for name in await project.texts() for part in PurePath(name).with_suffix("").parts}
    texts = {name: with_name_changed(users[name], rename, own) for name in users if name in (rename.only_in or users)}
    return {name: text for name, text in texts.items() if text != users[name]}


def with_name_changed(text: str, rename: Rename, own_modules: Collection[str] = ()) -> str:
    """In `json.load` the name is a library's, and stays."""
    libraries = {*_JAVASCRIPT_GLOBALS, *map("".join, _LIBRARY.findall(text))}.difference(own_modules)
    not_a_librarys = "".join(rf"(?<!\b{name}\.)" for name in libraries)
    return re.sub(not_a_librarys + whole_word(rename.old).pattern, rename.new, text)
