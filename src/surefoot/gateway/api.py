"""The routes for clients. Every dialect goes through the one `_complete`."""

import asyncio
from contextlib import aclosing
from functools import partial

from aiohttp import web

from surefoot.errors import BackendError, Loading
from surefoot.gateway.fleet import Fleet
from surefoot.gateway.handling import REQUEST_ID, json_response, read_body
from surefoot.gateway.monitor import Monitor
from surefoot.gateway.stream import Stream
from surefoot.messages import Capabilities, Json
from surefoot.wire.inbound.anthropic import Anthropic
from surefoot.wire.inbound.chat import Chat
from surefoot.wire.inbound.dialect import Dialect, Exchange
from surefoot.wire.inbound.responses import Responses

_DIALECTS: dict[str, Dialect] = {
    "/v1/messages": Anthropic(),
    "/v1/chat/completions": Chat(),
    "/v1/responses": Responses(),
}
_COUNTERS: dict[str, Dialect] = {
    "/v1/messages/count_tokens": _DIALECTS["/v1/messages"],
    "/v1/responses/input_tokens": _DIALECTS["/v1/responses"],
}


def dialect_of(request: web.Request) -> Dialect:
    """Anthropic's error shape is the default, because OpenAI's clients can read it too."""
    return _DIALECTS.get(request.path) or _COUNTERS.get(request.path) or _DIALECTS["/v1/messages"]


class Api:
    def __init__(self, fleet: Fleet, monitor: Monitor) -> None:
        self._fleet = fleet
        self._monitor = monitor
        self._parsing = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        return [
            *(web.post(path, self._complete) for path in _DIALECTS),
            *(web.post(path, self._count) for path in _COUNTERS),
            web.get("/v1/models", self._models),
            web.get("/v1/models/{name:.+}", self._model),
            web.get("/health", self._health),
        ]

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        conversation, reply = await self._read(request)
        record = partial(self._monitor.record, request[REQUEST_ID], conversation)
        async with aclosing(self._fleet.turn(conversation, record)) as events:
            if conversation.live:
                return await Stream(request, reply).send(events)
            return json_response(reply.whole([event async for event in events]))

    async def _count(self, request: web.Request) -> web.Response:
        conversation, _ = await self._read(request)
        return json_response({"input_tokens": await self._fleet.count(conversation)})

    async def _models(self, request: web.Request) -> web.Response:
        data = [_model_entry(name, capabilities) for name, capabilities in (await self._fleet.models()).items()]
        first, last = data[0]["id"], data[-1]["id"]
        return json_response({"object": "list", "data": data, "has_more": False, "first_id": first, "last_id": last})

    async def _model(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]  # any name is served, so any name is found
        return json_response(_model_entry(name, await self._fleet.capabilities(name)))

    async def _health(self, request: web.Request) -> web.Response:
        """Open to callers without the key, so it names no backend."""
        try:
            await self._fleet.check()
        except BackendError as problem:
            return json_response({"status": "loading" if isinstance(problem, Loading) else "unavailable"}, 503)
        return json_response({"status": "ok"})

    async def _read(self, request: web.Request) -> Exchange:
        """One request for each turn of the loop: a burst then neither stalls the streams nor is all encoded at once."""
        body = await read_body(request)
        await self._parsing.acquire()
        asyncio.get_running_loop().call_soon(self._parsing.release)
        return dialect_of(request).read(body, request.headers)


def _model_entry(name: str, capabilities: Capabilities) -> Json:
    """One entry that both Anthropic's and OpenAI's clients can read."""
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    openai = {"object": "model", "owned_by": "surefoot", "created": 0}
    return {"id": name, **anthropic, **openai, "max_input_tokens": capabilities.window}
