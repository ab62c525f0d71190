import math
from collections import Counter
from random import Random

import pytest

from surefoot.engine.profiles.history import ProfileHistory
from surefoot.lab.arms import ProfileArm
from surefoot.lab.soak.record import Soak
from surefoot.lab.soak.verdict import judge
from surefoot.lab.tuner import tune as tuning
from surefoot.lab.tuner.costs import PROBE_DRAFTER, SIZES, Costs, measure_costs
from surefoot.lab.tuner.replay import DRAFTERS, Link, Tape, Trace, replay
from surefoot.lab.tuner.search import Forecast, Search
from surefoot.lab.tuner.stages import Stages
from surefoot.lab.tuner.verdict import fastest, objections_to
from surefoot.lab.workloads.turns import opening
from surefoot.settings import Settings
from surefoot.settings.backend import BackendSettings
from surefoot.settings.engine import Profile
from tests.lab.support import LINEAGE, result, soak, turns

FILE = list(range(100, 300))
COPY = Trace("rewrite", [0, *FILE, *range(1000, 1070)], FILE[:161])
CHEAP_BATCHES = Costs(0.01, {1: 1, 4: 1.6, 8: 2.5, 16: 4, 32: 7.5, 64: 14})
DEAR_BATCHES = Costs(0.01, {1: 1, 64: 70})


def batches(chain, *traces):
    return replay(Tape(traces), chain)[traces[-1].kind]


@pytest.mark.parametrize("kind", DRAFTERS)
def test_a_copy_is_drafted_whole_once_the_match_is_long_enough(kind):
    assert batches([Link(kind, 1, 15)], COPY) == {16: 10}
    assert batches([Link(kind, 9, 15)], COPY)[1] == 8


@pytest.mark.parametrize("kind", DRAFTERS)
def test_new_text_draws_no_draft(kind):
    assert batches([Link(kind, 2, 7)], Trace("prose", FILE, range(500, 551))) == {1: 50}


def test_the_second_drafter_covers_until_the_first_has_its_match():
    assert batches([Link("ngram-simple", 9, 31), Link("ngram-mod", 1, 3)], COPY) == {4: 2, 32: 5}


def test_only_the_shared_pool_remembers_an_earlier_request():
    again = Trace("again", [1, 2], FILE[:9])
    assert batches([Link("ngram-simple", 1, 3)], COPY, again) == {1: 8}
    assert batches([Link("ngram-mod", 1, 3)], COPY, again) == {4: 2}


def test_five_poor_drafts_empty_the_pool():
    scattered = Trace("scattered", [1, 2], FILE[:90:10])
    assert batches([Link("ngram-mod", 1, 3)], COPY, scattered) == {4: 5, 1: 3}


def explored(costs, *traces):
    search = Search(traces, costs)
    for _ in search.explore(costs):
        pass
    return search


def best(costs):
    random = Random(1)
    chatter = Trace("prose", random.choices(range(12), k=100), random.choices(range(12), k=40))
    return explored(costs, COPY, chatter).rank(costs)[0]


def test_the_search_speeds_up_copying_without_slowing_prose():
    speedups = best(CHEAP_BATCHES).decode
    assert speedups["rewrite"] > 3.5 and speedups["prose"] >= 0.98


def test_where_batches_save_nothing_the_search_drafts_nothing():
    assert best(DEAR_BATCHES).chain == ()


def test_the_search_goes_by_time_saved_and_not_by_the_ratio_of_a_short_turn(monkeypatch):
    # Only with long drafts on offer do the two rankings part.
    monkeypatch.setattr("surefoot.lab.tuner.search._LENGTHS", (3, 7, 15, 31, 63))
    call = Trace("tool_call", [0, *range(2000, 2100)], range(2000, 2008))
    search = explored(CHEAP_BATCHES, COPY, call)
    ranked = search.rank(CHEAP_BATCHES)
    seconds = {chain: sum(map(CHEAP_BATCHES.of, made.values())) for chain, made in search.replayed.items()}
    by_ratios = max(ranked, key=lambda forecast: math.prod(forecast.decode.values()))
    assert seconds[ranked[0].chain] == min(seconds[each.chain] for each in ranked if each.safe)
    assert seconds[ranked[0].chain] < seconds[by_ratios.chain]


