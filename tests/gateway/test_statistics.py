import random

import pytest

from benchmarks.canary_simulation import Scenario, simulate
from surefoot.gateway.trials.sequential import Tally, difference


def tally(conversations):
    sums = Tally()
    for values in conversations:
        for n, value in enumerate(values):
            sums.add(value, n, sum(values[:n]))
    return sums


def test_an_equal_canary_is_seldom_rolled_back_though_looked_at_after_every_turn():
    trials = [simulate(seed, Scenario(share=0.5), 600) for seed in range(100)]
    assert sum("worse" in verdicts for verdicts in trials) < 5


@pytest.mark.parametrize("scenario", [Scenario(speed=0.7), Scenario(more_malformed=0.3)])
def test_a_worse_canary_is_caught_and_never_reported_ready(scenario):
    for seed in range(10):
        assert simulate(seed, scenario, 5000).keys() == {"open", "worse"}


def test_turns_that_repeat_their_conversation_add_no_evidence():
    rng = random.Random(1)
    sides = [[rng.gauss(0, 1) for _ in range(12)] for _ in range(2)]
    once, often = (difference(*(tally([value] * n for value in side) for side in sides)) for n in (1, 50))
    assert often == pytest.approx(once)


def test_independent_turns_count_nearly_in_full():
    rng = random.Random(1)
    sides = [tally([rng.gauss(0, 1) for _ in range(10)] for _ in range(100)) for _ in range(2)]
    assert difference(*sides).weight > 400
