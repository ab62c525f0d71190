"""Several servers behind one name: which of them takes a conversation, and when.

A conversation's order of preference comes from rendezvous hashing, so every replica computes it alike, and a server
that leaves or returns moves only its own conversations.
"""

import asyncio
import hashlib
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Literal, Self, TypeVar

from surefoot.backend.base import Backend
from surefoot.errors import BackendError, Loading, Overflow, Rejected, SurefootError, Unreachable
from surefoot.messages import Capabilities

T = TypeVar("T")

PROBE_TIMEOUT = 5.0
_FAULTS_OF_THE_REQUEST = {400, 413, 422}


def lot(*words: str) -> float:
    """A number strictly between 0 and 1 that depends on these words alone."""
    digest = hashlib.blake2b("\0".join(words).encode(), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48


class Member:
    """One server, and what is known of it. It may serve in several pools."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.name = backend.name
        self.capabilities: Capabilities | None = None
        self.problem: BackendError | None = None  # why it is out of service
        self.active = 0
        self.watched = False  # it gets regular probes
        self.listeners: list[Callable[[], None]] = []  # called when its health changes or a slot comes free
        self._unanswered: dict[asyncio.Timeout, Pool] = {}

    @property
    def slots(self) -> int | None:
        return self.capabilities.slots if self.capabilities else None

    @property
    def window(self) -> int | None:
        return self.capabilities.window if self.capabilities else None

    @property
    def has_room(self) -> bool:
        return not self.slots or self.active < self.slots

    @property
    def state(self) -> Literal["up", "loading", "down"]:
        if not self.problem:
            return "up"
        return "loading" if isinstance(self.problem, Loading) else "down"

    def watch(self) -> None:
        """Its turns have somewhere else to go, so it is to fail at once, and be avoided until a probe passes."""
        self.watched = True
        self.backend.patient = False

    async def probe(self) -> None:
        try:
            async with asyncio.timeout(PROBE_TIMEOUT):
                await self.backend.check()
                self.capabilities = await self.backend.capabilities()
        except TimeoutError:
            self._mark(Unreachable(f"{self.name} did not answer a health check in {PROBE_TIMEOUT:.0f} s"))
            self._abandon_unanswered()
        except SurefootError as problem:
            self._mark(problem if isinstance(problem, BackendError) else BackendError(str(problem)))
        else:
            self._mark(None)

    async def unless_hung(self, answer: Awaitable[T], instead: "Pool") -> T:
        """Await the answer, but give up if this server stops answering probes while one in `instead` is up."""
        try:
            async with asyncio.timeout(None) as alarm:
                self._unanswered[alarm] = instead
                try:
                    return await answer
                finally:
                    del self._unanswered[alarm]
        except TimeoutError:
            raise Unreachable(f"{self.name} stopped answering") from None

    def failed(self, problem: BackendError) -> None:
        if self.watched and isinstance(problem, Loading | Unreachable):
            self._mark(problem)

    def take(self) -> Self:
        self.active += 1
        return self

    def release(self) -> None:
        self.active -= 1
        self._announce()

    def _abandon_unanswered(self) -> None:
        for alarm, pool in self._unanswered.items():
            if alarm.when() is None and not all(member.problem for member in pool.members):
                alarm.reschedule(0)

    def _mark(self, problem: BackendError | None) -> None:
        changed = type(problem) is not type(self.problem)
        self.problem = problem
        if changed:
            self._announce()

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()


class Pool:
    def __init__(self, name: str, members: Sequence[Member], spill_seconds: float, loading_seconds: float) -> None:
        self.name = name
        self.members = list(dict.fromkeys(members))
        self.spill_seconds = spill_seconds
        self.loading_seconds = loading_seconds
        self.queued = 0
        self._changed = asyncio.Event()
        for member in self.members:
            member.listeners.append(self._wake)
            if len(self.members) > 1:
                member.watch()

    @property
    def excess(self) -> int:
        """Turns in hand less slots. Above zero, that many are waiting, here or in a server's own queue."""
        return self.queued + sum(m.active - (m.slots or 1) for m in self.members)

    async def capabilities(self) -> Capabilities:
        """Those of the smallest window, since a conversation may land on any member."""
        known = [member.capabilities for member in self.members if member.watched and member.capabilities]
        return min(known, key=lambda each: each.window) if known else await self.members[0].backend.capabilities()

    def ranked(self, key: str) -> list[Member]:
        """Each member comes first for a share of all keys that is in proportion to its slots."""
        return sorted(self.members, key=lambda member: -math.log(lot(member.name, key)) / (member.slots or 1))

    async def wait_for_change(self, until: float) -> None:
        self.queued += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(until if until < math.inf else None):
                    await self._changed.wait()
        finally:
            self.queued -= 1

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


class Itinerary:
    """One request's way through a pool: its own backend first, then the others that might do better."""

    def __init__(self, pool: Pool, key: str) -> None:
        self.pool = pool
        self._left = pool.ranked(key)
        self._problem: BackendError | None = None
        self._now = asyncio.get_running_loop().time
        self._began = self._now()

    async def healthiest(self) -> Member:
        """The member to ask for something that needs no slot."""
        return (await self._choices())[0]

    async def next(self) -> Member:
        """The member to try, which the caller must release. Raises the most telling failure when none is left."""
        # A lone server queues by itself, and may have more room than it reports.
        queues_here = len(self.pool.members) > 1
        spill_at = self._began + self.pool.spill_seconds
        while True:
            choices = await self._choices()
            may_spill = self._now() >= spill_at
            for member in choices if may_spill else choices[:1]:
                if member.has_room or not queues_here:
                    return member.take()
            await self.pool.wait_for_change(math.inf if may_spill else spill_at)

    def rule_out(self, member: Member, problem: BackendError) -> None:
        """Leave out this member, and those that would fail in the same way."""
        if not (self._problem and isinstance(problem, Loading | Unreachable)):  # these tell less than any other
            self._problem = problem
        if isinstance(problem, Overflow) and member.window:
            self._left = [other for other in self._left if other.window and other.window > member.window]
        elif isinstance(problem, Rejected) and problem.status in _FAULTS_OF_THE_REQUEST:
            self._left = []
        elif not (isinstance(problem, Loading) and member.watched):  # a probe will say when that one is ready
            self._left.remove(member)

    async def _choices(self) -> list[Member]:
        """Those that are up. Failing that, wait for one that is loading, or try the rest: they may be back."""
        give_up_at = self._began + self.pool.loading_seconds
        while self._left:
            if up := [m for m in self._left if not (m.watched and m.problem)]:
                return up
            loading = next((m.problem for m in self._left if isinstance(m.problem, Loading)), None)
            if not loading:
                return self._left
            if self._now() >= give_up_at:
                raise loading
            await self.pool.wait_for_change(give_up_at)
        assert self._problem
        raise self._problem
