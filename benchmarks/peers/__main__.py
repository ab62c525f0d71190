"""Surefoot against other coding agents on the task suite. Linux only. See README.md beside this file."""

import compileall
import os
import sys
from pathlib import Path

import click
import uvloop

import surefoot
from benchmarks.peers.contest import Contest
from benchmarks.peers.contestants import load_contestants
from benchmarks.peers.install import install
from benchmarks.peers.results import read_results, table
from surefoot import conda
from surefoot.cli.options import with_settings
from surefoot.cli.progress import reporter
from surefoot.engine.setup import prepare
from surefoot.errors import SurefootError
from surefoot.lab.tasks.task import load_tasks

CONTESTANTS = load_contestants()
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
OFFLINE = "PEERS_BENCHMARK_IS_OFFLINE"


@click.group(help=__doc__)
def main():
    pass


@main.command("install")
@click.argument("peers", type=FOLDER)
def install_command(peers):
    """Install the peers into the folder PEERS."""
    install(peers)


@main.command("run")
@click.argument("out", type=FOLDER)
@click.option("--peers", type=FOLDER, required=True, help="Where they were installed.")
@click.option("--only", type=click.Choice(CONTESTANTS), multiple=True, help="A contestant to run. Default: all.")
@click.option("--half", type=click.Choice(["tune", "report"]), default="report", show_default=True)
@click.option("--task", "names", multiple=True, help="A task of that half to run. Default: all.")
@click.option("--repeats", type=click.IntRange(1), default=1, show_default=True)
@click.option("--time-limit", type=float, default=60, show_default=True, help="Seconds for one task.")
@click.option("--window", type=int, default=8192, show_default=True)
@with_settings("engine")
def run_command(out, peers, only, half, names, repeats, time_limit, window, settings):
    """Run whatever the folder OUT has no result for yet."""
    setup = uvloop.run(prepare(settings, reporter()))
    bwrap = uvloop.run(conda.install("bubblewrap")) / "bin/bwrap"
    if OFFLINE not in os.environ:
        compileall.compile_dir(Path(surefoot.__file__).parent, quiet=1)  # as pip did for the peers
        go_offline(bwrap)
    os.environ["PATH"] += f"{os.pathsep}{bwrap.parent}"

    tasks = [task for task in load_tasks(half) if not names or task.name in names]
    if unknown := set(names) - {task.name for task in tasks}:
        raise click.UsageError(f"the {half} half has no task {min(unknown)}")
    for task in tasks:
        if task.missing_interpreter:
            print(f"skipped {task.name}: {task.missing_interpreter} is not installed")
    contest = Contest(out, peers, bwrap, setup, settings, window, time_limit)
    contestants = [CONTESTANTS[name] for name in only or CONTESTANTS]
    uvloop.run(contest.run(contestants, [task for task in tasks if not task.missing_interpreter], repeats))
    print(*table(read_results(out), "surefoot"), sep="\n")


@main.command("table")
@click.argument("out", type=FOLDER)
@click.option("--against", default="surefoot", show_default=True, help="The base of the paired columns.")
def table_command(out, against):
    """Print the results in the folder OUT, with 95% intervals."""
    print(*table(read_results(out), against), sep="\n")


def go_offline(bwrap):
    """Start again in a network namespace that has only loopback, now that everything is downloaded."""
    isolation = ["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    os.execve(bwrap, [bwrap, *isolation, sys.executable, *sys.orig_argv[1:]], {**os.environ, OFFLINE: "1"})


if __name__ == "__main__":
    try:
        main()
    except SurefootError as problem:
        sys.exit(str(problem))
