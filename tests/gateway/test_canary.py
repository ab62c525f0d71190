import asyncio
import json
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from surefoot.cli.canary import command
from surefoot.errors import SettingsError, SurefootError
from surefoot.gateway.fleet import upkeep
from tests.gateway.rig import DEBRIS, gateway, until
from tests.support.upstream import Refusal, Upstream, calls, says

RESCUABLE = '<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>'


@pytest.fixture
async def stable():
    async with Upstream(says("Stable.")) as upstream:
        yield upstream


@pytest.fixture
async def candidate():
    async with Upstream(says("Candidate.")) as upstream:
        yield upstream


async def cli(rig, *arguments):
    port = str(urlsplit(rig.url).port)
    result = await asyncio.to_thread(CliRunner().invoke, command, [*arguments, "--port", port], catch_exceptions=False)
    return result.output


async def answers(rig, count=12):
    return {(await rig.ask(f"Task {n}")).text for n in range(count)}


async def test_the_canary_gets_its_share_of_whole_conversations(stable, candidate):
    async with gateway(stable, canary=candidate.url, canary_share=0.25) as rig:
        canary = rig.fleet.canary
        assert sum(canary.takes(str(key)) for key in range(8000)) == pytest.approx(2000, abs=200)
        task = await rig.opening_for("Candidate.")
        assert (await rig.ask(task, "Yes.", "Go on.")).text == "Candidate."


@pytest.mark.parametrize("share", [0.1, 0.5])
@pytest.mark.parametrize("output", [DEBRIS, RESCUABLE])
async def test_a_canary_that_emits_debris_is_rolled_back_within_30_turns_unseen(stable, candidate, share, output):
    stable.play(calls("read", path="a"))
    candidate.play(says(output, piece=64))
    async with gateway(stable, canary=candidate.url, canary_share=share) as rig:
        for n in range(1000):
            answer = await rig.ask(f"Task {n}")
            assert (answer.text, answer.events[-2]["delta"]["stop_reason"]) == ("", "tool_use")
            if not rig.fleet.canary.on_trial:
                break
        trial = await rig.trial()
        candidate.play(says("Candidate."))
        await answers(rig)
    assert (trial["state"], candidate.requests) == ("rolled_back", [])
    assert 20 <= trial["evidence"]["candidate_turns"] <= 30


async def test_one_long_conversation_is_enough_if_the_stable_side_keeps_rescuing_it(stable, candidate):
    candidate.play(Refusal(500, "out of memory"))
    async with gateway(stable, canary=candidate.url, canary_share=1) as rig:
        assert {(await rig.ask("Task", "Yes.", f"Step {n}")).text for n in range(20)} == {"Stable."}
        trial = await rig.trial()
    assert trial["state"] == "rolled_back"
    assert trial["evidence"]["reason"].startswith("the stable side had to rescue")


async def test_turns_that_fail_on_both_sides_are_not_held_against_the_canary(stable, candidate):
    for upstream in (stable, candidate):
        upstream.play(Refusal(400, "bad grammar"))
    async with gateway(stable, canary=candidate.url, canary_share=0.5) as rig:
        await answers(rig, 70)
        assert (await rig.trial())["state"] == "watching"


@pytest.mark.parametrize(
    ("failure", "seen"),
    [
        (says("I looked. It is", finish_reason=None), "I looked. It is fine."),
        (says("I looked. It seems", finish_reason=None), "I looked. It seems\n\nIt is fine."),
        (says(f"I looked. {DEBRIS}"), "I looked. It is fine."),
        (says(""), "I looked. It is fine."),
    ],
)
async def test_the_stable_side_takes_up_a_failed_turn_without_saying_it_twice(stable, candidate, failure, seen):
    stable.play(says("I looked. It is fine.", piece=3))
    candidate.play(failure)
    async with gateway(stable, canary=candidate.url, canary_share=1) as rig:
        streamed, whole = await rig.ask("Task"), await rig.ask("Task", stream=False)
    assert (streamed.text.split(), streamed.error) == (seen.split(), "")
    assert whole.text == "I looked. It is fine."


