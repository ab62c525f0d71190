"""`surefoot compare`."""

import sys
from pathlib import Path

import click

from surefoot.cli.output import say, show_table
from surefoot.errors import SurefootError
from surefoot.storage import read_json


@click.command("compare")
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--tolerance", type=click.FloatRange(0, 1), default=0.1, help="Share of speed that may go. [default: 0.1]"
)
@click.option("--trend", is_flag=True, help="Show any number of results in order of time, with their engine commits.")
def command(results: tuple[Path, ...], tolerance: float, trend: bool) -> None:
    """Catch a regression from one `surefoot bench` result to another.

    Exits 1 on a regression beyond noise, 2 if the two cannot be compared, and otherwise 0.

    \b
    Examples:
      surefoot compare before.json after.json
      surefoot compare --trend nightly/*.json
    """
    from surefoot.lab.columns import show_ratio, trend_table
    from surefoot.lab.compare import compare
    from surefoot.lab.results import Result

    if not trend and len(results) != 2:
        raise click.UsageError("give two results, the earlier one first")
    try:
        loaded = [read_json(path, Result) for path in results]
        if trend:
            show_table(*trend_table(loaded))
            return
        comparison = compare(loaded[0], loaded[1], tolerance)
    except SurefootError as problem:
        raise click.UsageError(str(problem)) from None
    rows = [
        [change.run, change.kind, change.measure, show_ratio(change.ratio), "REGRESSION" if change.regressed else ""]
        for change in comparison.changes
    ]
    show_table(["profile", "class", "measure", "speed, after over before", ""], rows)
    for mishap in comparison.mishaps:
        say(f"REGRESSION {mishap}")
    for path, result in zip(results, loaded, strict=True):
        if not result.complete:
            say(f"{path} is from an interrupted run; only the turns that both have are compared.")
    say("\nThe lineage differs:" if comparison.lineage else "\nThe lineage is the same.")
    for difference in comparison.lineage:
        say(f"  {difference}")
    say("Regression beyond noise." if comparison.regressed else "No regression beyond noise.")
    sys.exit(int(comparison.regressed))
