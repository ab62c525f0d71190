"""Keeps the agent at work on one server, through conversations of several tasks each."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from surefoot.engine.running.server import Server
from surefoot.errors import BackendError
from surefoot.lab.arms import Arm, Running
from surefoot.lab.doctor.triage import diagnose_log
from surefoot.lab.matrix import warm_up
from surefoot.lab.meter import Clock, Meter, measure
from surefoot.lab.soak.record import PROBES, Episode, Soak
from surefoot.lab.tasks.runner import Attempt, attempt_in_turn
from surefoot.lab.tasks.task import Task, load_tasks
from surefoot.lab.workloads.turns import QUICK, Turns, greedy
from surefoot.messages import GuardReport
from surefoot.settings import Settings

STALL_SECONDS = 10  # of silence in the middle of a reply
_MOST_STEPS = 8  # for one task; a weak model that goes round in circles would use up the whole soak
_MOST_TOKENS = 768


class Regimen(NamedTuple):
    tasks: int
    per_conversation: int = 4
    time_limit: float = 90  # seconds for one task

    def conversations(self) -> list[list[Task]]:
        """The kinds of task take turns, so that a short soak has many of them."""
        suite = [task for task in load_tasks("tune") if not task.missing_interpreter]
        by_kind = [[task for task in suite if task.kind == kind] for kind in sorted({task.kind for task in suite})]
        mixed = [task for row in itertools.zip_longest(*by_kind) for task in row if task]
        tasks = list(itertools.islice(itertools.cycle(mixed), self.tasks))
        return [tasks[start : start + self.per_conversation] for start in range(0, self.tasks, self.per_conversation)]


async def blank_soak(arm: Arm) -> Soak:
    name, lineage, _ = await arm.identify()
    return Soak(name, lineage)


async def run_soak(
    arm: Arm, soak: Soak, regimen: Regimen, settings: Settings, on_episode: Callable[[], None] = lambda: None
) -> None:
    """Fills `soak` in as it goes, so that it may be cancelled at any time."""
    settings = replace(settings, agent=replace(settings.agent, max_steps=_MOST_STEPS))
    settings = replace(settings, guard=replace(settings.guard, guard=True, min_tool_tokens=0))
    async with arm.start() as running:
        await warm_up(running.backend)
        meter = Meter(running.backend)
        try:
            await _probe(running, soak, settings)
            for tasks in regimen.conversations():
                turns = attempt_in_turn(tasks, meter, settings, regimen.time_limit, greedy(_MOST_TOKENS))
                async with aclosing(turns) as attempts:
                    async for attempt in attempts:
                        soak.episodes.append(episode_of(attempt, meter.clocks, running.server))
                        meter.clocks.clear()
                        on_episode()
                await _probe(running, soak, settings)
        except BackendError as failure:
            soak.failure = str(failure)
        finally:
            if running.server:
                with running.server.log.open("rb") as log:
                    soak.signatures = [finding.name for finding in diagnose_log(log).findings]


async def _probe(running: Running, soak: Soak, settings: Settings) -> None:
    """The speed of the tasks themselves depends on how much they copy, so drift is measured on prose."""
    for _ in range(PROBES):
        workload = await Turns(QUICK, seed=0).make("prose", len(soak.probe_speeds), running.backend)
        sample, _ = await measure(running.backend, workload, settings.guard)
        if speed := sample.generation.rate:
            soak.probe_speeds.append(speed)


def episode_of(attempt: Attempt, clocks: Sequence[Clock], server: Server | None) -> Episode:
    return Episode(
        task=attempt.task,
        solved=attempt.solved,
        outcome=attempt.outcome,
        seconds=attempt.seconds,
        replies=attempt.steps,
        malformed=sum(finished.guard.malformed for finished in attempt.finishes),
        retries=sum(_retries(finished.guard) for finished in attempt.finishes),
        stalls=sum(clock.longest_pause > STALL_SECONDS for clock in clocks),
        memory_bytes=_memory(server) if server else None,
    )


def _retries(report: GuardReport) -> int:
    """Nothing is asked again after the last fault of a turn that was given up."""
    return len(report.faults[:-1] if report.exhausted else report.faults)


def _memory(server: Server) -> int | None:
    with suppress(psutil.Error):
        process = psutil.Process(server.pid)
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
    return None
