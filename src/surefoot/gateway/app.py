"""The web application: every request gets an id, passes the door, and fails in its own dialect's shape."""

import re

from aiohttp import web
from aiohttp.typedefs import Handler

from surefoot.gateway.access import Access
from surefoot.gateway.admin import Admin
from surefoot.gateway.admission import Admission
from surefoot.gateway.api import Api, dialect_of
from surefoot.gateway.fleet import Fleet
from surefoot.gateway.handling import REQUEST_ID, failure_of, json_response
from surefoot.gateway.log import log_event
from surefoot.gateway.monitor import Monitor
from surefoot.messages import new_id
from surefoot.settings.gateway import GatewaySettings
from surefoot.wire.inbound.dialect import Failure

_PROXY_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_SIGNPOST = "try POST /v1/messages, /v1/chat/completions or /v1/responses, or GET /status"
_LOGGED_PATH_CHARS = 100
_ADVICE = {401: {"WWW-Authenticate": 'Basic realm="Surefoot", charset="UTF-8"'}, 429: {"Retry-After": "1"}}


def create_app(fleet: Fleet, settings: GatewaySettings, admission: Admission) -> web.Application:
    access, monitor = Access(settings), Monitor(fleet)

    @web.middleware
    async def door(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("x-request-id", "")
        request[REQUEST_ID] = given if _PROXY_ID.fullmatch(given) else new_id("req_")
        refusal = access.refusal(request.headers, needs_key=request.path != "/health")
        if refusal := refusal or admission.refusal():
            return _refuse(request, refusal)
        try:
            with admission.admitted():
                return await handler(request)
        except web.HTTPError as problem:
            return _refuse(request, _explain(request, problem))
        except web.HTTPException:  # a redirect
            raise
        except Exception as problem:
            return _refuse(request, failure_of(request, problem))

    app = web.Application(middlewares=[door])
    app.add_routes([*Api(fleet, monitor).routes(), *Admin(fleet, monitor).routes()])
    app.on_response_prepare.append(_name_response)
    return app


async def _name_response(request: web.Request, response: web.StreamResponse) -> None:
    if request_id := request.get(REQUEST_ID):
        response.headers["request-id"] = response.headers["x-request-id"] = request_id  # Anthropic's, OpenAI's


def _explain(request: web.Request, problem: web.HTTPError) -> Failure:
    if problem is request.match_info.http_exception:
        return Failure(
            problem.status, f"there is no endpoint {request.method} {request.rel_url.raw_path!r}; {_SIGNPOST}"
        )
    return Failure(problem.status, problem.text or problem.reason)


def _refuse(request: web.Request, failure: Failure) -> web.Response:
    # The message may quote the request, so it is not logged.
    path = request.rel_url.raw_path[:_LOGGED_PATH_CHARS]
    log_event("refused", request_id=request[REQUEST_ID], status=failure.status, path=path)
    response = json_response(dialect_of(request).error(failure), failure.status)
    response.headers.update(_ADVICE.get(failure.status, {}))
    if failure.status == 503:  # so that the retry may reach another replica
        response.force_close()
    return response
