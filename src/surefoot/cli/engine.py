"""`surefoot engine`: the llama.cpp builds on this machine."""

import click

from surefoot.cli.options import with_settings
from surefoot.cli.output import say, show_table
from surefoot.cli.progress import reporter
from surefoot.settings import Settings


@click.group("engine")
def command() -> None:
    """List, fetch or build llama.cpp.

    \b
    Example:
      surefoot engine build
    """


@command.command("list")
@with_settings()
def list_engines(settings: Settings) -> None:
    """List the installed and the running engines. A star marks the one in use.

    \b
    Example:
      surefoot engine list
    """
    import uvloop

    from surefoot.engine.builds.find import find_binary, installed_binaries
    from surefoot.engine.hardware import this_machine
    from surefoot.engine.running.sharing import running_engines

    binaries = uvloop.run(installed_binaries())
    if settings.engine.engine:
        named = uvloop.run(find_binary(settings.engine.engine, reporter()))
        binaries = [named, *(binary for binary in binaries if binary != named)]
    rows: list[tuple[str, ...]] = []
    for binary in binaries:
        missing = binary.missing_instructions(this_machine())
        runs_on = ", ".join(gpu.name for gpu in binary.gpus) or "CPU"
        runs_on += f", without {', '.join(missing)}" if missing else ""
        rows.append(("" if rows else "*", binary.name, binary.commit or "unknown", runs_on, binary.location))
    if rows:
        show_table(("", "ENGINE", "COMMIT", "RUNS ON", "PATH"), rows)
    else:
        say("No engine is installed. Run `surefoot engine build`, or `surefoot engine fetch` for a prebuilt one.")
    if running := running_engines():
        say()
        rows = [(it.setup.model.name, it.profile.name, str(it.window), it.url, str(site.log)) for site, it in running]
        show_table(("RUNNING", "PROFILE", "WINDOW", "URL", "LOG"), rows)


@command.command()
def fetch() -> None:
    """Install conda-forge's prebuilt llama.cpp.

    \b
    Example:
      surefoot engine fetch
    """
    import uvloop

    from surefoot.engine.builds.find import PREBUILT, find_binary

    say(uvloop.run(find_binary(PREBUILT, reporter())).location)


@command.command()
@click.option("--source", default="", metavar="FOLDER|URL", help="A llama.cpp source folder or git repository.")
@click.option("--ref", default="", metavar="REF", help="A branch, tag or full commit of --source, or of llama.cpp.")
@click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="A CMake option, such as GGML_VULKAN=ON.")
def build(source: str, ref: str, definitions: tuple[str, ...]) -> None:
    """Compile llama.cpp for this machine. The default source is pinned and hash-checked.

    \b
    Example:
      surefoot engine build
      surefoot engine build --ref master
      surefoot engine build --source ~/llama.cpp -D GGML_VULKAN=ON
    """
    import uvloop

    from surefoot.engine.builds.native import build_engine

    binary = uvloop.run(build_engine(reporter(), source, ref, [f"-D{definition}" for definition in definitions]))
    say(f"Surefoot now prefers {binary.name}: {binary.location}")


@command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete an engine that Surefoot installed. The build before it takes its place.

    \b
    Example:
      surefoot engine remove conda-forge
    """
    from surefoot.engine.builds.find import remove_binary

    remove_binary(name)
    say(f"Removed {name}.")
