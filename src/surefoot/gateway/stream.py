"""Streams a turn to a client."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from aiohttp import web

from surefoot.gateway.handling import failure_of
from surefoot.messages import Event
from surefoot.wire.inbound.dialect import Reply

TICK_SECONDS = 5.0
"""A ping follows each whole tick without output, so no silence lasts longer than two."""

_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class Stream:
    """Holds the HTTP status until the backend takes the request or a ping is due, so that a refusal keeps its own."""

    def __init__(self, request: web.Request, reply: Reply) -> None:
        self._request = request
        self._reply = reply
        self._response = web.StreamResponse(headers=_HEADERS)
        self._begun = False
        self._quiet = False

    async def send(self, events: AsyncIterator[Event]) -> web.StreamResponse:
        pinger = asyncio.create_task(self._ping())
        try:
            with suppress(ConnectionError):  # the client left
                await self._relay(events)
        finally:
            pinger.cancel()
        return self._response

    async def _relay(self, events: AsyncIterator[Event]) -> None:
        spoken = False
        try:
            async for event in events:
                if not self._begun:
                    await self._begin()
                if data := self._reply.encode(event):
                    self._quiet = False
                    await self._response.write(data)
                    if not spoken:  # writes leave when the loop turns, and the first words should wait for nothing
                        spoken = True
                        await asyncio.sleep(0)
        except ConnectionError:
            raise
        except Exception as problem:
            if not self._begun:
                raise
            await self._response.write(self._reply.fail(failure_of(self._request, problem)))

    async def _begin(self) -> None:
        self._begun = True
        await self._response.prepare(self._request)
        await self._response.write(self._reply.opening())

    async def _ping(self) -> None:
        """One slow clock and a flag, where a timeout on each event would cost a timer for every token."""
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(TICK_SECONDS)
                if self._quiet:
                    if not self._begun:
                        await self._begin()
                    await self._response.write(self._reply.ping())
                self._quiet = True
