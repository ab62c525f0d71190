"""Many concurrent scripted streams through one gateway, with slow readers and disconnects. Exits 1 on a fault.

python -m benchmarks.streams --streams 500 --seconds 600
"""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from typing import NamedTuple

import aiohttp
import psutil
import uvloop
from aiohttp import web

from benchmarks.support.http import chunk, event_stream, events_of, last_chunk, stand_in
from benchmarks.support.processes import gateway

TOOL = {"name": "note", "input_schema": {"type": "object", "properties": {"turn": {"type": "integer"}}}}
MOST_GROWTH_MB = 5
BACKENDS = 2
KEPT_ALIVE = 4  # idle connections last four seconds, and a health check each second takes them in turn


def is_slow(turn):
    """The reply comes at once, and its reader pauses after every event."""
    return turn % 20 == 0


def is_stalled(turn):
    """The reply is more than the sockets on its way can hold, and its reader stops for ten seconds."""
    return turn % 400 == 0


def pieces(turn):
    """A turn's text, unlike any other's."""
    rng = random.Random(turn)
    count, size = (400, 10_000) if is_stalled(turn) else (64, 1000) if is_slow(turn) else (rng.randrange(10, 40), 4)
    return [f"{turn}.{n}.{rng.randbytes(size).hex()} end" for n in range(count)]


class Model:
    """Answers with a delta a second, and then a call."""

    def __init__(self):
        self.open_streams = 0

    async def chat(self, request):
        turn = int((await request.json())["messages"][-1]["content"].split()[0])
        call = {"index": 0, "id": "c", "function": {"name": "note", "arguments": json.dumps({"turn": turn})}}
        self.open_streams += 1
        try:
            response = await event_stream(request)
            for piece in pieces(turn):
                await response.write(chunk({"content": piece}))
                await asyncio.sleep(0 if is_slow(turn) else 1)
            await response.write(chunk({"tool_calls": [call]}) + last_chunk("tool_calls"))
            return response
        except ConnectionError:  # the reader left
            return web.Response(status=499)
        finally:
            self.open_streams -= 1


async def take_turn(http, url, turn):
    """How the turn went. One in seven readers leaves early, and what it read by then must be right too."""
    rng = random.Random(-turn)
    leaves_after = rng.uniform(0, 10) if rng.random() < 1 / 7 else None
    question = {"role": "user", "content": f"{turn} " + "context " * 500}
    body = {"model": "any", "max_tokens": 500_000, "stream": True, "tools": [TOOL], "messages": [question]}
    expected, text, arguments, last = "".join(pieces(turn)), "", "", None
    try:
        async with asyncio.timeout(leaves_after), http.post(f"{url}/v1/messages", json=body) as response:
            async for event in events_of(response):
                last, delta = event["type"], event.get("delta", {})
                text += delta.get("text", "")
                arguments += delta.get("partial_json", "")
                if is_stalled(turn):
                    await asyncio.sleep(10 if last == "message_start" else 0)
                elif is_slow(turn):
                    await asyncio.sleep(0.3)
    except TimeoutError:
        return "left early" if expected.startswith(text) else "FAULT: wrong text"
    except aiohttp.ClientError as problem:
        return f"FAULT: {type(problem).__name__}"
    if last != "message_stop":
        return f"FAULT: status {response.status}, last event {last}"
    if text != expected or json.loads(arguments or "{}") != {"turn": turn}:
        return "FAULT: wrong text or call"
    return "whole, after a stall" if is_stalled(turn) else "whole, read slowly" if is_slow(turn) else "whole"


async def load(url, options, results):
    turns, until = itertools.count(1), time.monotonic() + options.seconds
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:

        async def client():
            while time.monotonic() < until:
                results[await take_turn(http, url, next(turns))] += 1

        await asyncio.gather(*(client() for _ in range(options.streams)))


class Descriptors(NamedTuple):
    clients: int
    backends: int
    other: int


def descriptors(process, port):
    peers = [each.laddr.port for each in process.net_connections("tcp") if each.status != psutil.CONN_LISTEN]
    return Descriptors(peers.count(port), len(peers) - peers.count(port), process.num_fds() - len(peers))


class Sample(NamedTuple):
    megabytes: float
    descriptors: Descriptors
    open_streams: int  # at the backends


def sample(service, model):
    process = psutil.Process(service.process.pid)
    port = int(service.url.rpartition(":")[2])
    return Sample(process.memory_info().rss / 1e6, descriptors(process, port), model.open_streams)


def has_leaked(before, during, after):
    """Prints the evidence, too."""
    memory = [each.megabytes for each in during]
    fifths = [statistics.median(memory[len(memory) * n // 5 : len(memory) * (n + 1) // 5]) for n in range(5)]
    print(f"most clients connected: {max(each.descriptors.clients for each in during)}")
    print(f"most streams open at the backends: {max(each.open_streams for each in during)}")
    print(f"median resident MB in each fifth: {', '.join(f'{mb:.1f}' for mb in fifths)}; peak {max(memory):.1f}")
    print(f"open before: {before.descriptors}")
    print(f"open after: {after.descriptors}; {after.open_streams} streams left open at the backends")
    left = after.descriptors
    unclosed = left.clients or left.backends > KEPT_ALIVE * BACKENDS or left.other > before.descriptors.other
    return bool(after.open_streams or unclosed or fifths[-1] - fifths[1] > MOST_GROWTH_MB)


async def main(options):
    model, results, during = Model(), Counter(), []
    async with AsyncExitStack() as stack:
        enter, home = stack.enter_async_context, stack.enter_context(tempfile.TemporaryDirectory())
        urls = [await enter(stand_in(model.chat, window=1 << 20, slots=options.streams)) for _ in range(BACKENDS)]
        service = await enter(gateway(home, urls))
        await asyncio.sleep(1)
        before, began = sample(service, model), time.monotonic()
        loading = asyncio.create_task(load(service.url, options, results))
        while time.monotonic() < began + options.seconds:
            await asyncio.sleep(options.seconds / 100)
            during.append(sample(service, model))
        await loading
        cores = sum(psutil.Process(service.process.pid).cpu_times()[:2]) / (time.monotonic() - began)
        await asyncio.sleep(10)  # for idle connections to the backends to expire
        after = sample(service, model)
    print(f"turns: {dict(results)}; {cores:.2f} of a core")
    faulty = any(result.startswith("FAULT") for result in results)
    return int(has_leaked(before, during, after) or faulty)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=600)
    sys.exit(uvloop.run(main(parser.parse_args())))
