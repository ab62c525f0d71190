"""Both ends of an event stream. The stand-in keeps no record and counts no tokens, so it takes almost no time."""

import json
from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def listening(*routes):
    """Serves the routes on a free port, and gives the URL."""
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def stand_in(chat, *, window, slots=1):
    """Poses as a llama-server whose replies come from the handler `chat`."""
    description = {
        "/health": {"status": "ok"},
        "/v1/models": {"data": [{"id": "scripted", "owned_by": "llamacpp"}]},
        "/props": {
            "default_generation_settings": {"n_ctx": window},
            "total_slots": slots,
            "chat_template_caps": {"supports_tools": True, "supports_tool_calls": True},
        },
    }

    async def describe(request):
        return web.json_response(description[request.path])

    return listening(*(web.get(path, describe) for path in description), web.post("/v1/chat/completions", chat))


async def event_stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


def chunk(delta):
    return f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode()


def last_chunk(finish_reason, **fields):
    last = {"choices": [{"delta": {}, "finish_reason": finish_reason}], **fields}
    return f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n".encode()


async def events_of(response):
    async for line in response.content:
        if line.startswith(b"data: {"):
            yield json.loads(line.removeprefix(b"data:"))
