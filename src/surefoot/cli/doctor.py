"""`surefoot doctor`."""

import sys
import textwrap
from typing import TYPE_CHECKING, BinaryIO

import click

from surefoot.cli.options import with_flags
from surefoot.cli.text import printable
from surefoot.settings import Settings
from surefoot.settings.load import load_settings

if TYPE_CHECKING:
    from surefoot.lab.doctor.signatures import Diagnosis


@click.command("doctor")
@click.option("--log", type=click.File("rb"), metavar="FILE", help="Read this llama.cpp log instead; - is stdin.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each backend or log.")
@with_flags("backend", "engine")
def command(log: BinaryIO | None, as_json: bool, flags: dict[str, object]) -> None:
    """Name what is wrong with a backend or a log, and the fix. Exits 1 on findings, 0 on none.

    \b
    Examples:
      surefoot doctor --upstream http://127.0.0.1:8080
      journalctl -u llama-server | surefoot doctor --log -
    """
    import msgspec
    import uvloop

    from surefoot.lab.doctor.triage import diagnose_log

    if log and flags.keys() & {"upstream", "model"}:
        raise click.UsageError("give --log or a backend, not both")
    diagnoses = (
        {getattr(log, "name", "<stdin>"): diagnose_log(log)} if log else uvloop.run(_examine(load_settings(flags)))
    )
    for subject, diagnosis in diagnoses.items():
        if as_json:
            click.echo(msgspec.json.encode({"version": 1, "subject": subject, **msgspec.to_builtins(diagnosis)}))
        else:
            _show(subject, diagnosis)
    sys.exit(1 if any(diagnosis.findings for diagnosis in diagnoses.values()) else 0)


async def _examine(settings: Settings) -> "dict[str, Diagnosis]":
    from surefoot.cli.progress import reporter
    from surefoot.lab.doctor.live import diagnose_backends

    return await diagnose_backends(settings, reporter())


def _show(subject: str, diagnosis: "Diagnosis") -> None:
    click.secho(printable(subject), bold=True)
    for observation in diagnosis.observations:
        click.echo(f"  {printable(observation)}")
    for found in diagnosis.findings:
        click.secho(f"\n{found.title}", fg="red", bold=True)
        for label, text in (("Evidence:", found.evidence), ("Likely cause:", found.cause), ("Fix:", found.fix)):
            click.echo(f"  {label:14}{textwrap.indent(printable(text), ' ' * 16).lstrip()}")
    count = len(diagnosis.findings)
    click.echo(f"\n{count or 'No'} finding{'' if count == 1 else 's'}.")
