"""Silence, and clients that leave."""

import asyncio
import json

import pytest

from surefoot.errors import Rejected
from surefoot.gateway import stream
from surefoot.gateway.log import JsonLines
from surefoot.messages import CallDelta, Finished, Started, TextDelta
from tests.support.gateway import gateway_on
from tests.support.scripted import ScriptedBackend

TOOLS = [{"name": "read", "input_schema": {"type": "object"}}]
REQUEST = {"model": "m", "stream": True, "tools": TOOLS, "messages": [{"role": "user", "content": "Hi"}]}


class Stalling(ScriptedBackend):
    """Stops between two lists of events until it is released."""

    def __init__(self, before, after):
        super().__init__()
        self.parts = before, after
        self.stalled, self.released, self.closed = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def generate(self, conversation):
        before, after = self.parts
        try:
            for event in before:
                yield event
            self.stalled.set()
            await self.released.wait()
            for event in after:
                if isinstance(event, Exception):
                    raise event
                yield event
        finally:
            self.closed.set()


@pytest.fixture(autouse=True)
def quick_pings(monkeypatch):
    monkeypatch.setattr(stream, "TICK_SECONDS", 0.01)


async def event_names(backend):
    """The stream's events, with the backend held up until a ping has come."""
    names = []
    async with gateway_on(backend) as clients, clients.http.post("/v1/messages", json=REQUEST) as response:
        async for line in response.content:
            if line == b"event: ping\n":
                backend.released.set()
            if line.startswith(b"event: ") and [name := line[7:].strip().decode()] != names[-1:]:
                names.append(name)
    return names


async def test_a_silent_backend_is_covered_by_pings():
    names = await event_names(Stalling([], [Started(), TextDelta("Done."), Finished("end_turn")]))
    assert names[:2] == ["message_start", "ping"] and names[-1] == "message_stop"
    assert names.count("message_start") == 1


async def test_a_held_call_is_covered_by_pings():
    backend = Stalling([Started(), CallDelta(0, "read", '{"path":')], [CallDelta(0, "", '"a"}'), Finished("tool_use")])
    assert (await event_names(backend))[:3] == ["message_start", "ping", "content_block_start"]


async def test_a_refusal_after_the_first_ping_arrives_in_the_stream():
    assert await event_names(Stalling([], [Rejected("no", 400)])) == ["message_start", "ping", "error"]


async def test_a_fault_of_the_gateways_own_ends_the_stream_with_an_error(caplog):
    assert (await event_names(Stalling([Started()], [KeyError("bug")])))[-1] == "error"
    [line] = [json.loads(JsonLines().format(record)) for record in caplog.records if record.exc_info]
    assert (line["event"], line["request_id"][:4]) == ("failed", "req_") and "KeyError" in line["traceback"]


@pytest.mark.parametrize("streamed", [True, False])
async def test_a_client_that_leaves_stops_the_generation(streamed):
    backend = Stalling([Started(), TextDelta("So")], [])
    async with gateway_on(backend) as clients:

        async def ask():
            async with clients.http.post("/v1/messages", json={**REQUEST, "stream": streamed}) as response:
                await response.read()

        asking = asyncio.create_task(ask())
        await backend.stalled.wait()
        asking.cancel()
        await asyncio.wait_for(backend.closed.wait(), 10)
