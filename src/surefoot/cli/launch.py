"""`surefoot launch`."""

import shlex
import shutil
import sys

import click

from surefoot.cli.options import MODEL_GROUPS, with_flags
from surefoot.errors import SurefootError
from surefoot.gateway.clients import CLIENTS
from surefoot.gateway.clients.base import MODEL, Invocation, Target
from surefoot.settings import Settings
from surefoot.settings.load import load_settings
from surefoot.storage import folder

_NO_KEY = "unused"  # clients refuse to start without one


@click.command("launch")
@click.argument("client", type=click.Choice(list(CLIENTS)))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--print", "only_print", is_flag=True, help="Show the client's settings, and start nothing.")
@with_flags(*MODEL_GROUPS, "port")
def command(client: str, args: tuple[str, ...], only_print: bool, flags: dict[str, object]) -> None:
    """Start a gateway, and a client that is set up for the model's real window.

    ARGS after -- go to the client. Its own configuration files are left alone. The gateway takes a free port unless
    --port names one, and stops when the client does.

    \b
    Example:
      surefoot launch claude --upstream http://127.0.0.1:8080 -- --continue
    """
    import uvloop

    if only_print:  # for use beside `surefoot serve`, so with its port
        uvloop.run(_print(client, args, load_settings(flags)))
        return
    if not shutil.which(client):
        raise SurefootError(f"{client} is not on PATH; install it with: npm install -g {CLIENTS[client].npm_package}")
    settings = load_settings({"port": 0, **flags, "host": "127.0.0.1"})
    sys.exit(uvloop.run(_launch(client, args, settings)))


async def _launch(client: str, args: tuple[str, ...], settings: Settings) -> int:
    from surefoot.cli.progress import reporter
    from surefoot.connect import connect
    from surefoot.gateway.clients.process import run_client
    from surefoot.gateway.fleet import open_fleet
    from surefoot.gateway.log import log_to
    from surefoot.gateway.server import claim_port, serving

    folder("state").mkdir(parents=True, exist_ok=True)
    log_to(folder("state") / "launch.log")  # the terminal is the client's
    with claim_port(settings.gateway) as port:
        async with connect(settings, reporter()) as backends, open_fleet(backends, settings) as fleet:
            await fleet.check()
            model = await fleet.capabilities(MODEL)
            async with serving(fleet, settings.gateway, port) as gateway:
                target = Target(gateway.url, settings.gateway.api_key or _NO_KEY, model.window, model.vision)
                arguments, environment = _prepare(client, target)
                return await run_client([client, *arguments, *args], environment)


async def _print(client: str, args: tuple[str, ...], settings: Settings) -> None:
    from surefoot.connect import connect, planned_window

    window, vision = settings.backend.context_window, settings.backend.vision == "on"
    if not settings.backend.upstream:
        window = await planned_window(settings)
    elif not window:
        async with connect(settings) as backends:
            models = [await backend.capabilities() for backend in backends]
        window, vision = min(model.window for model in models), all(model.vision for model in models)
    key = "YOUR_API_KEY" if settings.gateway.api_key else _NO_KEY
    target = Target(f"http://127.0.0.1:{settings.gateway.port}", key, window, vision)
    arguments, environment = _prepare(client, target)
    for name, value in environment.items():
        click.echo(f"export {name}={shlex.quote(value)}")
    click.echo(shlex.join([client, *arguments, *args]))


def _prepare(name: str, target: Target) -> Invocation:
    client = CLIENTS[name]
    size = client.size_for(target.window)
    tokens = client.prompt_tokens[size]
    click.echo(
        f"{client.title} gets a window of {target.window} tokens, and its {size} prompt of about {tokens}.", err=True
    )
    if tokens > target.window / 2:
        click.echo("Warning: that is over half of the window, so all but the smallest tasks will not fit.", err=True)
    return client.invocation(target, size)
