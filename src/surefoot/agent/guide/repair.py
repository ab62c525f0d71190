"""Takes back what a small model changed besides the task: it drops, rewords and "improves" as it copies."""

import re
from difflib import SequenceMatcher

from surefoot.agent.guide.data import is_kind
from surefoot.agent.guide.echoes import with_other_settings_back
from surefoot.agent.guide.exact import exact_readings, with_addresses_as_given
from surefoot.agent.guide.imports import with_forgotten_imports, without_unused_imports
from surefoot.agent.guide.outline import STRING, WORD, defined_names, definitions, redefinitions, whole_word
from surefoot.agent.guide.relevance import terms_of
from surefoot.agent.guide.review import doubts
from surefoot.agent.guide.task import definitions_to_remove, names_in, only_removes, says, things_to_remove

_SPACES = re.compile(r"^  +(?=\S)", re.MULTILINE)
# A small model's habit, whatever the file or the task says. Code that imports by name would get nothing.
_SOLE_EXPORT = re.compile(r"^(module\.exports = )([\w$]+)(?=;?$)", re.MULTILINE)


def repaired(task: str, name: str, before: str, draft: str) -> str:
    if "default" not in task.lower() and not _SOLE_EXPORT.search(before):
        draft = _SOLE_EXPORT.sub(r"\1{ \2 }", draft)
    if before:
        draft = with_addresses_as_given(task, before, _with_tabs_back(before, draft))
        narrow = with_other_settings_back if is_kind(name, "configuration") else _with_other_code_back
        readings = [narrow(task, before, draft), *exact_readings(task, before, draft)]
        draft = min(readings, key=lambda reading: doubts(task, before, reading))
    if name.endswith(".py"):
        draft = with_forgotten_imports(draft)
        draft = without_unused_imports(draft) if only_removes(task) and says(task, "needless_imports") else draft
    return draft


def _with_tabs_back(before: str, draft: str) -> str:
    """A Makefile breaks without them."""
    if "\n\t" not in before or "\n  " in before or not (indents := _SPACES.findall(draft)):
        return draft
    step = min(map(len, indents))
    return _SPACES.sub(lambda spaces: "\t" * (len(spaces[0]) // step), draft)


def _with_other_code_back(task: str, before: str, draft: str) -> str:
    unwanted = definitions_to_remove(task, before)
    if unwanted or not says(task, "removes"):  # else what is missing may be what was to go
        draft = _with_omissions_back(before, draft)
    for definition in unwanted:
        draft = _without_definition(draft, definition)
    if not (says(task, "adds_code") or says(task, "renames")):
        draft = _without_inventions(task, before, draft)
    for take_back in (_with_unrelated_lines_back, _with_bystanders_back, _with_strings_back):
        # If nothing would be left of the change, it was the change that was meant.
        if (narrower := take_back(task, before, draft)).split() != before.split():
            draft = narrower
    return draft


def _without_inventions(task: str, before: str, draft: str) -> str:
    """Not seeing what to fix, a small model writes another function, which nothing calls."""
    if (old := defined_names(before)) <= defined_names(draft):
        known, new = old.union(names_in(task)), _outermost(draft)
        for name in [name for name in new if name not in known]:
            if not whole_word(name).search(draft.replace(new[name], "")):
                draft = _without_definition(draft, name)
    return draft


def _with_unrelated_lines_back(task: str, before: str, draft: str) -> str:
    """In a removal, a run of changed lines stays changed only if it has to do with the thing to remove."""
    if not only_removes(task):
        return draft
    old, new = before.splitlines(keepends=True), draft.splitlines(keepends=True)
    thing = terms_of(things_to_remove(task))
    runs = [("".join(old[i:j]), "".join(new[k:m])) for _, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes()]
    gone = terms_of(was for was, now in runs if was != now and thing & terms_of([was]) - terms_of([now]))
    spoken_of = thing | (gone - terms_of([draft]))
    return "".join(now if spoken_of & terms_of([was]) or not was.strip() else was for was, now in runs)


def _with_omissions_back(before: str, draft: str) -> str:
    """A reply of only some definitions, or of some twice, means the last of each in place of the old one."""
    old, new = _outermost(before), _outermost(draft)
    is_only_definitions = "".join(new.values()).split() == draft.split()
    is_partial = new and is_only_definitions and old.keys() - new.keys()
    if not (is_partial or redefinitions(draft) > redefinitions(before)):
        return draft
    merged = before
    for name, source in new.items():
        if name not in old and "export" in before:
            return draft  # it would be unreachable
        merged = merged.replace(old[name], source) if name in old else f"{merged.rstrip()}\n\n\n{source}"
    return merged


def _with_bystanders_back(task: str, before: str, draft: str) -> str:
    """If the task names definitions, one that has nothing to do with them stays as it was."""
    old, new = _innermost(before), _innermost(draft)
    named = [name for name in names_in(task) if name in old]
    if not any(old[name] != new.get(name) for name in named):
        return draft
    changed = {name for name in old.keys() & new.keys() if old[name] != new[name]}
    for name in changed - {"__init__", "constructor"}:
        is_related = any(whole_word(each).search(old[name]) or whole_word(name).search(old[each]) for each in named)
        if not is_related and name.lower() not in task.lower() and "\n" in old[name].rstrip():
            draft = draft.replace(new[name], old[name])
    return draft


def _with_strings_back(task: str, before: str, draft: str) -> str:
    said, old_lines, new_lines = task.lower(), set(before.split("\n")), set(draft.split("\n"))
    untouchable = {
        STRING.sub("", line): line
        for line in sorted(old_lines - new_lines)
        if (strings := STRING.findall(line))
        if not any(word in said for _, text in strings for word in WORD.findall(text.lower()))
    }

    def restored(line: str) -> str:
        is_asked_for = line in old_lines or any(text.lower() in said for _, text in STRING.findall(line))
        return line if is_asked_for else untouchable.get(STRING.sub("", line), line)

    return "\n".join(map(restored, draft.split("\n")))


def _without_definition(text: str, name: str) -> str:
    """Its entry in any list of imports or exports goes too."""
    lines = text.splitlines(keepends=True)
    for _, start, end in [each for each in definitions(lines) if each.name == name][:1]:
        while start and not lines[start - 1].strip():
            start -= 1
        del lines[start:end]
    entry = rf"""["']?(?<![\w$.]){re.escape(name)}(?![\w$])["']?"""
    listed = re.compile(rf"^[ \t]*{entry},?\n|{entry}, *|, *{entry}(?= *([}}\])]|$))", re.MULTILINE)
    return listed.sub("", "".join(lines)).lstrip("\n")


def _outermost(text: str) -> dict[str, str]:
    return {name: source for name, source in _sources(text).items() if not source[0].isspace()}


def _innermost(text: str) -> dict[str, str]:
    return {name: source for name, source in _sources(text).items() if len(defined_names(source)) == 1}


def _sources(text: str) -> dict[str, str]:
    lines = text.splitlines(keepends=True)
    return {name: "".join(lines[start:end]) for name, start, end in definitions(lines)}
