"""What a batch of each size costs on one engine set-up, measured through the server's own speculation loop."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import aiohttp

from surefoot.errors import Dropped
from surefoot.messages import Json
from surefoot.settings.engine import Drafter

# Kernels work on 4, 16 or 64 rows at once, so a size between these can cost as much as the next one, or more.
SIZES = (1, 4, 8, 16, 32, 64)
PROBE_DRAFTER = Drafter(kind="ngram-simple", match=8, draft_max=SIZES[-1] - 1)

_CYCLE = 80  # tokens; longer than the longest draft
_SKIPPED = 8  # the template's opening tokens
_PASSES = 2


class Costs(NamedTuple):
    prefill_token: float  # seconds, deep in the prompt, where set-ups differ most
    batch: dict[int, float]  # seconds by size; always has size 1

    def of(self, batches: Counter[int]) -> float:
        return sum(count * self._of_size(size) for size, count in batches.items())

    def _of_size(self, size: int) -> float:
        if larger := [known for known in self.batch if known >= size]:
            return self.batch[min(larger)]
        return self.batch[max(self.batch)] * size / max(self.batch)


async def measure_costs(url: str, key: str, text: Sequence[int], depth: int) -> Costs:
    """The server must run `PROBE_DRAFTER`.

    The prompt is the start of `text` over and over, which any model continues, so the whole draft is accepted. The
    server cuts a draft to the tokens still allowed, so a limit of n + 1 tokens makes it evaluate one batch of n.
    """
    prompt = (list(text[_SKIPPED : _SKIPPED + _CYCLE]) * (depth // _CYCLE + 1))[:depth]
    seconds: dict[int, list[float]] = defaultdict(list)
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"}, raise_for_status=True) as session:

        async def complete(tokens: int, prompt: list[int] = prompt) -> Json:
            request = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "ignore_eos": True}
            try:
                async with session.post("/completion", json=request) as response:
                    timings: Json = (await response.json())["timings"]
                    return timings
            except aiohttp.ClientError as problem:
                raise Dropped(f"the engine failed while its batches were timed: {problem}") from None

        await complete(1, prompt[: depth // 2])
        deep = await complete(1)
        # Every figure is a ratio to the batch of one, so it is measured beside each of the others.
        for size in [size for other in SIZES[1:] for size in (1, other)] * _PASSES:
            timings = await complete(size + 1)
            if timings.get("draft_n_accepted", 0) == size - 1:
                seconds[size].append(timings["predicted_ms"] / 1000)
    batch = {size: statistics.median_low(times) for size, times in seconds.items()}
    return Costs(deep["prompt_ms"] / deep["prompt_n"] / 1000, batch)
