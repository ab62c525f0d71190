import pytest
from msgspec.structs import replace

from surefoot.gateway.fleet.identity import conversation_key
from surefoot.gateway.monitor.conversations import MOST_CONVERSATIONS, Conversations, Miss
from surefoot.gateway.outcome import Outcome
from surefoot.messages import Conversation, Finished, Message, Text, Tool, Usage, user
from tests.gateway.rig import gateway
from tests.support.upstream import Upstream

FIRST = Conversation((user("Fix it."),), "Be brief.", (Tool("read", "", {}),))
SECOND = replace(FIRST, messages=(*FIRST.messages, Message("assistant", (Text("Done."),)), user("Thanks.")))
COLD = Finished("end_turn", Usage(1200, 10, 0))


def outcome(finished, backend="a", key="key"):
    return Outcome(key, backend, 1.0, window=4096, finished=finished)


def after(conversation, backend="a", finished=COLD):
    ledger = Conversations()
    ledger.record(FIRST, outcome(Finished("end_turn", Usage(1000, 10, 0))))
    ledger.record(conversation, outcome(finished, backend))
    return ledger.recent()[0]


@pytest.mark.parametrize(
    ("cause", "turn"),
    [
        ("backend_changed", (SECOND, "b")),
        ("tools_changed", (replace(SECOND, tools=(Tool("read", "", {"type": "object"}),)),)),
        ("system_changed", (replace(SECOND, system="Be kind."),)),
        ("history_changed", (replace(SECOND, messages=(user("A summary."),)),)),
        ("trimmed", (SECOND, "a", replace(COLD, trimmed_tokens=500))),
        ("evicted", (SECOND,)),
    ],
)
def test_a_miss_is_put_down_to_its_cause(cause, turn):
    assert after(*turn).last_miss == Miss(cause, 2)


def test_a_backend_that_does_not_report_its_cache_has_no_hit_rate():
    ledger = Conversations()
    for conversation in (FIRST, SECOND):
        ledger.record(conversation, outcome(Finished("end_turn", Usage(1000, 10))))
    assert (ledger.recent()[0].cache_hit_rate, ledger.recent()[0].last_miss) == (None, Miss("first_turn", 1))


def test_only_the_most_recent_conversations_are_kept():
    ledger = Conversations()
    for key in [*range(MOST_CONVERSATIONS), 0, "new"]:
        ledger.record(FIRST, outcome(COLD, key=str(key)))
    kept = [use.id for use in ledger.recent()]
    assert (len(kept), kept[:2], "1" in kept) == (MOST_CONVERSATIONS, ["new", "0"], False)


def test_conversations_that_open_with_the_same_boilerplate_are_told_apart():
    boilerplate = "x" * 50_000
    openings = [(user(f"{boilerplate}{n}"),) for n in "ab"] + [(user(boilerplate), user(n)) for n in "ab"]
    assert len({conversation_key(Conversation(messages)) for messages in openings}) == 4


async def test_the_endpoint_shows_window_use_and_cache_hits_undisturbed_by_a_side_request():
    task = "A long task. " * 300
    async with Upstream(window=4096) as upstream, gateway(upstream) as rig:
        await rig.ask("Give this a title.", tools=[], session="mine")
        await rig.ask(task, session="mine")
        await rig.ask(task, "Ready.", "Go on.", session="mine")
        main, side = (await rig.get("/v1/context"))["conversations"]
    assert (main["session"], main["turns"], side["turns"]) == ("mine", 2, 1)
    assert main["window_use"] == pytest.approx(0.25, abs=0.02)
    assert main["cache_hit_rate"] == pytest.approx(0.5, abs=0.02)
    assert main["last_miss"] == {"cause": "first_turn", "turn": 1}
