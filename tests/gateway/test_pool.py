import asyncio
from collections import Counter

import pytest

from surefoot.backend import pool
from surefoot.backend.pool import Member, Pool
from surefoot.errors import SettingsError
from surefoot.messages import Finished, TextDelta
from surefoot.settings.load import load_settings
from tests.gateway.rig import gateway, until
from tests.support.scripted import ScriptedBackend
from tests.support.upstream import LOADING, Refusal, Upstream, says


@pytest.fixture
async def pair():
    async with Upstream(says("From A.")) as a, Upstream(says("From B.")) as b:
        yield a, b


class Gated(ScriptedBackend):
    """Holds each reply open, and each health check while it is frozen."""

    def __init__(self, name, **capabilities):
        super().__init__([TextDelta(name), Finished("end_turn")], name=name, **capabilities)
        self.gate, self.thawed = asyncio.Event(), asyncio.Event()
        self.gate.set()
        self.thawed.set()
        self.arrived = 0

    async def check(self):
        await self.thawed.wait()

    async def generate(self, conversation):
        self.arrived += 1
        await self.gate.wait()
        async for event in super().generate(conversation):
            yield event


async def homes(**slots):
    members = [Member(ScriptedBackend(name=name, slots=count)) for name, count in slots.items()]
    for member in members:
        await member.probe()
    return [Pool("default", members, 0, 0).ranked(str(key))[0].name for key in range(2000)]


async def test_conversations_are_shared_in_proportion_to_slots():
    assert Counter(await homes(small=1, large=3))["large"] == pytest.approx(1500, abs=60)


async def test_a_server_that_leaves_moves_only_its_own_conversations():
    before, after = await homes(a=1, b=2, c=1), await homes(a=1, b=2)
    assert all(old == new for old, new in zip(before, after, strict=True) if old != "c")


@pytest.mark.parametrize("named", [False, True])
async def test_a_conversation_keeps_its_backend_on_any_replica(pair, named):
    async with gateway(*pair) as one, gateway(*reversed(pair)) as other:
        first = [(await one.ask(f"Task {n}", session=named and f"s{n}")).text for n in range(24)]
        openings = ["A summary" if named else f"Task {n}" for n in range(24)]
        later = [
            (await other.ask(opening, "Yes.", "Go on.", system="New", session=named and f"s{n}")).text
            for n, opening in enumerate(openings)
        ]
    assert first == later
    assert set(first) == {"From A.", "From B."}


async def test_a_dead_backend_is_passed_over_and_taken_back(pair):
    a, _ = pair
    async with gateway(*pair) as rig:
        task = await rig.opening_for("From A.")
        await a.__aexit__()
        assert (await rig.ask(task)).text == "From B."
        async with rig.http.post(
            "/v1/messages/count_tokens", json={"messages": [{"role": "user", "content": task}]}
        ) as r:
            assert r.status == 200
        await a.__aenter__()
        await until(lambda: rig.fleet.members[a.url].state == "up")
        assert (await rig.ask(task)).text == "From A."


@pytest.mark.parametrize("failure", [LOADING, Refusal(500, "out of memory"), says("", finish_reason=None)])
async def test_a_failure_before_the_first_word_goes_to_another_backend(pair, failure):
    async with gateway(*pair) as rig:
        task = await rig.opening_for("From A.")
        pair[0].play(failure)
        answer = await rig.ask(task)
    assert answer.text == "From B."
    assert [event["type"] for event in answer.events].count("message_start") == 1


async def test_a_drop_in_mid_reply_is_an_error_unless_the_client_has_seen_nothing(pair):
    async with gateway(*pair) as rig:
        task = await rig.opening_for("From A.")
        pair[0].play(says("The safe way is to", finish_reason=None))
        assert "ended before the reply did" in (await rig.ask(task)).error
        assert (await rig.ask(task, stream=False)).text == "From B."


async def test_a_bad_request_is_not_sent_round_the_pool(pair):
    for upstream in pair:
        upstream.play(Refusal(400, "bad grammar"))
    async with gateway(*pair) as rig:
        assert (await rig.ask("Task")).status == 400
    assert sum(len(upstream.requests) for upstream in pair) == 1


