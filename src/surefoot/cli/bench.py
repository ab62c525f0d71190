"""`surefoot bench`."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from surefoot.cli import lab
from surefoot.cli.output import say
from surefoot.cli.progress import reporter
from surefoot.settings import Settings
from surefoot.storage import folder, read_json, write_atomically

if TYPE_CHECKING:
    from surefoot.lab.bench import Plan
    from surefoot.lab.results import Result
    from surefoot.lab.tasks.task import Task

_IN_USE = ""  # as the name of a profile
_USUAL_PROFILES = ("none", _IN_USE, "balanced", "spec-default")
_QUICK_TASKS = 6


class Wanted(NamedTuple):
    """The options that say what to ask the model."""

    quick: bool
    classes: list[str]
    repeats: int | None
    seed: int | None
    depth: int | None
    transcripts: tuple[Path, ...]
    tasks: bool
    half: str
    time_limit: float


def _print_schema(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        import json

        from surefoot.lab.results import schema

        click.echo(json.dumps(schema(), indent=2))
        context.exit()


@click.command("bench")
@lab.list_option("--profile", "--profiles", "profiles", help="The matrix; the first is the baseline.")
@click.option("--quick", is_flag=True, help="Shorter turns and fewer repeats.")
@lab.list_option("--classes", help="Of tool_call, edit, rewrite, new_code, prose, long_context. Default: all.")
@click.option("--repeats", type=click.IntRange(min=1), help="Turns of each class. Default: 4; 3 if quick; 1 of a task.")
@click.option("--seed", type=int, help="Draws the content. Default: 1, but new each time for an upstream.")
@click.option("--depth", type=click.IntRange(1, 1_000_000), help="Tokens of files in a long-context turn.")
@click.option(
    "--transcripts",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Measure on your own sessions: a transcript, or a folder of them.",
)
@click.option("--tasks", is_flag=True, help="Set the agent on the task suite, and measure time per solved task.")
@click.option("--half", type=click.Choice(["report", "tune", "all"]), default="report", help="Of the task suite.")
@click.option("--time-limit", type=lab.duration, default="60s", metavar="TIME", help="For one task. [default: 60s]")
@click.option("--out", type=lab.NEW_FILE, help="Write the result here as JSON. Default: among Surefoot's records.")
@click.option("--html", type=lab.NEW_FILE, help="Write a report with charts.")
@click.option("--show", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Show a stored result.")
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of a result.",
)
@lab.with_lab_settings
def command(
    settings: Settings, profiles: list[str], out: Path | None, html: Path | None, show: Path | None, **wanted: Any
) -> None:
    """Measure speculation profiles on agent turns, or an --upstream as it is.

    Without --profile, the matrix is none, the profile in use, balanced and spec-default.

    \b
    Examples:
      surefoot bench --quick --html report.html
      surefoot bench --profile none,balanced --classes edit,rewrite --out a.json
      surefoot bench --upstream http://localhost:8080 --tasks
    """
    from surefoot.lab.arms import choose_arms
    from surefoot.lab.bench import Bench
    from surefoot.lab.results import Result

    if show:
        _present(read_json(show, Result), html)
        return
    plan = _plan(Wanted(**wanted), settings)
    path = out or folder("state") / "results" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.json"
    for file in filter(None, (path, html)):
        file.parent.mkdir(parents=True, exist_ok=True)

    async def measure() -> None:
        usual = [_IN_USE] if wanted["tasks"] else _USUAL_PROFILES
        bench = await Bench.prepare(await choose_arms(settings, profiles, usual, reporter()), plan, path)
        try:
            with reporter().progress("Measuring") as advance:
                await bench.run(advance)
        finally:
            if bench.done:
                _present(bench.result, html)
                say(f"\nResult: {path}")

    lab.run(measure())


def _plan(wanted: Wanted, settings: Settings) -> "Plan":
    from msgspec.structs import replace

    from surefoot.lab import bench
    from surefoot.lab.workloads import CLASSES
    from surefoot.lab.workloads.transcripts import RecordedTurns
    from surefoot.lab.workloads.turns import FULL, QUICK, Turns, new_seed

    if unknown := [name for name in wanted.classes if name not in CLASSES]:
        raise click.BadParameter(f"there is no {unknown[0]!r}; use {', '.join(CLASSES)}", param_hint="--classes")
    if wanted.tasks and (wanted.transcripts or wanted.classes):
        raise click.UsageError("--tasks cannot be combined with --transcripts or --classes")
    if (seed := wanted.seed) is None:
        seed = new_seed() if settings.backend.upstream else 1  # an upstream's caches would remember the last run
    if wanted.tasks:
        return bench.plan_tasks(_tasks(wanted), wanted.repeats or 1, seed, wanted.time_limit, settings)
    size = QUICK if wanted.quick else FULL
    size = replace(size, repeats=wanted.repeats or size.repeats, context_tokens=wanted.depth or size.context_tokens)
    classes = [name for name in CLASSES if name in (wanted.classes or CLASSES)]
    if wanted.transcripts:
        return bench.plan_transcripts(RecordedTurns(wanted.transcripts, size.repeats), classes, settings)
    return bench.plan_turns(Turns(size, seed), classes, settings)


def _tasks(wanted: Wanted) -> "list[Task]":
    from surefoot.lab.tasks.task import load_tasks
    from surefoot.lab.workloads import spread_evenly

    tasks = [task for task in load_tasks() if wanted.half in ("all", task.half)]
    if lacking := {task.missing_interpreter for task in tasks if task.missing_interpreter}:
        reporter().notice(f"Leaving out the tasks that need {', '.join(sorted(lacking))}.")
    tasks = [task for task in tasks if not task.missing_interpreter]
    return spread_evenly(tasks, _QUICK_TASKS) if wanted.quick else tasks


def _present(result: "Result", html: Path | None) -> None:
    if html:
        from surefoot.lab.report import render_report

        write_atomically(html, render_report(result).encode())
    lab.show_result(result)
