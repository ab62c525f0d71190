import asyncio
import subprocess
import sys

import psutil
import pytest

from surefoot.connect import connect, planned_window
from surefoot.engine.profiles.find import built_in
from surefoot.engine.profiles.history import ProfileHistory
from surefoot.engine.running.sharing import running_engines, shared_engine
from surefoot.engine.setup import prepare
from surefoot.errors import SurefootError
from surefoot.settings.load import load_settings
from tests.engine.fakes import processes_naming, until, write_model

# The model is passed behind a "=", so that this process is not taken for the server.
USER = """
import asyncio, sys
from surefoot.engine.running.sharing import shared_engine
from surefoot.settings.load import load_settings

async def use():
    async with shared_engine(load_settings({"engine": sys.argv[1], "model": sys.argv[2][1:]})):
        print("ready", flush=True)
        await asyncio.Event().wait()

asyncio.run(use())
"""


@pytest.fixture
def user(engine, model):
    """Another process that has started the engine."""
    with subprocess.Popen([sys.executable, "-c", USER, engine, f"={model}"], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process
        process.kill()


async def successor(model, dead):
    return await until(lambda: next((server for server in processes_naming(model) if server != dead), None))


async def test_commands_that_start_together_share_one_engine_until_the_last_leaves(settings, model):
    everyone = asyncio.Barrier(4)

    async def use():
        async with shared_engine(settings()) as (_site, launch):
            servers = processes_naming(model)
            await everyone.wait()
            return launch.url, launch.key, *servers

    [(_url, _key, _server)] = set(await asyncio.gather(*(use() for _ in range(4))))
    await until(lambda: not processes_naming(model) and not running_engines())


async def test_a_command_without_a_model_joins_and_keeps_the_engine_when_its_starter_is_killed(user, model, reporter):
    [server] = processes_naming(model)
    settings = load_settings({"profile": "none", "context_window": 50_000})
    async with shared_engine(settings, reporter) as (_site, launch):
        user.kill()
        user.wait()
        await asyncio.sleep(0.3)
        assert processes_naming(model) == [server]
        assert await planned_window(settings) == launch.window
    assert processes_naming(model) == []
    assert "keeps its profile default" in reporter.said[0] and "not 50000" in reporter.said[1]


async def test_another_model_gets_its_own_engine(settings, tmp_path):
    other = settings(model=str(write_model(tmp_path / "other.gguf")))
    async with shared_engine(settings()) as (_, first), shared_engine(other) as (_, second):
        assert (first.setup.model.name, second.setup.model.name) == ("tiny", "other")
        assert first.port != second.port


async def test_a_dead_engine_or_supervisor_is_replaced_at_the_same_address_and_key(settings, model):
    async with shared_engine(settings()) as (site, launch):
        [first] = processes_naming(model)
        command = first.cmdline()
        first.kill()
        second = await successor(model, first)
        second.parent().kill()
        third = await successor(model, second)
        await until(site.status)
        assert processes_naming(model) == [third] and third.cmdline() == command
        assert (site.path / "key").read_text().strip() == launch.key


@pytest.mark.parametrize("supervisor_too", [False, True])
async def test_no_engine_is_left_after_sigkill(user, model, settings, supervisor_too):
    [server] = processes_naming(model)
    if supervisor_too:
        psutil.Process(user.pid).suspend()
        server.parent().kill()
    user.kill()
    user.wait()  # until it is gone it holds its lock, and counts as a user
    await until(lambda: not processes_naming(model) and not running_engines())
    async with shared_engine(settings(profile="none")) as (_site, launch):
        assert launch.profile.name == "none"


async def test_the_key_is_private_and_llama_variables_do_not_reach_the_engine(settings, model, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_TOOLS", "all")
    async with shared_engine(settings()) as (site, launch):
        [server] = processes_naming(model)
        assert launch.key not in repr((server.cmdline(), server.environ(), server.parent().cmdline()))
        assert "LLAMA_ARG_TOOLS" not in server.environ()
        holders = [path for path in site.path.iterdir() if launch.key in path.read_text()]
        assert {path.stat().st_mode & 0o777 for path in holders} == {0o600}


async def test_an_engine_that_cannot_start_says_why(settings, tmp_path):
    with pytest.raises(
        SurefootError, match=r"broken\.gguf with profile default: llama_model_load: unknown model architecture"
    ):
        async with shared_engine(settings(model=str(write_model(tmp_path / "broken.gguf")))):
            pass
    assert running_engines() == []


async def test_a_rollback_restarts_the_engine_on_the_previous_profile(settings, model):
    setup = await prepare(settings())
    ProfileHistory(setup).promote(built_in()["ngram-mod"])
    async with connect(settings()) as [backend]:
        [before] = processes_naming(model)
        assert "ngram-mod" in before.cmdline()
        running, previous = backend.rollout()
        assert running.startswith("ngram-mod on tiny") and previous.startswith("default on tiny")
        await backend.roll_back("it was slower")
        after = await successor(model, before)
        assert "ngram-mod" not in after.cmdline() and backend.name.endswith(after.cmdline()[-3])
        assert backend.rollout() == (previous, "")
    assert ProfileHistory(setup).changes()[-1].reason == "it was slower"


async def test_the_starter_s_window_is_known_before_anything_is_downloaded(home):
    assert await planned_window(load_settings({"model": "starter"})) == 8192
    with pytest.raises(SurefootError, match="--context-window"):
        await planned_window(load_settings({"model": "some/model"}))
    assert not home.exists()
