"""The routes for whoever runs the gateway: to see what goes on, and to decide about the canary."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from surefoot.errors import InvalidRequest
from surefoot.gateway.fleet import Fleet
from surefoot.gateway.handling import UNCACHED, json_response
from surefoot.gateway.monitor import Monitor, page


class Admin:
    def __init__(self, fleet: Fleet, monitor: Monitor) -> None:
        self._fleet = fleet
        self._monitor = monitor

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/metrics", self._metrics),
            web.get("/status", self._page),
            web.get("/v1/status", self._status),
            web.get("/v1/context", self._context),
            web.get("/v1/canary", self._trials),
            web.post("/v1/canary/{action:promote|rollback|reset}", self._decide),
        ]

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=await self._monitor.metrics(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def _page(self, request: web.Request) -> web.Response:
        headers = {"Content-Security-Policy": page.security_policy(), **UNCACHED}
        return web.Response(text=page.render(await self._monitor.status()), content_type="text/html", headers=headers)

    async def _status(self, request: web.Request) -> web.Response:
        return json_response(await self._monitor.status())

    async def _context(self, request: web.Request) -> web.Response:
        return json_response({"conversations": self._monitor.conversations.recent()})

    async def _trials(self, request: web.Request) -> web.Response:
        return json_response({"trials": self._fleet.trial_statuses()})

    async def _decide(self, request: web.Request) -> web.Response:
        if not (canary := self._fleet.canary):
            raise InvalidRequest("this gateway has no canary; start it with --canary URL")
        match request.match_info["action"]:
            case "promote":
                canary.promote(force=request.query.get("force") == "true")
            case "rollback":
                canary.roll_back()
            case "reset":
                canary.reset()
        return await self._trials(request)
