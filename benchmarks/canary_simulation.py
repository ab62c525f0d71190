"""How often, and how soon, the canary's rules roll back a simulated candidate. Seeded.

python -m benchmarks.canary_simulation --trials 200 --turns 5000
"""

import argparse
import math
import random
import statistics
from typing import NamedTuple

from surefoot.errors import Dropped
from surefoot.gateway.outcome import Outcome
from surefoot.gateway.trials.figures import Side
from surefoot.gateway.trials.trial import Trial
from surefoot.messages import Finished, GuardReport, Timings, Usage
from surefoot.settings.fleet import FleetSettings

AT_ONCE = 20  # conversations under way
DROPPED = Dropped("simulated")


class Scenario(NamedTuple):
    share: float = 0.1
    mean_turns: float = 10  # in a conversation
    speed: float = 1  # the candidate's, against the stable side's
    more_malformed: float = 0


class Talk:
    """A conversation with a pace and a rate of faults of its own, so that its turns are correlated."""

    def __init__(self, rng, scenario):
        self.name = str(rng.random())
        self.on_canary = rng.random() < scenario.share
        self.pace = rng.lognormvariate(math.log(40), 0.2) * (scenario.speed if self.on_canary else 1)
        self.prefill = rng.lognormvariate(0, 0.7)
        self.malformed = rng.betavariate(0.2, 3.8) + scenario.more_malformed * self.on_canary

    def turn(self, rng):
        if rng.random() < 0.005:
            return Outcome(self.name, "", 0, problem=DROPPED)
        tokens = 8 + int(rng.lognormvariate(4.5, 1))
        decoding = tokens / self.pace * rng.lognormvariate(0, 0.15)
        guard = GuardReport()
        if rng.random() < self.malformed:
            guard = GuardReport(faults=("debris",)) if rng.random() < 0.4 else GuardReport(repairs=("rescued",))
        finished = Finished("end_turn", Usage(0, tokens), Timings(decode_seconds=decoding), guard=guard)
        return Outcome(self.name, "", self.prefill + decoding, finished=finished)


def simulate(seed, scenario, turns):
    """The candidate's turn count when each verdict was first given. The rules are consulted after every turn."""
    rng, stable, verdicts = random.Random(seed), Side(), {}
    trial = Trial(stable.figures, FleetSettings())
    talks = [Talk(rng, scenario) for _ in range(AT_ONCE)]
    for _ in range(turns):
        place = rng.randrange(AT_ONCE)
        outcome = talks[place].turn(rng)
        if not talks[place].on_canary:
            stable.add(outcome)
        else:
            trial.add(outcome)
            if outcome.problem:
                trial.add_rescue()
        evidence = trial.evidence()
        verdicts.setdefault(evidence.verdict, evidence.candidate_turns)
        if evidence.verdict == "worse":
            break
        if rng.random() < 1 / scenario.mean_turns:
            talks[place] = Talk(rng, scenario)
    return verdicts


SCENARIOS = {
    "equal, one-turn conversations": Scenario(mean_turns=1),
    "equal": Scenario(),
    "equal, 50-turn conversations": Scenario(mean_turns=50),
    "equal, share 0.5": Scenario(share=0.5),
    "equal, share 0.02": Scenario(share=0.02),
    "30% slower, one-turn conversations": Scenario(mean_turns=1, speed=0.7),
    "30% slower": Scenario(speed=0.7),
    "20 points more malformed": Scenario(more_malformed=0.2),
}


def summary(trials, verdict):
    turns = [verdicts[verdict] for verdicts in trials if verdict in verdicts]
    return f"{len(turns) / len(trials):.1%} | {f'{statistics.median(turns):.0f}' if turns else '-'}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--turns", type=int, default=5000, help="on both sides together")
    options = parser.parse_args()
    print("| Candidate | Rolled back | Median of its turns | Reported ready | Median of its turns |")
    print("|---|---|---|---|---|")
    for name, scenario in SCENARIOS.items():
        trials = [simulate(seed, scenario, options.turns) for seed in range(options.trials)]
        print(f"| {name} | {summary(trials, 'worse')} | {summary(trials, 'passes')} |", flush=True)