def test_a_longer_draft_must_earn_its_risk():
    def forecast(length, overall):
        return Forecast((Link("ngram-simple", 8, length),), {}, 1, overall)

    assert forecast(63, 2.05).merit < forecast(15, 2).merit < forecast(63, 2.2).merit


def test_a_set_up_that_decodes_faster_but_reads_prompts_slower_is_not_safe():
    search = explored(CHEAP_BATCHES, COPY)
    halved = {size: seconds / 2 for size, seconds in CHEAP_BATCHES.batch.items()}
    assert search.rank(Costs(0.01, halved))[0].safe
    assert not search.rank(Costs(0.0112, halved))[0].safe


def test_a_batch_of_a_size_that_was_not_timed_costs_as_much_as_the_next():
    assert [Costs(0, {1: 1, 4: 2, 16: 4}).of(Counter([size])) for size in (4, 12, 32)] == [2, 4, 8]


def long_turns(speed, prefill_seconds):
    return turns(speed, speed, kind="long_context", prompt_tokens=2000, prefill_seconds=prefill_seconds)


@pytest.mark.parametrize(("prefill_seconds", "winner"), [(12, 1), (16, 0)])
def test_faster_decoding_does_not_make_up_for_slower_whole_turns(prefill_seconds, winner):
    plain, rival = turns(10, 10) + long_turns(40, 12), turns(30, 30) + long_turns(56, prefill_seconds)
    measured = result(plain, rival, classes=("edit", "long_context"))
    assert fastest(measured) == winner
    assert list(objections_to(measured)) == ([] if winner else ["its whole long_context turns run at 0.82x"])


def test_a_longer_reply_is_not_a_slower_turn():
    rambling = turns(80, 80, output_tokens=1001, decode_seconds=12.5)
    assert fastest(result(turns(40, 40), rambling)) == 1


def confirmation(edit=(80, 81, 79), prose=(40, 41, 39), **fields):
    plain = turns(40, 40, 40) + turns(40, 40, 40, kind="prose")
    return result(plain, turns(*edit, **fields) + turns(*prose, kind="prose"), classes=("edit", "prose"))


@pytest.mark.parametrize(
    ("measured", "objection"),
    [
        (confirmation(prose=(38, 38.1, 37.9)), "decodes prose at 0.95x"),
        (confirmation(edit=(40, 40, 40)), "no faster"),
        (confirmation(solved=False), "solved 3 turns"),
        (confirmation(malformed=True), "malformed"),
        (confirmation(prose=()), "budget ran out"),
    ],
)
def test_a_winner_that_does_not_hold_up_is_refused(measured, objection):
    (found,) = objections_to(measured)
    assert objection in found


@pytest.mark.engine
@pytest.mark.parametrize(
    ("candidate", "promoted"), [(soak(), True), (soak({"stalls": 1}), False), (Soak("cut short", LINEAGE), False)]
)
async def test_only_a_winner_that_passes_its_soak_is_promoted(tiny_setup, monkeypatch, candidate, promoted):
    class Scripted(Stages):
        async def record(self, _):
            return []

        async def confirm(self, _):
            return confirmation()

        async def soak(self, _):
            return judge(candidate, soak())

    monkeypatch.setattr(tuning, "Stages", Scripted)
    outcome = await tuning.tune(tiny_setup, Settings(), 60, [], print)
    assert ProfileHistory(tiny_setup).promoted() == (outcome.profile if promoted else None)


@pytest.mark.engine
@pytest.mark.optional
async def test_a_real_engine_evaluates_a_batch_of_each_size_on_request(tiny_setup):
    settings = Settings(backend=BackendSettings(context_window=1024))
    profile = Profile("probe", threads=1, drafters=(PROBE_DRAFTER,))
    async with ProfileArm(tiny_setup, profile, settings).start() as (backend, server):
        text = await backend.tokens(await opening(backend, "Hello"))
        costs = await measure_costs(server.url, server.key, text, depth=400)
    assert sorted(costs.batch) == list(SIZES)