async def test_a_dead_canary_is_rolled_back_but_a_loading_one_is_not(stable, candidate):
    candidate.loading = True
    async with gateway(stable, canary=candidate.url, canary_share=1) as rig:
        assert await answers(rig, 20) == {"Stable."}
        evidence = (await rig.trial())["evidence"]
        assert (evidence["candidate_turns"], evidence["rescued_turns"]) == (0, 0)
        await candidate.__aexit__()
        await until(lambda: rig.fleet.canary.member.state == "down")
        assert await answers(rig, 20) == {"Stable."}
        assert (await rig.trial())["state"] == "rolled_back"


async def test_turns_do_not_pile_up_at_a_canary_beyond_max_waiting(stable, candidate):
    candidate.play(says("Candidate.", silence=60))
    async with gateway(stable, canary=candidate.url, canary_share=1, max_waiting=1) as rig:
        stuck = [asyncio.create_task(rig.ask(f"Task {n}")) for n in range(2)]
        await until(lambda: len(candidate.requests) == 2)
        assert (await asyncio.wait_for(rig.ask("One more"), 10)).text == "Stable."
        for asking in stuck:
            asking.cancel()


async def test_an_equal_canary_becomes_ready_and_one_command_promotes_it(stable, candidate):
    async with gateway(stable, canary=candidate.url, canary_share=0.5, canary_tolerance=0.2) as rig:
        with pytest.raises(SurefootError, match=r"not ready \(0 of the 20 turns"):
            await cli(rig, "promote")
        for n in range(1000):
            await rig.ask(f"Task {n}")
            if rig.fleet.canary.status().state != "watching":
                break
        report = await cli(rig, "status")
        assert "ready for promotion" in report and "Malformed before repair" in report
        assert "promoted, by the operator" in await cli(rig, "promote")
        assert await answers(rig) == {"Candidate."}


async def test_decisions_reach_replicas_and_survive_a_restart(stable, candidate):
    flags = {"canary": candidate.url, "canary_share": 0.5}
    async with gateway(stable, **flags) as rig, gateway(stable, **flags) as replica:
        await answers(rig)
        await cli(rig, "promote", "--force")
        await until(lambda: replica.fleet.canary.promoted)
        await cli(replica, "rollback")
    async with gateway(stable, **flags) as rig:
        assert await answers(rig) == {"Stable."}
        [trial] = json.loads(await cli(rig, "status", "--json"))["trials"]
        assert [decision["state"] for decision in trial["decisions"]] == ["promoted", "rolled_back"]
        assert trial["evidence"]["candidate_turns"] + trial["evidence"]["baseline_turns"] == 12
        await cli(rig, "reset")
        assert await answers(rig, 30) == {"Stable.", "Candidate."}


async def test_a_decision_keeps_one_that_a_replica_took_a_moment_before(stable, candidate, monkeypatch):
    monkeypatch.setattr(upkeep, "INTERVAL", 60)
    async with gateway(stable, canary=candidate.url) as rig, gateway(stable, canary=candidate.url) as replica:
        await cli(rig, "promote", "--force")
        await cli(replica, "rollback")
        assert [decision["state"] for decision in (await replica.trial())["decisions"]] == ["promoted", "rolled_back"]


async def test_a_rollback_holds_when_it_cannot_be_saved(stable, candidate, home):
    home.write_text("a file where the folder should be")
    async with gateway(stable, canary=candidate.url, canary_share=1) as rig:
        await cli(rig, "rollback")
        assert await answers(rig, 1) == {"Stable."}


async def test_the_command_says_what_is_missing(stable):
    async with gateway(stable, api_key="made-up") as rig:
        assert "Nothing is on trial" in await cli(rig, "status", "--api-key", "made-up")
        with pytest.raises(SurefootError, match="API key"):
            await cli(rig, "rollback")
        with pytest.raises(SurefootError, match="has no canary"):
            await cli(rig, "rollback", "--api-key", "made-up")
    with pytest.raises(SurefootError, match="no gateway answers"):
        await cli(rig, "status")


async def test_the_command_tells_another_server_from_a_gateway(stable):
    stable.routes["/v1/canary"] = {"status": "ok"}
    with pytest.raises(SurefootError, match="not a Surefoot gateway"):
        await cli(stable, "status")


async def test_the_canary_may_not_be_an_upstream_too(stable):
    with pytest.raises(SettingsError, match="also an upstream"):
        async with gateway(stable, canary=f"{stable.url}/v1"):
            pass
