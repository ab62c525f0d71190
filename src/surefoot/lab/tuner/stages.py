"""The tuner's stages. Each ends at a fixed share of the budget, and time that one leaves goes to the next."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from surefoot.engine.reporter import readable_time
from surefoot.engine.setup import Setup
from surefoot.errors import SurefootError
from surefoot.lab.arms import ProfileArm
from surefoot.lab.bench import Bench, plan_turns
from surefoot.lab.results import Result
from surefoot.lab.soak.loops import Regimen, blank_soak, run_soak
from surefoot.lab.soak.record import SoakResult
from surefoot.lab.soak.verdict import judge
from surefoot.lab.tuner.costs import PROBE_DRAFTER, Costs, measure_costs
from surefoot.lab.tuner.recording import record
from surefoot.lab.tuner.replay import Trace
from surefoot.lab.tuner.search import Forecast, Search
from surefoot.lab.tuner.setups import Variation
from surefoot.lab.tuner.verdict import LEAST_GAIN, fastest
from surefoot.lab.workloads import CLASSES
from surefoot.lab.workloads.turns import FULL, QUICK, Turns, new_seed
from surefoot.settings import Settings
from surefoot.settings.engine import Drafter, Profile

PLAIN = Profile("none")

_ENDS = {"record": 0.2, "time": 0.36, "vary": 0.42, "try": 0.52, "confirm": 0.78, "soak": 0.98}
_REPLAY_SHARE = 0.03
_AMPLE_BUDGET = 300  # seconds
# The search has repeats of its own, which no benchmark of the usual length reaches, and so its own subjects.
_SEARCHED = range(8, 12)
_TRIED_CLASSES = ("edit", "rewrite", "prose", "long_context")
_SOAK_TASKS = 8


class Stages:
    def __init__(self, setup: Setup, settings: Settings, budget: float, say: Callable[[str], None]) -> None:
        self._setup, self._settings, self._budget, self._say = setup, settings, budget, say
        self._start = time.monotonic()
        self._seed = new_seed()

    async def record(self, profile: Profile) -> list[Trace]:
        """Many short turns, so that no odd reply decides. Any profile gives the same tokens, and a fast one more."""
        traces = []
        turns = Turns(QUICK, self._seed)
        async with self._stage("record", "Recording agent turns"), self._arm(profile).start() as (backend, _):
            for repeat, kind in itertools.product(_SEARCHED, CLASSES):
                if trace := await record(backend, await turns.make(kind, repeat, backend), self._settings.guard):
                    traces.append(trace)
        counts = Counter(trace.kind for trace in traces)
        self._say(f"  Usable: {', '.join(f'{count} {kind}' for kind, count in counts.items()) or 'none'}")
        return traces

    async def search(self, traces: list[Trace], variations: Sequence[Variation]) -> list[Profile]:
        """The best profile for the plain set-up, and then for a varied one, if that promises more."""
        started, baseline = time.monotonic(), None
        async with self._stage("time", "Timing batches"):
            baseline = await self._costs(PLAIN, traces)
        if not baseline:
            self._say("  Too little time for that, so no n-gram settings are searched.")
            return []
        patience = 1.5 * (time.monotonic() - started)
        search = await self._replay(traces, baseline)
        runtime, best = PLAIN, search.rank(baseline)[0]
        self._say(f"  {len(search.replayed)} settings; the best: {_describe(best)}")
        plain = _with_chain(runtime, best)
        async with self._stage("vary", "Timing other engine set-ups"):
            for variation in variations:
                varied, verdict = replace(runtime, **variation), "slower, or cannot run"
                with suppress(TimeoutError, SurefootError):
                    forecast = search.rank(await asyncio.wait_for(self._costs(varied, traces), patience))[0]
                    verdict = _describe(forecast)
                    if forecast.safe and forecast.overall > best.overall * LEAST_GAIN:
                        runtime, best = varied, forecast
                self._say(f"  {', '.join(f'{name} {value}' for name, value in variation.items())}: {verdict}")
        return [plain] if runtime == PLAIN else [plain, _with_chain(runtime, best)]

    async def try_live(self, profiles: Sequence[Profile]) -> Profile:
        """The fastest of `profiles` on the turns of the search; the first unless another proves itself in time."""
        if len(profiles) == 1:
            return profiles[0]
        turns = Turns(replace(QUICK, repeats=2), self._seed)
        plan = plan_turns(turns, _TRIED_CLASSES, self._settings, first=_SEARCHED.start)
        bench = await Bench.prepare([self._arm(profile) for profile in profiles], plan)
        async with self._stage("try", f"Running the best {len(profiles)} live"):
            await bench.run()
        return profiles[fastest(bench.result)]

    async def confirm(self, profile: Profile) -> Result:
        # Long rewrites are the fairer test, but a short budget is better spent on having every class.
        functions = (FULL if self._budget >= _AMPLE_BUDGET else QUICK).rewrite_functions
        turns = Turns(replace(QUICK, repeats=FULL.repeats, rewrite_functions=functions), self._seed)
        plan = plan_turns(turns, CLASSES, self._settings)
        bench = await Bench.prepare([self._arm(PLAIN), self._arm(profile)], plan)
        async with self._stage("confirm", "Confirming the winner on turns that it has not seen"):
            await bench.run()
        return bench.result

    async def soak(self, profile: Profile) -> SoakResult:
        arm, plain = self._arm(profile), self._arm(PLAIN)
        candidate, baseline = await blank_soak(arm), await blank_soak(plain)
        async with self._stage("soak", "Soaking it"):
            share = 0.45 * self._left("soak")  # the baseline is the slower
            regimen = Regimen(_SOAK_TASKS, time_limit=share / 2)
            with suppress(TimeoutError):
                async with asyncio.timeout(share):
                    await run_soak(arm, candidate, regimen, self._settings)
            if candidate.episodes:
                await run_soak(plain, baseline, regimen._replace(tasks=len(candidate.episodes)), self._settings)
        return judge(candidate, baseline)

    async def _replay(self, traces: list[Trace], costs: Costs) -> Search:
        self._announce("Replaying the turns through n-gram settings")
        search, end = Search(traces, costs), time.monotonic() + _REPLAY_SHARE * self._budget
        for _ in search.explore(costs):
            await asyncio.sleep(0)  # lets Ctrl-C through
            if time.monotonic() > end:
                break
        return search

    async def _costs(self, runtime: Profile, traces: list[Trace]) -> Costs:
        depth = max(len(trace.prompt) + len(trace.reply) for trace in traces)
        async with self._arm(replace(runtime, drafters=(PROBE_DRAFTER,))).start() as (_, server):
            assert server
            return await measure_costs(server.url, server.key, traces[0].prompt, depth)

    def _arm(self, profile: Profile) -> ProfileArm:
        return ProfileArm(self._setup, profile, self._settings)

    def _left(self, stage: str) -> float:
        return self._start + _ENDS[stage] * self._budget - time.monotonic()

    def _announce(self, title: str) -> None:
        self._say(f"{title} (at most {readable_time(self._start + self._budget - time.monotonic())} left)")

    @asynccontextmanager
    async def _stage(self, stage: str, title: str) -> AsyncIterator[None]:
        """Cuts its block short when the stage's time is up."""
        self._announce(title)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._left(stage)):
                yield


def _with_chain(runtime: Profile, forecast: Forecast) -> Profile:
    drafters = tuple(
        Drafter(link.kind, link.match, link.length, link.length if link.kind == "ngram-mod" else None)
        for link in forecast.chain
    )
    return replace(runtime, drafters=drafters)


def _describe(forecast: Forecast) -> str:
    speeds = {**forecast.decode, "prefill": forecast.prefill, "overall": forecast.overall}
    verdict = "forecast" if forecast.safe else "forecast; it would slow some turns"
    return ", ".join(f"{name} {speed:.2f}x" for name, speed in speeds.items()) + f" ({verdict})"
