"""A gateway on a real socket: in this process in front of any backend, or as the real command."""

import asyncio
import contextlib
import re
import sys

import aiohttp
import anthropic
import openai

from surefoot.gateway.fleet import open_fleet
from surefoot.gateway.server import claim_port, serving
from surefoot.settings import Settings
from surefoot.settings.gateway import GatewaySettings

SUREFOOT = [sys.executable, "-m", "surefoot"]


class Clients:
    """The official SDKs and plain HTTP, all pointed at one gateway."""

    def __init__(self, url, key):
        self.url = url
        self.anthropic = anthropic.AsyncAnthropic(base_url=url, api_key=key, max_retries=0)
        self.openai = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
        self.http = aiohttp.ClientSession(url)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for client in (self.anthropic, self.openai, self.http):
            await client.close()


@contextlib.asynccontextmanager
async def running(backends, settings):
    """Yields the URL and the fleet."""
    with claim_port(settings.gateway) as port:
        async with open_fleet(backends, settings) as fleet, serving(fleet, settings.gateway, port) as gateway:
            yield gateway.url, fleet


@contextlib.asynccontextmanager
async def gateway_on(backend, **options):
    settings = Settings(gateway=GatewaySettings(port=0, **options))
    async with running([backend], settings) as (url, _), Clients(url, settings.gateway.api_key or "made-up") as clients:
        yield clients


@contextlib.asynccontextmanager
async def serve_command(*arguments):
    """Yields the process of `surefoot serve` and its URL."""
    process = await asyncio.create_subprocess_exec(
        *SUREFOOT, "serve", "--port", "0", *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        line = (await process.stdout.readline()).decode()
        assert line, "the gateway did not start"
        yield process, re.search(r"http://[\d.:]+", line)[0]
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()
