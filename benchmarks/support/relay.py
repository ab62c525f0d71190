"""The least that a gateway could do: it rewrites the JSON both ways, on aiohttp.

python -m benchmarks.support.relay UPSTREAM
"""

import asyncio
import json
import sys

import aiohttp
from aiohttp import web

from benchmarks.support.http import event_stream, listening


def flat(content):
    if isinstance(content, str):
        return content
    return "".join(block.get("content") or json.dumps(block["input"]) for block in content)


async def relay(upstream):
    async def forward(request):
        body = await request.json()
        body["messages"] = [{**message, "content": flat(message["content"])} for message in body["messages"]]
        async with http.post(f"{upstream}/v1/chat/completions", json=body) as reply:
            response = await event_stream(request)
            async for line in reply.content:
                for choice in json.loads(line[6:])["choices"] if line.startswith(b"data: {") else ():
                    delta = {"type": "text_delta", "text": choice["delta"].get("content", "")}
                    event = json.dumps({"type": "content_block_delta", "index": 0, "delta": delta})
                    await response.write(f"event: content_block_delta\ndata: {event}\n\n".encode())
        return response

    async with aiohttp.ClientSession() as http, listening(web.post("/v1/messages", forward)) as url:
        print(url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(relay(sys.argv[1]))
