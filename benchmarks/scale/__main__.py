"""Times Surefoot's commands and endpoints on a small input and on one ten times the usual size. Linux only.

    python -m benchmarks.scale
    python -m benchmarks.scale hook doctor_log

Commands run as processes and endpoints are called over HTTP. A scripted server stands in for the model, and its own
time is in the figures. A run that does not give the expected result stops the benchmark. The inputs take 1.5 GB of
temporary space.

Left out, because their time is the model's, the compiler's or the network's: `tune`, `bench --tasks`, `engine build`,
`engine fetch`, a `model fetch` that downloads, and the start of a managed engine.
"""

import argparse
import asyncio
import os
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import aclosing
from pathlib import Path

from benchmarks.scale import agent, gateway, lab
from benchmarks.scale.stage import Stage
from surefoot import conda

CASES = {case.name: case for module in (agent, gateway, lab) for case in module.CASES}
FEWEST_ROUNDS, MOST_ROUNDS = 3, 21
ENOUGH_SECONDS = 1


async def medians(case, size, shared):
    """Seconds for each of the case's rows. Quick cases get more rounds."""
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=shared) as folder:
        async with aclosing(case.rounds(Stage(Path(folder), shared), size)) as rounds:
            for done in range(1, MOST_ROUNDS + 1):
                for row, seconds in (await anext(rounds)).items():
                    samples[row].append(seconds)
                if done == 1:  # the first round includes the set-up
                    deadline = time.monotonic() + ENOUGH_SECONDS
                if done >= FEWEST_ROUNDS and time.monotonic() > deadline:
                    break
    return {row: statistics.median(seconds) for row, seconds in samples.items()}


def readable(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


async def print_rows(case, shared):
    measured = {size: await medians(case, size, shared) for size in case.sizes}
    for row in measured[case.sizes[0]]:
        cells = [f"{case.input.format(size)} | {readable(times[row])}" for size, times in measured.items()]
        small, large = cells if len(cells) == 2 else (*cells, "|")
        print(f"| {row} | {small} | {large} |", flush=True)


async def main(names):
    if not shutil.which("bwrap"):  # or each fresh home would install the sandbox for itself
        os.environ["PATH"] += f"{os.pathsep}{await conda.install('bubblewrap') / 'bin'}"
    print("| What | Small input | Median | Large input | Median |\n|---|---|--:|---|--:|")
    with tempfile.TemporaryDirectory() as shared:
        for name in names:
            await print_rows(CASES[name], Path(shared))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    names = parser.parse_args().cases or list(CASES)
    if unknown := set(names) - CASES.keys():
        parser.error(f"there is no case {min(unknown)!r}; --help lists them")
    asyncio.run(main(names))
