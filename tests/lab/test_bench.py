import asyncio
import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import jsonschema_rs
import pytest

from surefoot.lab.matrix import schedule
from surefoot.lab.report import render_report
from surefoot.lab.results import Lineage
from tests.lab.support import finish, result, start, surefoot, turns
from tests.support.upstream import Reply, Upstream, says

NIGHTLY = Path(__file__).parents[2] / "scripts" / "nightly"


async def bench(upstream, out, *options):
    ran = await surefoot("bench", "--upstream", upstream.url, "--quick", "--out", out, *options)
    assert ran.status == 0, ran.err
    return json.loads(out.read_text())


async def test_a_result_fits_the_schema_and_what_was_not_reported_is_null(tmp_path):
    async with Upstream() as upstream:
        stored = await bench(upstream, tmp_path / "a.json")
    validator = jsonschema_rs.validator_for(json.loads((await surefoot("bench", "--schema")).out))
    validator.validate(stored)
    assert not validator.is_valid(stored | {"runs": [{}]})
    prose = stored["runs"][0]["classes"]["prose"]
    assert [prose[name] for name in ("drafted_tokens", "decode_tokens_per_second", "runs")] == [None, None, 3]
    assert prose["latency_seconds"]["p95"] >= prose["first_token_seconds"]["p50"] > 0
    assert len({json.dumps(request["messages"]) for request in upstream.requests}) == len(upstream.requests) == 1 + 18


async def test_the_servers_own_timings_give_the_rates(tmp_path):
    timings = {"prompt_ms": 100, "predicted_ms": 500, "draft_n": 8, "draft_n_accepted": 6}
    async with Upstream(says("x" * 11, piece=1, last={"timings": timings})) as upstream:
        stored = await bench(upstream, tmp_path / "a.json", "--classes", "prose")
    prose = stored["runs"][0]["classes"]["prose"]
    assert (prose["decode_tokens_per_second"], prose["drafted_tokens"], prose["accepted_tokens"]) == (20, 24, 18)


async def test_malformed_turns_are_counted_before_the_guard_and_a_dropped_one_does_not_end_the_run(tmp_path):
    broken = Reply([{"tool_calls": [{"index": 0, "function": {"name": "edit", "arguments": "{]"}}]}], "tool_calls")
    async with Upstream(says("Hello."), broken, says("cut", finish_reason=None), broken) as upstream:
        stored = await bench(upstream, tmp_path / "a.json", "--classes", "edit")
    edit = stored["runs"][0]["classes"]["edit"]
    assert (edit["malformed"], edit["stop_reasons"]["dropped"], edit["solved"], edit["checked"]) == (2, 1, 0, 3)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupted_run_keeps_what_it_has(tmp_path, stop):
    out, page, hanging = tmp_path / "a.json", tmp_path / "a.html", asyncio.Event()

    def hang(_):
        hanging.set()
        return says("Late.", silence=60)

    async with Upstream(*[says("Fine.")] * 3, hang) as upstream:
        process = await start("bench", "--upstream", upstream.url, "--out", out, "--html", page)
        await hanging.wait()
        process.send_signal(stop)
        ran = await finish(process)
    stored = json.loads(out.read_text())
    assert (ran.status, stored["complete"], len(stored["runs"][0]["samples"])) == (130, False, 2)
    assert "interrupted" in ran.out and "interrupted" in page.read_text()


async def test_profiles_are_refused_for_an_upstream():
    async with Upstream() as upstream:
        ran = await surefoot("bench", "--upstream", upstream.url, "--profile", "balanced")
    assert ran.status == 2 and "measured as it is" in ran.err


@pytest.mark.parametrize("together", [True, False])
def test_every_arm_does_every_job_and_leads_as_often_as_the_others(together):
    order = list(schedule(3, [[f"{job}{number}" for job in "ab"] for number in range(3)], together))
    assert len(set(order)) == len(order) == 18
    leaders = {job: arm for arm, job in reversed(order)}
    assert Counter(leaders.values()) == {0: 2, 1: 2, 2: 2}


def test_the_report_is_self_contained_and_shows_names_as_text():
    markup = "<script>alert(1)</script>"
    page = render_report(result(turns(40, 41), turns(80, 83), names=(markup, "b"), lineage=Lineage(*[markup] * 5)))
    assert page.count("<svg") == 3 and "2.01×" in page
    assert not any(outside in page for outside in ("<script", "src=", "href=", "url("))


async def test_the_nightly_script_flags_a_slower_night_and_keeps_the_good_one(tmp_path):
    def timed(milliseconds):
        return says("x" * 11, piece=1, last={"timings": {"predicted_ms": milliseconds}})

    async def night():
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        options = ["--upstream", upstream.url, "--quick", "--classes", "prose"]
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(
            NIGHTLY, tmp_path, *options, env=os.environ | {"PATH": path}, **pipes
        )
        return (await finish(process)).status

    async with Upstream(timed(500)) as upstream:
        assert await night() == 0
        good = (tmp_path / "good.json").read_text()
        upstream.play(timed(1000))
        assert await night() == 1
    assert (tmp_path / "good.json").read_text() == good
    assert [line.split()[-1] for line in (tmp_path / "trend.txt").read_text().splitlines()[1:]] == ["20.0", "10.0"]
