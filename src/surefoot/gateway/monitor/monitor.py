"""Takes in the outcome of every attempt at a turn, and gives it out as log lines, a status and metrics."""

import logging

from msgspec.structs import asdict

from surefoot.backend.pool import Member
from surefoot.errors import Rejected
from surefoot.gateway.fleet import Fleet
from surefoot.gateway.log import log_event
from surefoot.gateway.monitor.conversations import Conversations
from surefoot.gateway.monitor.prometheus import Exporter
from surefoot.gateway.monitor.status import BackendStatus, Status
from surefoot.gateway.monitor.totals import Throughput, Totals
from surefoot.gateway.outcome import Outcome
from surefoot.messages import Conversation

_CONVERSATIONS_SHOWN = 8


class Monitor:
    def __init__(self, fleet: Fleet) -> None:
        self.conversations = Conversations()
        self._fleet = fleet
        self._overall = Totals()
        self._totals = {name: Totals() for name in fleet.members}
        self._throughput = Throughput()
        self._exporter = Exporter(fleet, self._totals)

    def record(self, request_id: str, conversation: Conversation, outcome: Outcome) -> None:
        _log(request_id, outcome)
        self._overall.add(outcome)
        self._totals[outcome.backend].add(outcome)
        self.conversations.record(conversation, outcome)
        if outcome.finished:
            self._throughput.add(outcome.finished.usage.output_tokens)
            self._exporter.observe(outcome)

    async def metrics(self) -> bytes:
        await self._fleet.probe_unwatched()
        return self._exporter.exposition()

    async def status(self) -> Status:
        await self._fleet.probe_unwatched()
        return Status(
            backends=[self._backend_status(member) for member in self._fleet.members.values()],
            waiting=self._fleet.waiting,
            rates=self._overall.rates(),
            throughput=self._throughput.history(),
            throughput_step_seconds=Throughput.STEP_SECONDS,
            turns=self._overall.turns,
            repairs=self._overall.repairs,
            retries=self._overall.retries,
            trials=self._fleet.trial_statuses(),
            conversations=self.conversations.recent()[:_CONVERSATIONS_SHOWN],
        )

    def _backend_status(self, member: Member) -> BackendStatus:
        totals = self._totals[member.name]
        return BackendStatus(
            name=member.name,
            pools=[pool.name for pool in self._fleet.pools if member in pool.members],
            state=member.state,
            model=member.capabilities.model if member.capabilities else None,
            window=member.window,
            slots=member.slots,
            active=member.active,
            turns=totals.turns,
            rates=totals.rates(),
        )


def _log(request_id: str, outcome: Outcome) -> None:
    """A failure is logged by its kind alone, since a server's message may quote the prompt."""
    details: dict[str, object] = {}
    if finished := outcome.finished:
        details = {"stop_reason": finished.stop_reason, "trimmed_tokens": finished.trimmed_tokens}
        details |= asdict(finished.usage) | {"repairs": finished.guard.repairs, "retries": finished.guard.faults}
    elif isinstance(outcome.problem, Rejected):
        details = {"upstream_status": outcome.problem.status}
    log_event(
        "turn",
        logging.INFO if outcome.result in ("ok", "cancelled") else logging.WARNING,
        request_id=request_id,
        conversation=outcome.conversation,
        backend=outcome.backend,
        result=outcome.result,
        seconds=round(outcome.seconds, 3),
        **details,
    )
