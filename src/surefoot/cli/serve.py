"""`surefoot serve`."""

import click

from surefoot.cli.options import MODEL_GROUPS, with_settings
from surefoot.settings import Settings

_OBJECTS_BETWEEN_COLLECTIONS = 10_000


@click.command("serve")
@with_settings("gateway", *MODEL_GROUPS, "fleet")
def command(settings: Settings) -> None:
    """Serve the Anthropic Messages, OpenAI Chat Completions and Responses APIs on the local model.

    SIGTERM lets open requests finish. Ctrl-C stops at once.

    \b
    Example:
      surefoot serve --upstream http://127.0.0.1:8080 --port 8787
    """
    import uvloop

    uvloop.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    import asyncio
    import gc
    import signal
    from contextlib import suppress

    from surefoot.cli.progress import reporter
    from surefoot.connect import connect
    from surefoot.errors import Loading
    from surefoot.gateway.fleet import open_fleet
    from surefoot.gateway.log import log_to
    from surefoot.gateway.server import claim_port, serving

    log_to()
    with claim_port(settings.gateway) as port:
        async with connect(settings, reporter()) as backends, open_fleet(backends, settings) as fleet:
            with suppress(Loading):  # requests will wait for it, and /health says so meanwhile
                await fleet.check()
            # A request makes thousands of short-lived objects, each of which would bring a collection nearer.
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            terminated = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
            async with serving(fleet, settings.gateway, port) as gateway:
                click.echo(f"Serving on {gateway.url}, with a status page at {gateway.url}/status")
                await terminated.wait()
                await gateway.drain()
