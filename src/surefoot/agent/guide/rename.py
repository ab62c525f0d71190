"""Renames by whole-word replacement, which a small model cannot keep up across files."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from surefoot.agent.guide.data import pattern
from surefoot.agent.guide.outline import TOKEN, defined_names, whole_word
from surefoot.agent.guide.project import Project
from surefoot.agent.guide.task import names_in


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
    """However the task put it, it is a rename if all that the model did was to give a definition another name."""
    was, now = TOKEN.findall(before), TOKEN.findall(draft)
    swaps = {(old, new) for old, new in zip(was, now, strict=True) if old != new} if len(was) == len(now) else set()
    if len(swaps) != 1:
        return None
    old, new = swaps.pop()
    is_defined = old in defined_names(before) - defined_names(draft) or re.search(
        rf"(self|this)\.{re.escape(old)} =", before
    )
    return Rename(old, new, []) if is_defined and new not in was and {old, new} <= set(names_in(task)) else None


async def renamed(rename: Rename, project: Project) -> dict[str, str]:
    """The new text of each file that changes; none if the new name is taken there."""
    users = await project.users_of(rename.old)
    if any(rename.new in defined_names(text) for text in users.values()):
        return {}
    old = whole_word(rename.old)
    return {name: old.sub(rename.new, text) for name, text in users.items() if name in (rename.only_in or users)}
