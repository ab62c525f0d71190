"""nginx, two gateways and two llama-servers. Under load, restarts a gateway and kills an engine. Exits 1 on a fault.

python -m benchmarks.failover --engine llama-server --model small.gguf
"""

import asyncio
import json
import re
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

import aiohttp

from benchmarks.support.http import events_of
from benchmarks.support.llama_server import llama_server, server_options
from benchmarks.support.processes import free_port, gateway, healthy

EACH = 4  # conversations on an engine
AFTER_KILL = 4  # turns of each
MANUAL = Path(__file__).parents[1] / "docs/operations.md"


def nginx(folder, port, replicas):
    """The command that runs the manual's configuration on other ports."""
    site = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    ports = {"listen 80;": f"listen 127.0.0.1:{port};", ":8787 ": f":{replicas[0]} ", ":8788 ": f":{replicas[1]} "}
    for written, used in ports.items():
        site = site.replace(written, used)
    paths = "".join(f"{use}_temp_path {folder};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; user root; pid {folder}/pid;"  # nginx ignores `user` unless it is root
    (folder / "nginx.conf").write_text(f"{main} events {{}} http {{ access_log off; {paths} {site} }}")
    return ["nginx", "-e", folder / "nginx.log", "-c", folder / "nginx.conf"]


class Turn(NamedTuple):
    ok: bool
    backend: str
    replica: str
    prompt_tokens: int
    cached_tokens: int


class Talk:
    """Every other conversation has a session header."""

    def __init__(self, number, http, logs):
        facts = " ".join(f"Shelf {number}-{n} holds {number * 7 + n} jars." for n in range(8))
        self._messages = [{"role": "user", "content": f"{facts} Describe the cellar at length."}]
        self._headers = {"x-claude-code-session-id": f"talk-{number}"} if number % 2 else {}
        self._http, self._logs = http, logs
        self.speaking = asyncio.Event()
        self.turns = []

    async def take_turn(self):
        body = {"model": "any", "max_tokens": 24, "temperature": 0, "stream": True, "messages": self._messages}
        text, last = "", None
        async with self._http.post("/v1/messages", json=body, headers=self._headers) as response:
            async for event in events_of(response):
                last = event["type"]
                if words := event.get("delta", {}).get("text"):
                    text += words
                    self.speaking.set()
        self.speaking.clear()
        if last == "message_stop":
            self._messages += [{"role": "assistant", "content": text}, {"role": "user", "content": "Tell me more."}]
        line, replica = self._logged(response.headers["x-request-id"])
        counts = line.get("input_tokens", 0), line.get("cached_tokens", 0)
        self.turns.append(Turn(last == "message_stop", line["backend"], replica, *counts))

    def _logged(self, request_id):
        """The gateway's own line for the request's last attempt."""
        lines = [(line, log.stem) for log in self._logs.glob("*.jsonl") for line in log.read_text().splitlines()]
        line, replica = [each for each in lines if request_id in each[0]][-1]
        return json.loads(line), replica


async def rounds(talks, count, disturbance=None):
    """Each conversation's turns. The disturbance comes while the first conversation is in mid-reply."""

    async def go_on(talk):
        for _ in range(count):
            await talk.take_turn()
        return talk.turns[-count:]

    load = asyncio.gather(*map(go_on, talks))
    if disturbance:
        await talks[0].speaking.wait()
        await disturbance()
    return await load


def hit_rate(conversations):
    turns = [turn for turns in conversations for turn in turns]
    return sum(turn.cached_tokens for turn in turns) / sum(turn.prompt_tokens for turn in turns)


def errors(conversations):
    return [sum(not turn.ok for turn in turns) for turns in conversations]


async def seat(http, logs, urls):
    """As many conversations on the first engine as on the second, in that order."""
    seated = {url: [] for url in urls}
    while any(len(talks) < EACH for talks in seated.values()):
        talk = Talk(sum(map(len, seated.values())), http, logs)
        await talk.take_turn()
        seated[talk.turns[0].backend].append(talk)
    return [talk for talks in seated.values() for talk in talks[:EACH]]


def report(talks, restart, before, after):
    """Whether all went well, from the rounds with the restart, before the kill, and from the kill on."""
    renewed = sum(turn.replica == "restarted" for turns in before for turn in turns)
    restart_errors = sum(errors(restart + before))
    moved = sum(len({turn.backend for turn in talk.turns[:-AFTER_KILL]}) > 1 for talk in talks)
    print(f"gateway restarted: {restart_errors} errors, {moved} of {len(talks)} conversations changed backend")
    print(f"  the new process served {renewed} of the next {sum(map(len, before))} turns")
    print(f"engine killed: errors in each of its conversations {errors(after[:EACH])}, others {errors(after[EACH:])}")
    print(f"  the others' cache hit rate: {hit_rate(before[EACH:]):.1%} before, {hit_rate(after[EACH:]):.1%} after")
    only_in_flight = not any(errors([turns[1:] for turns in after[:EACH]] + after[EACH:]))
    cache_holds = hit_rate(after[EACH:]) >= hit_rate(before[EACH:]) - 0.02
    return renewed and not restart_errors and not moved and only_in_flight and cache_holds


async def main(options):
    async with AsyncExitStack() as stack:
        enter, folder = stack.enter_async_context, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engines = [await enter(llama_server(options, "-c", 8192, slots=2 * EACH)) for _ in range(2)]
        urls = [engine.url for engine in engines]
        replicas, front = [free_port(), free_port()], free_port()

        async def start_gateway(name, port):
            log = stack.enter_context((folder / f"{name}.jsonl").open("w"))
            return await enter(gateway(folder, urls, port=port, stderr=log))

        async def restart_gateway():
            first.process.terminate()
            await first.process.wait()
            await start_gateway("restarted", replicas[0])

        async def kill_engine():
            engines[0].process.kill()

        first = await start_gateway("first", replicas[0])
        await start_gateway("second", replicas[1])
        proxy = await enter(healthy(nginx(folder, front, replicas), front))
        talks = await seat(await enter(aiohttp.ClientSession(proxy.url)), folder, urls)
        await rounds(talks, 2)
        restart = await rounds(talks, 2, restart_gateway)
        before = await rounds(talks, 3)
        after = await rounds(talks, AFTER_KILL, kill_engine)
    return 0 if report(talks, restart, before, after) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(server_options(__doc__).parse_args())))
