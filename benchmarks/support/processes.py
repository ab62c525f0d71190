"""Runs `surefoot` and other programs for the benchmarks, apart from the user's own settings."""

import asyncio
import os
import re
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import aiohttp

SUREFOOT = (sys.executable, "-m", "surefoot")
START_SECONDS = 120


class Service(NamedTuple):
    process: Process
    url: str


def environment(home):
    """With `home` as Surefoot's own folder, and none of its other variables."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SUREFOOT_")}
    return kept | {"SUREFOOT_HOME": str(home)}


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@asynccontextmanager
async def started(command, **options):
    """The process, which ends with the context. It has no input or output unless `options` give it some."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), DEVNULL)
    process = await asyncio.create_subprocess_exec(*map(str, command), **quiet | options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


@asynccontextmanager
async def healthy(command, port):
    """A server that listens on `port`, once its /health answers."""
    url = f"http://127.0.0.1:{port}"
    async with started(command) as process:
        async with aiohttp.ClientSession(url) as http, asyncio.timeout(START_SECONDS):
            while not await _answers(http):
                if process.returncode is not None:
                    raise RuntimeError(f"{command[0]} ended with status {process.returncode}")
                await asyncio.sleep(0.2)
        yield Service(process, url)


@asynccontextmanager
async def announced(command, **options):
    """A server that prints its URL when it is ready."""
    async with started(command, stdout=PIPE, **options) as process:
        line = await asyncio.wait_for(process.stdout.readline(), START_SECONDS)
        if not (url := re.search(r"http://[\d.:]+", line.decode())):
            raise RuntimeError(f"this did not start: {' '.join(map(str, command))}")
        yield Service(process, url[0])


def gateway(home, upstreams, *flags, port=0, **options):
    command = [*SUREFOOT, "serve", "--port", port, *(f"--upstream={url}" for url in upstreams), *flags]
    return announced(command, env=environment(home), **options)


async def _answers(http):
    with suppress(aiohttp.ClientError):
        async with http.get("/health") as response:
            return response.ok
    return False
