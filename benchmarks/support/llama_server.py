"""A real llama-server, for the benchmarks that take --engine and --model."""

import argparse
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.support.processes import free_port, healthy
from surefoot.backend.client import open_backend
from surefoot.settings import Settings


def server_options(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engine", type=Path, required=True, help="a llama-server binary")
    parser.add_argument("--model", type=Path, required=True, help="a GGUF file; the smallest will do")
    parser.add_argument("--threads", type=int, default=1)
    return parser


def llama_server(options, *flags, slots=1):
    port = free_port()
    command = [options.engine, "-m", options.model, "-t", options.threads, "--port", port, "--jinja", "-np", slots]
    return healthy([*command, *flags], port)


@asynccontextmanager
async def local_backend(options, *flags):
    """A backend on a fresh one-slot server."""
    async with llama_server(options, *flags) as server, open_backend(server.url, Settings()) as backend:
        yield backend


async def finish(backend, conversation):
    """Fit and send a conversation; return the last event of the reply."""
    prompt, _ = await backend.fit(conversation)
    return [event async for event in backend.generate(prompt)][-1]
