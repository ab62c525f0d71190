"""A snapshot of the whole gateway: the body of `/v1/status`, and what the status page draws."""

from surefoot.gateway.monitor.conversations import ContextUse
from surefoot.gateway.monitor.totals import Rates
from surefoot.gateway.trials.decisions import TrialStatus
from surefoot.messages import Value


class BackendStatus(Value):
    name: str
    pools: list[str]
    state: str
    model: str | None
    window: int | None
    slots: int | None
    active: int
    turns: dict[str, int]
    rates: Rates


class Status(Value):
    backends: list[BackendStatus]
    waiting: int
    rates: Rates
    throughput: list[float]  # tokens a second, oldest first
    throughput_step_seconds: int
    turns: dict[str, int]
    repairs: dict[str, int]
    retries: dict[str, int]
    trials: list[TrialStatus]
    conversations: list[ContextUse]
