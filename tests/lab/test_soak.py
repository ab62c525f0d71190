import json

import pytest

from surefoot.lab.soak.loops import episode_of
from surefoot.lab.soak.record import Soak
from surefoot.lab.soak.verdict import judge
from surefoot.lab.tasks.runner import Attempt
from surefoot.messages import Finished, GuardReport
from tests.lab.support import LINEAGE, soak, surefoot
from tests.support.upstream import Reply, Upstream

FAULTS = {
    "solved 10 of 12": soak({"solved": False}, {"solved": False}),
    "4 of 36 replies were malformed": soak({"malformed": 2}, {"malformed": 2}),
    "stalled": soak({"stalls": 1}),
    "speed fell to 50%": soak(probe_speeds=[40, 40, 20, 20]),
    "memory grew by 1.0 GB": soak({"memory_bytes": 2 * 10**9}),
    "non-consecutive-position": soak(signatures=["non-consecutive-position"]),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_fault_fails_the_soak_unless_the_baseline_has_it_too(reason):
    verdict = judge(FAULTS[reason], soak())
    assert verdict.passed is False and reason in verdict.reasons[0]
    assert judge(FAULTS[reason], FAULTS[reason]).passed


def test_one_tipped_task_and_one_malformed_reply_pass():
    assert judge(soak({"solved": False, "malformed": 1}), soak()).passed


def test_one_slow_probe_is_no_drift():
    assert judge(soak(probe_speeds=[40, 40, 40, 15]), soak()).passed


def test_a_crash_fails_even_before_the_first_task():
    assert judge(Soak("a", LINEAGE, failure="connection lost"), soak()).passed is False


def test_too_little_evidence_is_no_pass():
    assert judge(soak(), Soak("none", LINEAGE)).passed is None
    assert judge(soak(), soak(), complete=False).passed is None
    assert judge(soak(), soak(failure="connection lost")).passed is None


@pytest.mark.parametrize(("faults", "exhausted", "retries"), [(2, False, 2), (3, True, 2), (0, True, 0)])
def test_giving_up_is_no_retry(faults, exhausted, retries):
    finished = Finished("end_turn", guard=GuardReport(faults=("garbled",) * faults, exhausted=exhausted))
    assert episode_of(Attempt("a", "fix", None, "done", 1, (finished,)), [], None).retries == retries


async def test_the_tasks_share_one_growing_conversation(tmp_path):
    async with Upstream() as upstream:
        ran = await surefoot("soak", "--upstream", upstream.url, "--tasks", 2, "--out", tmp_path / "soak.json")
    stored = json.loads((tmp_path / "soak.json").read_text())
    assert (ran.status, len(stored["candidate"]["episodes"]), stored["candidate"]["signatures"]) == (0, 2, None)
    assert max(len(request["messages"]) for request in upstream.requests) >= 4


async def test_an_upstream_that_breaks_its_calls_fails():
    broken = Reply([{"tool_calls": [{"index": 0, "function": {"name": "edit", "arguments": "{]"}}]}], "tool_calls")
    async with Upstream(broken) as upstream:
        ran = await surefoot("soak", "--upstream", upstream.url, "--tasks", 2)
    assert ran.status == 1 and "2 of 2 replies were malformed" in ran.out
