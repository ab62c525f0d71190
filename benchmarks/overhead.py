"""What the gateway costs beside a bare relay: CPU for a turn, time to the first text, and memory with many streams.

    python -m benchmarks.overhead [--rounds 9] [--streams 100]

The turn is an agent's: about 200 kB of tools and results in, 500 deltas out, from a scripted server. The relay parses
and rewrites the JSON both ways on aiohttp, and does nothing else. The two are measured in turn, round after round.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time

import aiohttp
import psutil

from benchmarks.support.http import chunk, event_stream, last_chunk, stand_in
from benchmarks.support.processes import Service, announced, gateway
from benchmarks.support.requests import Work, source

ANSWER = " ".join(f"w{number}" for number in range(330))
TURNS, AT_ONCE = 16, 4
MOST_RATIO, MOST_MEGABYTES = 1.25, 100  # beyond either, it exits 1
RESULT_LINES = 110
_fresh = itertools.count(1000)


def agent_request() -> bytes:
    """28 tools and 40 results, of which the last differs from turn to turn."""
    results = [source(seed, RESULT_LINES) for seed in (*range(39), next(_fresh))]
    return json.dumps(Work(results, tools=28).messages() | {"stream": True}).encode()


class Model:
    """Does as little as it can: its own time would flatter the ratio."""

    piece, gap = 3, 0.0  # characters in a delta, and seconds after it
    queue: asyncio.Barrier | None = None  # holds the replies until every request is in, as a busy server would

    async def chat(self, request):
        usage = {"prompt_tokens": len(await request.read()) // 4, "completion_tokens": len(ANSWER) // self.piece}
        if self.queue:
            await self.queue.wait()
        response = await event_stream(request)
        for at in range(0, len(ANSWER), self.piece):
            await response.write(chunk({"content": ANSWER[at : at + self.piece]}))
            await asyncio.sleep(self.gap)
        await response.write(last_chunk("stop", usage=usage))
        return response


class Subject:
    """The gateway, or the relay."""

    def __init__(self, service: Service, http: aiohttp.ClientSession, model: Model) -> None:
        self.process, self.url = psutil.Process(service.process.pid), service.url
        self.http, self.model = http, model

    async def turn(self, body: bytes) -> float:
        """Seconds until the first text."""
        start, first, pieces = time.perf_counter(), 0.0, []
        async with self.http.post(f"{self.url}/v1/messages", data=body, raise_for_status=True) as response:
            async for line in response.content:
                if b'"text_delta"' in line:
                    first = first or time.perf_counter() - start
                    pieces.append(json.loads(line[6:])["delta"]["text"])
        assert "".join(pieces) == ANSWER, "the answer did not arrive whole"
        return first

    async def first_text(self) -> float:
        self.model.piece, self.model.gap = 200, 0
        return statistics.median([await self.turn(agent_request()) for _ in range(TURNS)])

    async def cpu(self) -> float:
        self.model.piece, self.model.gap = 3, 0.001
        before = sum(self.process.cpu_times()[:2])
        for _ in range(TURNS // AT_ONCE):
            await asyncio.gather(*(self.turn(agent_request()) for _ in range(AT_ONCE)))
        return (sum(self.process.cpu_times()[:2]) - before) / TURNS

    async def peak_memory(self, streams: int) -> int:
        self.model.piece, self.model.gap = 30, 0.05
        self.model.queue = asyncio.Barrier(streams)
        turns = asyncio.gather(*(self.turn(agent_request()) for _ in range(streams)))
        peak = 0
        while not (await asyncio.wait([turns], timeout=0.05))[0]:
            peak = max(peak, self.process.memory_info().rss)
        await turns
        return peak


def report(name: str, pairs: list[tuple[float, float]]) -> bool:
    ours, theirs = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
    ratios = [measured / bare for measured, bare in pairs]
    ratio = statistics.median(ratios)
    spread = f"rounds: {min(ratios):.2f} to {max(ratios):.2f}"
    print(f"{name}: {ours:.1f} ms against {theirs:.1f} ms, {ratio:.2f}x ({spread})")
    return ratio <= MOST_RATIO


async def compare(home: str, rounds: int, streams: int) -> bool:
    model = Model()
    async with (
        stand_in(model.chat, window=131_072) as url,
        gateway(home, [url]) as service,
        announced([sys.executable, "-m", "benchmarks.support.relay", url]) as relay,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        ours, bare = Subject(service, http, model), Subject(relay, http, model)
        first = [(await ours.first_text(), await bare.first_text()) for _ in range(rounds)]
        cpu = [(await ours.cpu(), await bare.cpu()) for _ in range(rounds)]
        megabytes = await ours.peak_memory(streams) / 1e6
    print(f"peak resident memory with {streams} streams: {megabytes:.0f} MB")
    return all([report("CPU for a turn", cpu), report("time to the first text", first), megabytes < MOST_MEGABYTES])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--streams", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        sys.exit(0 if asyncio.run(compare(home, options.rounds, options.streams)) else 1)
