"""`surefoot canary`."""

from typing import TYPE_CHECKING

import click
import msgspec

from surefoot.cli.options import with_settings
from surefoot.cli.text import printable
from surefoot.errors import SurefootError
from surefoot.settings import Settings

if TYPE_CHECKING:
    from surefoot.gateway.trials.decisions import TrialStatus

_finding_the_gateway = with_settings("host", "port", "api_key")


@click.group("canary")
def command() -> None:
    """Show, promote or roll back a running gateway's canary.

    \b
    Example:
      surefoot serve --upstream http://127.0.0.1:8080 --canary http://127.0.0.1:8081
      surefoot canary status
      surefoot canary promote
    """


@command.command()
@click.option("--json", "as_json", is_flag=True, help="Print the data as JSON.")
@_finding_the_gateway
def status(settings: Settings, as_json: bool) -> None:
    """Show the verdict so far, its evidence and the decisions taken.

    \b
    Example:
      surefoot canary status --json
    """
    trials = _ask(settings, "GET", "")
    if as_json:
        click.echo(msgspec.json.encode({"trials": trials}))
    else:
        _show(trials)


@command.command()
@click.option("--force", is_flag=True, help="Even if it is not ready.")
@_finding_the_gateway
def promote(settings: Settings, force: bool) -> None:
    """Send all of the default pool's conversations to the canary.

    \b
    Example:
      surefoot canary promote --port 8787
    """
    _show(_ask(settings, "POST", "/promote?force=true" if force else "/promote"))


@command.command()
@_finding_the_gateway
def rollback(settings: Settings) -> None:
    """Send every conversation to the stable side. It undoes a promotion too.

    \b
    Example:
      surefoot canary rollback
    """
    _show(_ask(settings, "POST", "/rollback"))


@command.command()
@_finding_the_gateway
def reset(settings: Settings) -> None:
    """Begin a new trial, for a new candidate at the same address.

    \b
    Example:
      surefoot canary reset
    """
    _show(_ask(settings, "POST", "/reset"))


def _ask(settings: Settings, method: str, action: str) -> list["TrialStatus"]:
    from contextlib import closing
    from http.client import HTTPConnection, HTTPException

    from surefoot.gateway.trials.decisions import TrialStatus

    gateway = settings.gateway
    place = f"{gateway.host}:{gateway.port}"
    try:
        with closing(HTTPConnection(gateway.host, gateway.port, timeout=30)) as connection:
            connection.request(method, f"/v1/canary{action}", headers={"x-api-key": gateway.api_key.encode()})
            response = connection.getresponse()
            answer = msgspec.json.decode(response.read())
        if response.status != 200:
            raise SurefootError(answer["error"]["message"])
        return msgspec.convert(answer["trials"], list[TrialStatus])
    except (OSError, HTTPException) as problem:
        raise SurefootError(f"no gateway answers at {place} ({problem}); check --host and --port") from None
    except (msgspec.DecodeError, LookupError, TypeError):
        raise SurefootError(f"what answers at {place} is not a Surefoot gateway") from None


def _show(trials: list["TrialStatus"]) -> None:
    if not trials:
        click.echo("Nothing is on trial. Start the gateway with --canary URL.")
    for number, trial in enumerate(trials):
        if number:
            click.echo()
        _show_trial(trial)


def _show_trial(trial: "TrialStatus") -> None:
    from surefoot.cli.output import show_table
    from surefoot.gateway.trials import wording

    evidence = trial.evidence
    click.echo(printable(f"{trial.candidate}: {wording.STATES[trial.state]} ({evidence.reason})"))
    click.echo(wording.sample(trial))
    if evidence.comparisons:
        click.echo()
        show_table(wording.HEADINGS, [wording.cells(comparison) for comparison in evidence.comparisons])
    if trial.decisions:
        click.echo()
    for decision in trial.decisions:
        click.echo(f"{decision.time:%Y-%m-%d %H:%M:%S} UTC  {wording.STATES[decision.state]}, by the {decision.by}")
