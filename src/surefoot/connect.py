"""From settings to backends: the servers that the user runs, or else the engine that Surefoot runs."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from surefoot.backend.base import Backend
from surefoot.backend.client import open_backend
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.settings import Settings


@asynccontextmanager
async def connect(settings: Settings, reporter: Reporter = SILENT) -> AsyncIterator[list[Backend]]:
    """One backend for each upstream. Without any, the shared engine, which is fetched and started if need be."""
    async with AsyncExitStack() as stack:
        if urls := settings.backend.upstream:
            yield [await stack.enter_async_context(open_backend(url, settings)) for url in urls]
        else:
            yield [await stack.enter_async_context(_engine(settings, reporter))]


async def planned_window(settings: Settings) -> int:
    """The window that the shared engine has, or would get. It downloads and starts nothing."""
    from surefoot.engine.running.sharing import running_engines
    from surefoot.engine.setup import expected_window

    if not (running := running_engines(settings.engine.model)):
        return await expected_window(settings)
    _site, launch = running[0]
    return min(launch.window, settings.backend.context_window or launch.window)


@asynccontextmanager
async def _engine(settings: Settings, reporter: Reporter) -> AsyncIterator[Backend]:
    from surefoot.engine.running.rollout import EngineBackend
    from surefoot.engine.running.sharing import shared_engine

    async with shared_engine(settings, reporter) as (site, launch):
        wanted = settings.backend.context_window
        window = wanted and min(wanted, launch.window)
        own = replace(settings.backend, upstream_api="openai", upstream_model="", context_window=window)
        async with open_backend(launch.url, replace(settings, backend=own), key=launch.key) as client:
            yield EngineBackend(client, site, launch, settings.engine)
