"""A gateway on loopback in front of scripted servers, and a client for it."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count
from typing import NamedTuple

import aiohttp

from surefoot.backend.client import open_backend
from surefoot.settings.load import load_settings
from tests.support.gateway import running

READ = {"name": "read", "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}}}
DEBRIS = "</parameter>\n</function>\n<tool_call>"


class Answer(NamedTuple):
    status: int
    text: str
    error: str
    events: list


class Rig:
    def __init__(self, url, http, fleet):
        self.url, self.http, self.fleet = url, http, fleet

    async def ask(self, *said, session=None, stream=True, **fields):
        """`said` alternates between the user and the model."""
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
        body = {"model": "any", "max_tokens": 64, "stream": stream, "tools": [READ], "messages": messages, **fields}
        headers = {"x-claude-code-session-id": session} if session else {}
        async with self.http.post("/v1/messages", json=body, headers=headers) as response:
            if response.content_type == "application/json":
                events = [await response.json()]
                parts = events[0].get("content", [])
            else:
                events = [json.loads(line[5:]) async for line in response.content if line.startswith(b"data:")]
                parts = [event.get("delta", {}) for event in events]
        text = "".join(part.get("text", "") for part in parts)
        return Answer(response.status, text, events[-1].get("error", {}).get("message", ""), events)

    async def get(self, path):
        async with self.http.get(path, raise_for_status=True) as response:
            return await (response.json() if path.startswith("/v1/") else response.text())

    async def trial(self):
        [trial] = (await self.get("/v1/canary"))["trials"]
        return trial

    async def opening_for(self, answer):
        """A first message whose conversation belongs to the server that gives this answer."""
        return await anext(f"Task {n}" for n in count() if (await self.ask(f"Task {n}")).text == answer)


@asynccontextmanager
async def gateway(*upstreams, **flags):
    """Each upstream is a scripted server, its address, or a backend."""
    settings = load_settings({"port": 0, **flags})
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        backends = [
            each if hasattr(each, "generate") else await enter(open_backend(getattr(each, "url", each), settings))
            for each in upstreams
        ]
        url, fleet = await enter(running(backends, settings))
        http = await enter(aiohttp.ClientSession(url, headers={"x-api-key": settings.gateway.api_key}))
        yield Rig(url, http, fleet)


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.005)
