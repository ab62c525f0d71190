"""The servers behind a gateway, in pools, and the way from a request to one of them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from fnmatch import fnmatchcase

from surefoot.backend.base import Backend
from surefoot.backend.client import open_backend
from surefoot.backend.pool import Itinerary, Member, Pool
from surefoot.errors import BackendError, Loading, Rejected, SettingsError
from surefoot.gateway.fleet.dispatch import dispatch
from surefoot.gateway.fleet.identity import conversation_key
from surefoot.gateway.fleet.upkeep import kept_up
from surefoot.gateway.outcome import Outcome
from surefoot.gateway.trials.canary import Canary
from surefoot.gateway.trials.decisions import TrialStatus
from surefoot.gateway.trials.profile_watch import ManagedEngine, ProfileWatch
from surefoot.messages import Capabilities, Conversation, Event
from surefoot.settings import Settings

_WILDCARDS = frozenset("*?[")


@asynccontextmanager
async def open_fleet(stable: Sequence[Backend], settings: Settings) -> AsyncIterator["Fleet"]:
    """A fleet of these backends, with the routes and the canary that the settings name."""
    async with AsyncExitStack() as stack:

        async def connect(url: str) -> Backend:
            return await stack.enter_async_context(open_backend(url, settings))

        routes = {pattern: [await connect(url) for url in urls] for pattern, urls in settings.fleet.routes.items()}
        candidate = await connect(settings.fleet.canary) if settings.fleet.canary else None
        fleet = Fleet(stable, routes, candidate, settings)
        if fleet.profile_watch:
            stack.callback(fleet.profile_watch.save)
        async with kept_up(fleet.members.values(), fleet.trials):
            yield fleet


class Fleet:
    def __init__(
        self,
        stable: Sequence[Backend],
        routes: Mapping[str, Sequence[Backend]],
        candidate: Backend | None,
        settings: Settings,
    ) -> None:
        if candidate and any(backend.name == candidate.name for backend in stable):
            raise SettingsError(f"the canary {candidate.name} is also an upstream; give it as one or the other")
        self._settings = settings
        self.members: dict[str, Member] = {}
        self.pools: list[Pool] = []
        self.refused = 0  # requests over `max_waiting`
        self.stable = self._add_pool("default", stable)
        self._routes = [self._add_pool(pattern, backends) for pattern, backends in routes.items()]
        self.canary = Canary(self._add_pool("canary", [candidate]), settings.fleet) if candidate else None
        self.profile_watch = ProfileWatch(stable[0], settings.fleet) if isinstance(stable[0], ManagedEngine) else None
        self.trials = [trial for trial in (self.canary, self.profile_watch) if trial]

    @property
    def waiting(self) -> int:
        """Turns without a slot, here or in a server's own queue."""
        at_servers = sum(max(member.active - member.slots, 0) for member in self.members.values() if member.slots)
        return at_servers + sum(pool.queued for pool in self.pools)

    def turn(self, conversation: Conversation, on_outcome: Callable[[Outcome], None]) -> AsyncGenerator[Event, None]:
        """A guarded turn on the conversation's own backend. Iterate over it at once, and close it."""
        pool, limit = self._pool_for(conversation.model), self._settings.fleet.max_waiting
        if pool.excess >= limit:
            self.refused += 1
            raise Rejected(f"too many waiting requests: the limit is {limit} (max_waiting); try again shortly", 429)

        def report(outcome: Outcome) -> None:
            on_outcome(outcome)
            self._add_evidence(outcome)

        key = conversation_key(conversation)
        canary = self.canary.member if self.canary and pool is self.stable and self.canary.takes(key) else None
        return dispatch(conversation, key, pool, canary, self._settings.guard, report)

    async def count(self, conversation: Conversation) -> int:
        itinerary = Itinerary(self._pool_for(conversation.model), conversation_key(conversation))
        while True:
            member = await itinerary.healthiest()
            try:
                return await member.backend.count(conversation)
            except BackendError as problem:
                member.failed(problem)
                itinerary.rule_out(member, problem)

    async def capabilities(self, model: str) -> Capabilities:
        return await self._pool_for(model).capabilities()

    async def models(self) -> dict[str, Capabilities]:
        """The default pool's model first, then each routed name that is no wildcard and whose window is known."""
        default = await self._default.capabilities()
        routed = {
            pool.name: await self.capabilities(pool.name)
            for pool in self._routes
            if _WILDCARDS.isdisjoint(pool.name) and any(member.capabilities for member in pool.members)
        }
        return {default.model: default} | routed

    async def check(self) -> None:
        """Return if some backend of the default pool would answer now."""
        members = self._default.members
        if any(member.watched and not member.problem for member in members):
            return
        await asyncio.gather(*(member.probe() for member in members))
        problems = [member.problem for member in members if member.problem]
        if len(problems) == len(members):
            loading = [problem for problem in problems if isinstance(problem, Loading)]
            raise (loading or problems)[0].with_traceback(None)

    async def probe_unwatched(self) -> None:
        """A lone server gets no regular health checks, so its state has to be asked for."""
        await asyncio.gather(*(member.probe() for member in self.members.values() if not member.watched))

    def trial_statuses(self) -> list[TrialStatus]:
        return [status for trial in self.trials if (status := trial.status())]

    @property
    def _default(self) -> Pool:
        return self.canary.pool if self.canary and self.canary.promoted else self.stable

    def _pool_for(self, model: str) -> Pool:
        return next((pool for pool in self._routes if fnmatchcase(model, pool.name)), self._default)

    def _add_pool(self, name: str, backends: Sequence[Backend]) -> Pool:
        members = [self.members.setdefault(backend.name, Member(backend)) for backend in backends]
        pool = Pool(name, members, self._settings.fleet.spill_seconds, self._settings.backend.upstream_wait)
        self.pools.append(pool)
        return pool

    def _add_evidence(self, outcome: Outcome) -> None:
        member = self.members[outcome.backend]
        if member in self.stable.members:
            for trial in self.trials:
                trial.add(outcome)
        elif self.canary and member is self.canary.member:
            self.canary.add(outcome)
