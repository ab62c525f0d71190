"""Ranks chains of drafters by the time that they would save on the recorded turns."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surefoot.lab.tuner.costs import SIZES, Costs
from surefoot.lab.tuner.replay import DRAFTERS, Batches, Link, Tape, Trace, common_prefix, replay

Chain = tuple[Link, ...]

# Of a forecast. They are stricter than the live limits, to leave room for its error.
_LEAST_DECODE = 0.98  # in any class
_LEAST_PREFILL = 0.95  # a short answer to a long prompt is little else

# Real work repeats its context less than the recorded turns do, and a long draft that misses is dear.
_GAIN_PER_DOUBLING = 1.03

_MATCHES = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32)
_LONGEST = 15  # longer drafts win the replay, and then fail the soak for low acceptance
_LENGTHS = tuple(size - 1 for size in SIZES[1:] if size <= _LONGEST + 1)  # plus the sampled token: a timed batch
_BEAM = 24


class Forecast(NamedTuple):
    """Speeds over those of the plain set-up with no speculation."""

    chain: Chain
    decode: dict[str, float]  # by class
    prefill: float
    overall: float  # of all the turns end to end, so that each class counts by the time that it takes

    @property
    def safe(self) -> bool:
        return min(self.decode.values()) >= _LEAST_DECODE and self.prefill >= _LEAST_PREFILL

    @property
    def merit(self) -> float:
        """The overall speed, less what drafts of this length must gain to be worth their risk."""
        longest = max((link.length for link in self.chain), default=0)
        return self.overall / math.pow(_GAIN_PER_DOUBLING, math.log2(longest + 1))


class Search:
    """Which batches a chain makes does not depend on their cost, so each is replayed once for all set-ups."""

    def __init__(self, traces: Sequence[Trace], baseline: Costs) -> None:
        self._tape = Tape(traces)
        self._baseline = baseline
        cached = min(common_prefix(trace.prompt, traces[0].prompt) for trace in traces)
        self._prefilled = sum(len(trace.prompt) - cached for trace in traces)
        self.replayed: dict[Chain, Batches] = {}

    def explore(self, costs: Costs) -> Iterator[None]:
        """Try each drafter alone, then keep changing one link of the best chains. Yields after every replay."""
        frontier: list[Chain] = [()]
        expanded: set[Chain] = set()
        while frontier:
            expanded.update(frontier)
            for chain in itertools.chain.from_iterable(map(_neighbours, frontier)):
                self._batches(chain)
                yield
            frontier = [best.chain for best in self.rank(costs)[:_BEAM] if best.chain not in expanded]

    def rank(self, costs: Costs) -> list[Forecast]:
        """Safe before fast, and the shorter of two chains that do as well."""
        plain = {kind: self._baseline.of(batches) for kind, batches in self._batches(()).items()}
        plain_total = sum(plain.values()) + self._prefilled * self._baseline.prefill_token
        prefill = self._baseline.prefill_token / costs.prefill_token

        def forecast(chain: Chain) -> Forecast:
            seconds = {kind: costs.of(batches) for kind, batches in self.replayed[chain].items()}
            total = sum(seconds.values()) + self._prefilled * costs.prefill_token
            return Forecast(chain, {kind: plain[kind] / seconds[kind] for kind in plain}, prefill, plain_total / total)

        return sorted(map(forecast, self.replayed), key=lambda it: (not it.safe, -it.merit, len(it.chain)))

    def _batches(self, chain: Chain) -> Batches:
        if chain not in self.replayed:
            self.replayed[chain] = replay(self._tape, chain)
        return self.replayed[chain]


def _neighbours(chain: Chain) -> Iterator[Chain]:
    """The chain with one kind of drafter added, changed or taken out."""
    for kind in DRAFTERS:
        choices = [Link(kind, match, length) for match in _MATCHES for length in _LENGTHS]
        for choice in [None, *choices]:
            links = {link.kind: link for link in chain} | {kind: choice}
            yield tuple(link for name in DRAFTERS if (link := links.get(name)))
