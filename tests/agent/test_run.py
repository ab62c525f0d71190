"""The commands as processes, against a server over HTTP."""

import json
import os
import signal
import subprocess
import sys

import pytest

from benchmarks.agent_endurance import endure, sound
from surefoot import api
from surefoot.agent import Agent
from surefoot.backend.client import open_backend
from surefoot.messages import Finished, Sampling
from surefoot.settings import AgentSettings, GuardSettings, Settings
from tests.agent.harness import only, start, surefoot, turn, until
from tests.engine.fakes import write_model
from tests.support.upstream import Upstream, calls, render, says


async def test_run_fixes_a_file_prints_the_answer_and_undo_puts_it_back(project, sandbox):
    (path := project / "a.py").write_text("x = 1\n")
    replies = calls("edit", path="a.py", old="1", new="2"), calls("bash", command="cp a.py b.py"), says("Done.\x1b[2J")
    async with Upstream(*replies) as upstream:
        code, out, err = await surefoot(project.parent, "run", "-C", "project", "--upstream", upstream.url, "Fix it.")
    assert (code, out, len(upstream.requests)) == (0, "Done.\ufffd[2J\n", 3)
    assert "+x = 2" in err and (project / "b.py").read_text() == "x = 2\n"
    assert await surefoot(project, "undo") == (0, "Restored a.py\nRestored b.py\n", "")
    assert path.read_text() == "x = 1\n"


async def test_json_lines_with_piped_input_and_the_exit_code_for_too_many_steps(project):
    async with Upstream(calls("read", path=".")) as upstream:
        options = "--upstream", upstream.url, "--json", "--max-steps", "1"
        code, out, _ = await surefoot(project, "run", *options, "Why?", piped=b"a log line")
    events = [json.loads(line) for line in out.splitlines()]
    assert [event["type"] for event in events] == ["session", "finished", "tool_started", "tool_finished", "turn_ended"]
    assert (code, events[-1]["outcome"], events[3]["result"]["is_error"]) == (3, "max_steps", False)
    assert "a log line" in render(upstream.requests[0])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who writes to a pipe")
async def test_an_inherited_pipe_that_stays_silent_does_not_hold_up_the_task(project):
    async with Upstream(says("Done.")) as upstream:
        process = await start(project, "run", "--upstream", upstream.url, "Go.", stdin=subprocess.PIPE)
        await until(lambda: process.returncode is not None)
    assert (await process.communicate())[0] == b"Done.\n"


async def test_a_slow_pipeline_is_waited_for(project):
    reading, writing = os.pipe()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=writing) as slow:
        os.close(writing)
        async with Upstream(says("Done.")) as upstream:
            process = await start(project, "run", "--upstream", upstream.url, "Why?", stdin=reading)
            os.close(reading)
            assert b"Waiting" in await process.stderr.readline()
            slow.communicate(b"a late line")
            await process.communicate()
    assert "a late line" in render(upstream.requests[0])


@pytest.mark.parametrize(("arguments", "code", "words"), [((), 2, "give a task"), (("--continue",), 1, "no session")])
async def test_a_run_with_nothing_to_do_says_so_in_one_line(project, arguments, code, words):
    async with Upstream() as upstream:
        status, _, err = await surefoot(project, "run", "--upstream", upstream.url, *arguments)
    assert status == code and words in err and err.count("\n") == 1


async def test_nothing_to_continue_is_found_before_a_model_is_looked_for(project):
    assert "no session" in (await surefoot(project, "run", "--continue", "--model", "missing.gguf"))[2]


@pytest.mark.parametrize(("flag", "value"), [("--max-steps", "abc"), ("--max-steps", "0"), ("--permissions", "foo")])
async def test_a_bad_flag_value_is_wrong_usage_and_an_error_event_too(project, flag, value):
    code, out, err = await surefoot(project, "run", "--json", flag, value, "Go.")
    assert (code, json.loads(out)["type"], json.loads(out)["kind"]) == (2, "error", "settings_error")
    assert err.startswith(f"surefoot: bad value for {flag}: ") and err.count("\n") == 1


async def test_the_model_hears_of_an_undo_from_the_command_line(project):
    async with Upstream(calls("write", path="a.py", content="x = 1\n"), says("Done."), says("Done.")) as upstream:
        await surefoot(project, "run", "--upstream", upstream.url, "Go.")
        await surefoot(project, "undo")
        await surefoot(project, "run", "--upstream", upstream.url, "--continue", "Once more.")
    assert "undid the earlier changes to: a.py" in render(upstream.requests[-1])


async def test_an_interruption_while_the_engine_starts_does_not_offer_to_continue(project):
    engine = project / "llama-server"
    engine.write_text('#!/bin/sh\ntouch "$0.asked"\nexec sleep 20\n')
    engine.chmod(0o755)
    model = write_model(project / "model.gguf")
    process = await start(project, "run", "--engine", str(engine), "--model", str(model), "Go.")
    await until((project / "llama-server.asked").exists)
    process.send_signal(signal.SIGINT)
    _, err = await process.communicate()
    assert (process.returncode, err) == (130, b"surefoot: interrupted before the task began\n")


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
async def test_a_stopped_command_is_not_run_again_and_can_be_undone(project, sandbox, stop, code):
    async with Upstream(calls("bash", command="echo ran >> log; sleep 600"), says("Done.")) as upstream:
        process = await start(project, "run", "--upstream", upstream.url, "Go.")
        await until((project / "log").exists)
        process.send_signal(stop)
        await process.communicate()
        assert process.returncode == code
        assert (await surefoot(project, "run", "--upstream", upstream.url, "--continue"))[:2] == (0, "Done.\n")
    assert "outcome unknown" in render(upstream.requests[-1]) and (project / "log").read_text() == "ran\n"
    (project / "mine").touch()
    await surefoot(project, "undo")
    assert [path.name for path in project.iterdir()] == ["mine"]


async def test_the_python_api_runs_the_same_agent(project):
    async with Upstream(calls("write", path="a", content="x"), says("Done.")) as upstream:
        ended = await api.run("Make a file.", project, upstream=upstream.url, max_steps=5)
    assert (ended.outcome, ended.answer, (project / "a").read_text()) == ("done", "Done.", "x")


async def test_a_long_faulty_conversation_that_is_killed_at_random_loses_and_repeats_nothing(tmp_path, sandbox):
    result = await endure(tmp_path, steps=60, kills=2)
    assert sound(result), result
    assert result["kills"] == 2 and result["faults"] and result["compactions_trim"]


@pytest.mark.engine
async def test_on_a_real_server_the_size_is_the_servers_and_a_second_turn_hits_the_cache(project, real_server, sandbox):
    settings = Settings(agent=AgentSettings(max_steps=1, permissions="read-only"), guard=GuardSettings(retries=0))
    async with open_backend(real_server.url, settings, key=real_server.key) as backend:
        agent = Agent(backend, project, settings, sampling=Sampling(max_tokens=40, temperature=0))
        counted = await backend.count(await agent.opening("Say hello."))
        first, second = [only(Finished, await turn(agent, "Say hello."))[0].usage for _ in range(2)]
    assert first.input_tokens == counted <= 1200
    assert second.cached_tokens >= first.input_tokens - 8
