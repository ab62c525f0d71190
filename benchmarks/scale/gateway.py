"""The gateway's endpoints, and the commands around it."""

import io
import itertools
import json
import os
import time
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp

from benchmarks.scale.stage import Case
from benchmarks.support.processes import gateway
from benchmarks.support.requests import Work, source
from tests.support.upstream import Reply, Upstream, calls, says

WINDOW = 131_072
RESULT_LINES = 125  # 4 kB
DIALECTS = {"/v1/messages": Work.messages, "/v1/chat/completions": Work.chat, "/v1/responses": Work.responses}
COUNTERS = {"/v1/messages/count_tokens": Work.messages, "/v1/responses/input_tokens": Work.responses}
CALL = calls("tool_0", path="the-next-file")
VIEWS = {
    "/health": "ok",
    "/v1/models": "scripted",
    "/v1/models/any": "max_input_tokens",
    "/metrics": "surefoot_",
    "/status": "</html>",
    "/v1/status": "backends",
    "/v1/context": "first_turn",
    "/v1/canary": "evidence",
}

_seeds = itertools.count()


class Client:
    def __init__(self, http, url):
        self._http = http
        self.port = url.rpartition(":")[2]

    async def ask(self, method, path, body=None, *, gives, session=None):
        """Seconds until the last byte of an answer that holds `gives`."""
        data, headers = body and json.dumps(body).encode(), {"x-session-id": session} if session else {}
        began = time.perf_counter()
        async with self._http.request(method, path, data=data and io.BytesIO(data), headers=headers) as response:
            answer = await response.read()
        seconds = time.perf_counter() - began
        assert response.ok and gives.encode() in answer, f"{path} gave {response.status}: {answer[-2000:]}"
        return seconds

    def next_call(self, path, work, **options):
        """A streamed turn, on a server that answers with `CALL`."""
        return self.ask("POST", path, DIALECTS[path](work) | {"stream": True}, gives="the-next-file", **options)


@asynccontextmanager
async def client_of(stage, reply, *flags, window=WINDOW, **abilities):
    async with (
        Upstream(reply, window=window, **abilities) as upstream,
        gateway(stage.home, [upstream.url], *flags) as service,
        aiohttp.ClientSession(service.url) as http,
    ):
        yield Client(http, service.url)


def new_results(count, lines=RESULT_LINES):
    """Texts that the gateway has not seen, so that nothing is known of their size."""
    return [source(next(_seeds), lines) for _ in range(count)]


async def start(stage, servers):
    async with AsyncExitStack() as stack:
        urls = [(await stack.enter_async_context(Upstream())).url for _ in range(servers)]
        while True:
            began = time.perf_counter()
            async with gateway(stage.home, urls):
                seconds = time.perf_counter() - began
            yield {"`serve`, until it listens": seconds}


async def launch(stage, _):
    """The client is a script that ends at once."""
    (client := stage.folder / "claude").write_text('#!/bin/sh\necho "told $ANTHROPIC_BASE_URL"\n')
    client.chmod(0o755)
    stage.environment["PATH"] = f"{stage.folder}{os.pathsep}{stage.environment['PATH']}"
    async with Upstream() as upstream:
        command = "launch", "claude", "--upstream", upstream.url
        while True:
            yield {
                "`launch`, without the client's time": await stage.surefoot(*command, prints="told http://"),
                "`launch --print`": await stage.surefoot(*command, "--print", prints="export ANTHROPIC_BASE_URL"),
            }


async def request(stage, kilobytes):
    """The large one is several windows, so it must be measured and trimmed."""
    steps = kilobytes // 4
    async with client_of(stage, CALL) as client:
        while True:
            rows = {}
            for path in DIALECTS:
                work = Work(new_results(steps))
                rows[f"`POST {path}`, a new history"] = await client.next_call(path, work)
                work.results.extend(new_results(1))
                rows[f"`POST {path}`, its next turn"] = await client.next_call(path, work)
            for path, dialect in COUNTERS.items():
                body = dialect(Work(new_results(steps)))
                rows[f"`POST {path}`"] = await client.ask("POST", path, body, gives="input_tokens")
            yield rows


async def history(stage, steps):
    async with client_of(stage, CALL) as client:
        while True:
            work = Work(new_results(steps, lines=8))
            first = await client.next_call("/v1/messages", work)
            work.results.extend(new_results(1, lines=8))
            later = await client.next_call("/v1/messages", work)
            yield {"`POST /v1/messages`, a new history": first, "`POST /v1/messages`, its next turn": later}


async def toolset(stage, tools):
    work = Work([], tools)
    written = says("@tool_0\npath: the-next-file\n")
    async with client_of(stage, CALL) as native, client_of(stage, written, tools=False) as text:
        while True:
            yield {
                "`POST /v1/messages`": await native.next_call("/v1/messages", work),
                "`POST /v1/messages`, in the text format": await text.next_call("/v1/messages", work),
            }


async def reply(stage, deltas):
    answer = Reply([{"content": f"word{number} "} for number in range(1, deltas)] + [{"content": "Done."}])
    async with client_of(stage, answer) as client:
        while True:
            yield {
                f"`POST {path}`, {manner}": await client.ask(
                    "POST", path, dialect(Work([])) | {"stream": manner == "streamed"}, gives="Done."
                )
                for path, dialect in DIALECTS.items()
                for manner in ("streamed", "whole")
            }


@asynccontextmanager
async def busy_gateway(stage, conversations):
    """One that has served that many conversations, a tenth of them on a canary."""
    async with Upstream(CALL) as canary, client_of(stage, CALL, "--canary", canary.url) as client:
        for number in range(conversations):
            await client.next_call("/v1/messages", Work([]), session=f"session-{number}")
        yield client


async def views(stage, conversations):
    async with busy_gateway(stage, conversations) as client:
        while True:
            yield {f"`GET {path}`": await client.ask("GET", path, gives=sign) for path, sign in VIEWS.items()}


async def canary(stage, conversations):
    """The commands call `GET /v1/canary` and `POST /v1/canary/ACTION`."""
    actions = {"status": "turns", "promote --force": "romoted", "rollback": "olled back", "reset": "atching"}
    async with busy_gateway(stage, conversations) as client:
        while True:
            yield {
                f"`canary {action}`": await stage.surefoot(
                    "canary", *action.split(), "--port", client.port, prints=sign
                )
                for action, sign in actions.items()
            }


CONVERSATIONS = "{:,} conversations", (10, 1000)
CASES = [
    Case(start, "{:,} servers", (2, 20)),
    Case(launch),
    Case(request, "{:,} kB", (20, 2000)),
    Case(history, "{:,} steps", (50, 5000)),
    Case(toolset, "{:,} tools", (5, 200)),
    Case(reply, "{:,} deltas in the reply", (100, 10_000)),
    Case(views, *CONVERSATIONS),
    Case(canary, *CONVERSATIONS),
]