async def test_a_pool_that_is_all_loading_is_waited_for(pair):
    a, b = pair
    a.loading = b.loading = True
    async with gateway(a, b) as rig:
        asking = asyncio.create_task(rig.ask("Task"))
        await until(lambda: rig.fleet.stable.queued)
        async with rig.http.get("/health") as health:
            assert await health.json() == {"status": "loading"}
        b.loading = False
        assert (await asking).text == "From B."


async def test_a_pool_that_is_all_down_gives_an_error(pair):
    async with gateway(*pair) as rig:
        for upstream in pair:
            await upstream.__aexit__()
        answer = await rig.ask("Task")
    assert answer.status >= 500
    assert "cannot reach" in answer.error


async def test_a_turn_leaves_a_backend_that_has_hung(monkeypatch):
    monkeypatch.setattr(pool, "PROBE_TIMEOUT", 0.05)
    a, b = Gated("a"), Gated("b")
    async with gateway(a, b) as rig:
        task = await rig.opening_for("a")
        a.gate.clear()
        a.thawed.clear()
        assert (await rig.ask(task)).text == "b"


async def test_a_conversation_too_large_for_its_backend_goes_to_a_larger_one():
    small, large = Upstream(says("Small."), window=1024), Upstream(says("Large."), window=8192)
    async with small, large, gateway(small, large) as rig:
        task = await rig.opening_for("Small.")
        assert (await rig.ask(task, "Yes.", "word " * 2000)).text == "Large."
        assert "prompt is too long" in (await rig.ask(task, "Yes.", "word " * 9000)).error
        assert (await rig.get("/v1/models"))["data"][0]["max_input_tokens"] == 1024


@pytest.mark.parametrize(("spill_seconds", "second"), [(60, "a"), (0.01, "b")])
async def test_a_turn_waits_for_a_slot_on_its_own_backend_before_it_spills(spill_seconds, second):
    a, b = Gated("a", slots=1), Gated("b", slots=1)
    async with gateway(a, b, spill_seconds=spill_seconds) as rig:
        task = await rig.opening_for("a")
        a.gate.clear()
        a.arrived = b.arrived = 0
        both = asyncio.gather(rig.ask(task), rig.ask(task))
        await until(lambda: b.arrived if second == "b" else rig.fleet.stable.queued)
        assert a.arrived == 1
        a.gate.set()
        assert sorted(answer.text for answer in await both) == ["a", second]


async def test_a_lone_backend_queues_by_itself_up_to_the_limit():
    lone = Gated("lone", slots=1)
    lone.gate.clear()
    async with gateway(lone, max_waiting=3) as rig:
        admitted = asyncio.gather(*(rig.ask(f"Task {n}") for n in range(4)))
        await until(lambda: lone.arrived == 4)
        refused = await rig.ask("One more")
        lone.gate.set()
        assert [answer.text for answer in await admitted] == ["lone"] * 4
        assert (refused.status, "max_waiting" in refused.error) == (429, True)
        assert (await rig.ask("One more")).text == "lone"


async def test_a_client_that_leaves_gives_up_its_slot_or_its_place():
    a, b = Gated("a", slots=1), Gated("b", slots=1)
    async with gateway(a, b) as rig:
        task, stable = await rig.opening_for("a"), rig.fleet.stable
        a.gate.clear()
        leaving = [asyncio.create_task(rig.ask(task)) for _ in range(2)]
        await until(lambda: stable.queued)
        for asking in leaving:
            asking.cancel()
        await until(lambda: stable.excess == -2)


async def test_model_names_route_to_their_pools(pair):
    a, b = pair
    async with gateway(a, route=[f"*haiku*={b.url}", f"small={b.url}"]) as rig:
        answers = [(await rig.ask("Task", model=name)).text for name in ("claude-haiku-4-5", "small", "other")]
        assert answers == ["From B.", "From B.", "From A."]
        assert [model["id"] for model in (await rig.get("/v1/models"))["data"]] == ["scripted", "small"]


async def test_a_route_named_like_the_default_pool_does_not_hide_it(pair):
    a, b = pair
    async with gateway(a, route=[f"default={b.url}"]) as rig:
        assert [backend["pools"] for backend in (await rig.get("/v1/status"))["backends"]] == [["default"]] * 2


@pytest.mark.parametrize("route", ["http://localhost:8081", "small=", "http://localhost:8081/?a=b"])
def test_a_route_needs_a_pattern_and_an_address(route):
    with pytest.raises(SettingsError, match="PATTERN=URL"):
        load_settings({"route": [route]})
