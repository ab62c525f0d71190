"""`surefoot launch`, with stand-ins for the clients. The real ones are in test_real_clients.py."""

import asyncio
import json
import os
import signal
import sys

import pytest
from click.testing import CliRunner

from surefoot.cli.launch import command
from surefoot.errors import SurefootError
from surefoot.gateway.clients import CLIENTS
from tests.support.gateway import SUREFOOT
from tests.support.upstream import Upstream, says

ASKS_ONCE = """
import json, os, sys, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": "Hi"}]}).encode()
reply = json.load(urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body))
print(json.dumps({"reply": reply, "arguments": sys.argv[1:], "environment": dict(os.environ)}))
sys.exit(7)
"""
WAITS = """
import signal
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
print("ready", flush=True)
while True:
    signal.pause()
"""


async def launch_claude(folder, script, *arguments, **environment):
    (folder / "claude").write_text(f"#!{sys.executable}\n{script}")
    (folder / "claude").chmod(0o755)
    return await asyncio.create_subprocess_exec(
        *SUREFOOT,
        "launch",
        "claude",
        *arguments,
        env={**os.environ, "PATH": str(folder), **environment},
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )


def printed(client, window, *flags):
    arguments = [client, "--print", "--upstream", "http://127.0.0.1:1", "--context-window", str(window), *flags]
    return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout


async def test_the_client_gets_a_gateway_the_real_window_and_its_arguments(tmp_path, home):
    async with Upstream(says("Done."), window=20000) as upstream:
        arguments = "--upstream", upstream.url, "--", "--print", "two words"
        process = await launch_claude(tmp_path, ASKS_ONCE, *arguments, ANTHROPIC_API_KEY="the user's own")
        seen = json.loads((await process.communicate())[0])
    assert process.returncode == 7
    assert seen["reply"]["content"][0]["text"] == "Done."
    assert seen["arguments"][-2:] == ["--print", "two words"]
    assert seen["environment"]["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] == "20000"
    assert not seen["environment"]["ANTHROPIC_API_KEY"]
    assert list(home.parent.iterdir()) == [home]


async def test_a_second_launch_adds_to_the_log_of_the_first(tmp_path, home):
    async with Upstream() as upstream:
        for _ in range(2):
            await (await launch_claude(tmp_path, ASKS_ONCE, "--upstream", upstream.url)).communicate()
    assert [json.loads(line)["event"] for line in (home / "launch.log").read_text().splitlines()] == ["turn"] * 2


async def test_ctrl_c_is_left_to_the_client_and_sigterm_ends_both(tmp_path):
    async with Upstream() as upstream:
        process = await launch_claude(tmp_path, WAITS, "--upstream", upstream.url)
        assert await process.stdout.readline() == b"ready\n"
        os.killpg(process.pid, signal.SIGINT)
        assert await process.stdout.readline() == b"interrupted\n"
        process.terminate()
        await process.communicate()
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("client", CLIENTS)
def test_print_shows_the_window_and_address_but_no_key_and_writes_nothing(client, home, monkeypatch):
    monkeypatch.setenv("SUREFOOT_API_KEY", "sesame")
    shown = printed(client, 24576)
    assert "24576" in shown and "http://127.0.0.1:8787" in shown and "sesame" not in shown
    assert not list(home.parent.iterdir())


def test_print_takes_the_users_word_that_the_model_sees_images():
    assert ["image" in printed("pi", 8192, "--vision", vision) for vision in ("on", "auto")] == [True, False]


def test_the_prompt_shrinks_with_the_window():
    assert [CLIENTS["claude"].size_for(window) for window in (131072, 32768, 8192)] == ["full", "lean", "minimal"]


def test_a_prompt_that_cannot_fit_is_refused_first():
    with pytest.raises(SurefootError, match=r"Codex's prompt cannot fit.* window is 2048"):
        printed("codex", 2048)


def test_a_missing_client_is_named_with_its_install_command(tmp_path):
    with pytest.raises(SurefootError, match=r"npm install -g opencode-ai"):
        CliRunner(env={"PATH": str(tmp_path)}).invoke(command, ["opencode"], catch_exceptions=False)
