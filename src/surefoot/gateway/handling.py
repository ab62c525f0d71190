"""What the handlers of requests share."""

import logging

import msgspec
from aiohttp import web

from surefoot.errors import InvalidRequest, SurefootError
from surefoot.gateway.log import log_event
from surefoot.wire.inbound.dialect import Failure

REQUEST_ID = web.RequestKey("request_id", str)
UNCACHED = {"Cache-Control": "no-store"}

_MAX_BODY_MB = 32


async def read_body(request: web.Request) -> bytes:
    """Not by `request.read`, which would keep the bytes for as long as the reply streams."""
    chunks, size = [], 0
    try:
        _check_size(request.content_length or 0)
        async for chunk in request.content.iter_any():
            chunks.append(chunk)
            _check_size(size := size + len(chunk))
    except web.RequestPayloadError:
        raise InvalidRequest("the request's body does not match its Content-Encoding or its length") from None
    return b"".join(chunks)


def _check_size(size: int) -> None:
    if size > _MAX_BODY_MB * 2**20:
        raise web.HTTPRequestEntityTooLarge(size, size, text=f"the request is larger than {_MAX_BODY_MB} MB")


def json_response(body: object, status: int = 200) -> web.Response:
    content = msgspec.json.encode(body)
    return web.Response(body=content, status=status, content_type="application/json", headers=UNCACHED)


def failure_of(request: web.Request, problem: Exception) -> Failure:
    """What to tell the client. A fault of the gateway's own goes to the log."""
    if isinstance(problem, SurefootError):
        return Failure.of(problem)
    log_event("failed", logging.ERROR, problem, request_id=request[REQUEST_ID])
    return Failure(500, f"the gateway failed with {type(problem).__name__}; its log has the details")
