"""The coding agent's commands, and the hook."""

import itertools
import json
import shutil
import time

from benchmarks.scale.inputs import CHANGED_FILE, SMALL_WINDOW, long_turn, repository, transcript
from benchmarks.scale.stage import Case
from benchmarks.scale.terminal import PROMPT, chat
from benchmarks.support.requests import source
from tests.support.upstream import Upstream, calls, render, says

LINES_IN_A_KB = 32


async def run(stage, task, replies, *flags, stdin=""):
    """Seconds for the whole of a turn that ends with "Done.", and the prompts that the server got."""
    async with Upstream(*replies, says("Done."), window=SMALL_WINDOW) as upstream:
        seconds = await stage.surefoot("run", task, "--upstream", upstream.url, *flags, prints="Done.", stdin=stdin)
    return seconds, [render(request) for request in upstream.requests]


async def help_page(stage, _):
    while True:
        yield {"`--help`": await stage.surefoot("--help", prints="Commands")}


async def completion(stage, _):
    stage.environment |= {"_SUREFOOT_COMPLETE": "bash_complete", "COMP_WORDS": "surefoot run --per", "COMP_CWORD": "2"}
    while True:
        yield {"Shell completion": await stage.surefoot(prints="--permissions")}


async def tools(stage, files):
    """A tool's time is that between two requests, so a command's includes the scans for undo before and after it."""
    stage.project = repository(stage.shared, files)
    script = [
        ("`run`, to its first request", "CHANGED", calls("search", pattern=f"load_{files - 1}\\b")),
        ("`run`: a search", f"file{files - 1}.py", calls("bash", command="expr 1000 + 1")),
        ("`run`: the project's first command", "1001", calls("bash", command="expr 1000 + 2")),
        ("`run`: a later command", "1002", says("Done.")),
    ]

    def reply(request):
        _, evidence, answer = script[len(times) - 1]
        times.append(time.perf_counter())
        found.append(evidence in render(request))
        return answer

    while True:
        shutil.rmtree(stage.home)
        times, found = [time.perf_counter()], []
        await run(stage, "Look at the change.", [reply] * len(script))
        assert found == [True] * len(script), found
        yield {row: end - start for (row, *_), (start, end) in zip(script, itertools.pairwise(times), strict=True)}


async def edit(stage, kilobytes):
    path, text = stage.project / "loaders.py", "def load_all():\n" + source(0, kilobytes * LINES_IN_A_KB)
    replies = [calls("read", path=path.name), calls("edit", path=path.name, old="def load_all", new="def load_each")]
    while True:
        path.write_text(text)
        seconds, _ = await run(stage, "Rename the loader.", replies)
        assert path.read_text().startswith("def load_each")
        yield {"`run` that reads and edits a Python file": seconds}


async def piped(stage, kilobytes):
    log = source(0, kilobytes * LINES_IN_A_KB) + "The last line."
    while True:
        seconds, prompts = await run(stage, "Why does this fail?", [], stdin=log)
        assert "The last line." in prompts[0]
        yield {"`run` with piped input": seconds}


async def turn(stage, steps):
    while True:
        yield {"`run` through a whole turn, compacting": await long_turn(stage, steps)}


async def guided(stage, task):
    """Seconds for a turn that changes the repository's changed file once more."""
    path = stage.project / CHANGED_FILE
    before, after = path.read_text(), "CHANGED = False\n"
    async with Upstream(says(f"{CHANGED_FILE}\n```python\n{after}```")) as upstream:
        seconds = await stage.surefoot("run", task, "--guide", "on", "--upstream", upstream.url, prints="Changed")
    assert path.read_text() == after
    path.write_text(before)
    return seconds


async def guide(stage, files):
    stage.project = repository(stage.shared, files)
    while True:
        yield {"`run --guide on`, given the file": await guided(stage, f"Set CHANGED to False in {CHANGED_FILE}.")}


