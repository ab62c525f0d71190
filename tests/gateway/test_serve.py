"""`surefoot serve` as a process."""

import asyncio
import socket
import subprocess

import aiohttp
import pytest

from tests.support.gateway import SUREFOOT, Clients, serve_command
from tests.support.upstream import Upstream, says

REQUEST = {"model": "m", "max_tokens": 999, "messages": [{"role": "user", "content": "Hi"}]}
WORDS = " ".join(f"word{number}" for number in range(40))


def only_line(*arguments):
    result = subprocess.run([*SUREFOOT, "serve", *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line


def test_a_busy_port_is_one_line_before_any_model_is_looked_for():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is already in use" in only_line("--port", str(port), "--model", "missing.gguf")


def test_an_unreachable_upstream_is_one_line():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert address in only_line("--port", "0", "--upstream", f"http://{address}")


async def test_health_follows_a_loading_backend_and_the_clients_key_stays_here():
    async with Upstream(says("Done.")) as upstream:
        upstream.loading = True
        async with serve_command("--upstream", upstream.url) as (_, url), Clients(url, "client-secret") as clients:
            async with clients.http.get("/health") as response:
                assert (response.status, await response.json()) == (503, {"status": "loading"})
            upstream.loading = False
            assert (await clients.anthropic.messages.create(**REQUEST)).content[0].text == "Done."
            await clients.openai.chat.completions.create(**REQUEST)
            async with clients.http.get("/health") as response:
                assert response.status == 200
    assert "client-secret" not in repr([dict(headers) for _, headers in upstream.visits])


async def test_sigterm_lets_an_open_stream_finish_and_takes_no_new_request():
    async with (
        Upstream(says(WORDS, gap=0.02)) as upstream,
        serve_command("--upstream", upstream.url) as (process, url),
        Clients(url, "made-up") as clients,
        clients.anthropic.messages.stream(**REQUEST) as stream,
    ):
        process.terminate()
        with pytest.raises(aiohttp.ClientError):
            while process.returncode is None:
                async with clients.http.get("/health", raise_for_status=True):
                    await asyncio.sleep(0.01)
        assert await stream.get_final_text() == WORDS
        assert await process.wait() == 0


async def test_a_stream_that_outlasts_the_drain_is_cut_as_an_error():
    async with (
        Upstream(says(WORDS, gap=60)) as upstream,
        serve_command("--upstream", upstream.url, "--drain-seconds", "0") as (process, url),
        aiohttp.ClientSession(url) as http,
        http.post("/v1/messages", json={**REQUEST, "stream": True}) as response,
    ):
        process.terminate()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
        assert await process.wait() == 0
