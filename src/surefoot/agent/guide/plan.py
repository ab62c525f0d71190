"""Which files a task is about."""

from surefoot.agent.guide.data import is_kind, language_of, pattern
from surefoot.agent.guide.outline import WORD, defined_names
from surefoot.agent.guide.project import Project
from surefoot.agent.guide.relevance import by_relevance
from surefoot.agent.guide.task import COMPOUND_NAME, says
from surefoot.agent.mentions import mentions_in
from surefoot.messages import Value

_MOST_GUESSES = 3
_MOST_TESTS = 5


class Plan(Value):
    targets: list[str]  # each is to change; with none, the first guess that the model can change will do
    references: list[str]  # left alone
    run: list[str]  # named as what was run, so the fault may well lie in something that they call
    tests: list[str]  # they should pass


async def make_plan(task: str, project: Project) -> Plan | None:
    """`None` if there is no file to work on, or the task moves or deletes a whole file, which is for the shell."""
    existing, new = await _named_files(task, project)

    def introduced_as(key: str) -> list[str]:
        return [name for name, lead in existing.items() if pattern(key).search(lead)]

    if introduced_as("whole_file") or not (existing or new or await project.texts()):
        return None
    tests = [] if new else await _failing_tests(task, list(existing), project)
    models_for_new = [name for name in existing if new and name not in introduced_as("updates")]
    references = list(dict.fromkeys([*introduced_as("reference"), *models_for_new, *tests]))
    run = [*introduced_as("runs"), *introduced_as("traceback_frame")[:-1]]
    return Plan([*new, *(name for name in existing if name not in references + run)], references, run, tests)


async def guess_files(clues: str, plan: Plan, project: Project) -> list[str]:
    """Files that define a name in the clues, then those most like them, then one that the best of them uses."""
    texts = await project.texts()
    sources = {name: texts[name] for name in texts if name not in plan.references and not is_kind(name, "test")}
    ranked = by_relevance(clues, sources) or (list(sources) if len(sources) <= _MOST_GUESSES else [])
    named = set(COMPOUND_NAME.findall(clues))
    guesses = sorted(ranked, key=lambda name: named.isdisjoint(defined_names(sources[name])))[:_MOST_GUESSES]
    guesses[1:] = [name for name in guesses[1:] if not is_kind(name, "prose")]
    guesses.sort(key=plan.run.__contains__)
    if not guesses or is_kind(guesses[0], "configuration"):
        return guesses
    used = set(WORD.findall(sources[guesses[0]]))
    callees = [name for name, text in sources.items() if name not in guesses and used & defined_names(text)]
    return [*guesses, *callees[:1]]


async def _named_files(task: str, project: Project) -> tuple[dict[str, str], list[str]]:
    """The existing files, each with the words that lead up to it, and those that are to be made."""
    existing: dict[str, str] = {}
    new = []
    for name, _ in mentions_in(task):
        if project.text(name) is not None:
            found = [name]
        elif " " not in name and language_of(name) and name.lower() != "node.js":
            found = [path for path in await project.texts() if path.endswith(f"/{name}")]
            new += [name] if not found and says(task, "makes_a_file") else []
        else:
            continue
        existing |= {path: task[: task.index(name)] for path in found[:1]}
    return existing, new


async def _failing_tests(task: str, named: list[str], project: Project) -> list[str]:
    if not (says(task, "about_tests") and says(task, "failing")):
        return []
    if tests := [name for name in named if is_kind(name, "test")]:
        return tests
    texts = {name: text for name, text in (await project.texts()).items() if is_kind(name, "test")}
    return list(dict.fromkeys([*by_relevance(task, texts), *texts]))[:_MOST_TESTS]