async def guide_search(stage, files):
    stage.project = repository(stage.shared, files)
    while True:
        yield {"`run --guide on`, finding the file": await guided(stage, "Set `CHANGED` to False.")}


async def interactive(stage, files):
    stage.project = repository(stage.shared, files)
    async with Upstream() as upstream:
        while True:
            async with chat(stage, "--upstream", upstream.url) as terminal:
                prompt = await terminal.shows("window", PROMPT)
                terminal.type(f"@file{files - 1}")
                offered = await terminal.shows(f"/file{files - 1}.py")
            yield {"`surefoot`, to its prompt": prompt, "`surefoot`: the first `@` completion": offered}


async def resume(stage, steps):
    await transcript(stage, steps)
    async with Upstream(window=SMALL_WINDOW) as upstream:
        while True:
            headless, prompts = await run(stage, "Go on.", [], "--continue")
            assert "Read the notes." in prompts[-1]
            async with chat(stage, "--continue", "--upstream", upstream.url) as terminal:
                prompt = await terminal.shows("Resumed", PROMPT)
            yield {"`run --continue`": headless, "`surefoot --continue`, to its prompt": prompt}


async def sessions(stage, count):
    path = await transcript(stage, 50)
    for number in range(1, count):
        shutil.copy(path, path.with_stem(f"copy-{number}"))
    while True:
        seconds, prompts = await run(stage, "Go on.", [], "--continue")
        assert "Read the notes." in prompts[-1]
        yield {"`run --continue`": seconds}


async def undo(stage, files):
    originals = {stage.project / f"file{number}.py": source(number, 15) for number in range(files)}
    for path, text in originals.items():
        path.write_text(text)
    while True:
        await run(stage, "Mark the files.", [calls("bash", command='for f in *.py; do echo "#" >> $f; done')])
        seconds = await stage.surefoot("undo", prints=f"Restored file{files - 1}.py")
        assert all(path.read_text() == text for path, text in originals.items())
        yield {"`undo`": seconds}


async def trust(stage, scripts):
    names = [f"check{number}.sh" for number in range(scripts)]
    for name in names:
        (stage.project / name).write_text("exit 0\n")
    (stage.project / ".surefoot.toml").write_text("".join(f'[[hooks]]\ncommand = "sh {name}"\n' for name in names))
    while True:
        yield {"`trust`": await stage.surefoot("trust", prints=f"It runs the script {names[-1]}")}


async def hook(stage, kilobytes):
    """The denied command comes last, so all before it must be read."""
    text = source(0, kilobytes * LINES_IN_A_KB)
    scripts = {
        "`hook`: a here-document": f"cat > loaders.py <<'END'\n{text}END\n",
        "`hook`: one quoted argument": f"python -c '{text}'\n",
        "`hook`: a command on every line": 'cp -r "old/file.txt" new/files/\n' * kilobytes * LINES_IN_A_KB,
    }

    def block(script):
        event = json.dumps({"tool_name": "Bash", "tool_input": {"command": f"{script}terraform apply"}})
        return stage.surefoot("hook", "--deny-commands", "terraform apply", stdin=event, status=2, prints="deny list")

    while True:
        yield {row: await block(script) for row, script in scripts.items()}


REPOSITORY = "{:,} files", (500, 50_000)
CASES = [
    Case(help_page),
    Case(completion),
    Case(tools, *REPOSITORY),
    Case(guide, *REPOSITORY),
    Case(guide_search, "{:,} files", (20, 50_000)),
    Case(interactive, *REPOSITORY),
    Case(edit, "{:,} kB", (10, 1000)),
    Case(piped, "{:,} kB", (10, 9000)),
    Case(turn, "{:,} steps", (10, 300)),
    Case(resume, "{:,} steps", (50, 5000)),
    Case(sessions, "{:,} sessions", (2, 2000)),
    Case(undo, "{:,} changed files", (5, 2000)),
    Case(trust, "{:,} hooks", (2, 200)),
    Case(hook, "{:,} kB", (1, 2000)),
]
