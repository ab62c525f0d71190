"""Repositories and transcripts."""

import functools
import subprocess
import time

from benchmarks.support.requests import source
from tests.support.upstream import Upstream, calls, says

CHANGED_FILE = "package0/module0/file0.py"
STEPS_IN_A_TURN = 50
SMALL_WINDOW = 8192  # a turn outgrows it several times

_GIT = ("git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0")


@functools.cache
def repository(parent, files):
    """Each file differs from the rest, and one has a change that is not committed."""
    project = parent / f"repository-{files}"
    for number in range(files):
        path = project / f"package{number // 1000}/module{number // 50}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def load_{number}():\n" + source(number % 50, 15))
    time.sleep(1)  # git rereads files that are as new as its index
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Start")):
        subprocess.run([*_GIT, *arguments], cwd=project, check=True)
    (project / CHANGED_FILE).write_text("CHANGED = True\n")
    return project


async def long_turn(stage, steps):
    """Seconds for a turn that reads a page of a file at each step."""
    (stage.project / "notes.py").write_text(source(0, steps + 40))
    pages = iter(range(1, steps + 1))

    def reply(request):
        if request.get("tool_choice") == "none":
            return says("Read some pages.")  # a summary
        return calls("read", path="notes.py", offset=page, limit=40) if (page := next(pages, 0)) else says("All read.")

    async with Upstream(reply, window=SMALL_WINDOW) as upstream:
        arguments = "--upstream", upstream.url, "--max-steps", steps + 1
        return await stage.surefoot("run", "Read the notes.", *arguments, prints="All read.")


async def transcript(stage, steps):
    """The project's one session: a real turn, with its compactions, repeated until it has that many steps."""
    await long_turn(stage, STEPS_IN_A_TURN)
    (path,) = stage.home.rglob("sessions/*.jsonl")
    header, turn = path.read_bytes().split(b"\n", 1)
    path.write_bytes(header + b"\n" + turn * (steps // STEPS_IN_A_TURN))
    return path
