"""`surefoot model`: the catalogue, and the models on this machine."""

import click
from msgspec.structs import replace

from surefoot.cli.options import with_settings
from surefoot.cli.output import say, show_table
from surefoot.cli.progress import reporter
from surefoot.settings import Settings


@click.group("model")
def command() -> None:
    """List or fetch models.

    \b
    Example:
      surefoot model list
    """


@command.command("list")
@with_settings("engine", without="profile")
def list_models(settings: Settings) -> None:
    """List the catalogue, strongest first, and what is downloaded. It fetches nothing.

    \b
    Example:
      surefoot model list
    """
    import uvloop

    from surefoot.engine.builds.binary import NOT_INSTALLED
    from surefoot.engine.builds.find import installed_binary
    from surefoot.engine.hardware import this_machine
    from surefoot.engine.models.catalogue import candidates, catalogue
    from surefoot.engine.models.library import library
    from surefoot.engine.reporter import readable_size

    installed = uvloop.run(installed_binary(settings.engine.engine))
    binary = installed or NOT_INSTALLED
    suitable = candidates(binary, this_machine())
    rows = []
    for entry in catalogue().values():
        verdict = "suits" if entry in suitable else entry.obstacle(binary, this_machine())
        remarks = ("default" if entry == suitable[0] else verdict, entry.caveat)
        source = ":".join(filter(None, (entry.repo, entry.quant)))
        rows.append((entry.name, readable_size(entry.size * 1e9), source, "; ".join(filter(None, remarks))))
    show_table(
        ("MODEL", "DOWNLOAD", "SOURCE", "ON THIS MACHINE" if installed else "ON THIS CPU, AFTER ENGINE BUILD"), rows
    )
    sizes = {reference: sum(file.stat().st_size for file in files) for reference, files in library().items()}
    if sizes:
        say()
        show_table(("DOWNLOADED", "SIZE"), [(reference, readable_size(size)) for reference, size in sizes.items()])


@command.command()
@click.argument("reference", default="")
@with_settings("engine", without="profile")
def fetch(settings: Settings, reference: str) -> None:
    """Download a model and print its path. The default is the one that suits this machine.

    \b
    Example:
      surefoot model fetch starter
      surefoot model fetch unsloth/Qwen3.5-9B-GGUF:Q8_0
    """
    import uvloop

    from surefoot.engine.setup import prepare

    wanted = replace(settings, engine=replace(settings.engine, model=reference or settings.engine.model))
    say(str(uvloop.run(prepare(wanted, reporter())).model.path))


@command.command()
@click.argument("reference")
def remove(reference: str) -> None:
    """Delete a downloaded model.

    \b
    Example:
      surefoot model remove starter
    """
    from surefoot.engine.models.find import remove_model

    remove_model(reference)
    say(f"Removed {reference}.")
