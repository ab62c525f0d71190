import asyncio
import json
import logging
import re
import shutil

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from surefoot.gateway.log import JsonLines
from tests.gateway.rig import DEBRIS, gateway
from tests.support.upstream import LOADING, Refusal, Upstream, says

PAGES = ["/metrics", "/status", "/v1/status", "/v1/context", "/v1/canary"]
TIMED = {"timings": {"predicted_n": 10, "predicted_ms": 250, "draft_n": 8, "draft_n_accepted": 6}}
IN_TEXT = '<tool_call>\n{"name": "read", "arguments": {"path": "secret-path"}}\n</tool_call>'


def samples(text):
    families = text_string_to_metric_families(text)
    return [sample for family in families for sample in family.samples]


def total(found, name, **labels):
    return sum(each.value for each in found if each.name == name and labels.items() <= each.labels.items())


async def test_metrics_count_turns_tokens_repairs_and_retries():
    replies = says("0123456789", piece=1, last=TIMED), says(DEBRIS), says(IN_TEXT), Refusal(500, "no")
    async with Upstream(*replies) as upstream, gateway(upstream) as rig:
        for _ in range(3):
            await rig.ask("Task")
        found, status = samples(await rig.get("/metrics")), await rig.get("/v1/status")
    assert total(found, "surefoot_turns_total", result="ok", backend=upstream.url) == 2
    assert total(found, "surefoot_turns_total", result="rejected") == 1
    assert total(found, "surefoot_turn_seconds_count") == 2
    assert total(found, "surefoot_accepted_tokens_total") == 6
    assert total(found, "surefoot_backend_up") == 1
    for name in ("repairs", "retries"):
        [(kind, count)] = status[name].items()
        assert total(found, f"surefoot_{name}_total", kind=kind) == count == 1
    assert status["rates"]["draft_acceptance"] == 0.75


async def test_no_page_and_no_log_line_holds_prompt_text(caplog):
    caplog.set_level(logging.INFO, "surefoot")
    replies = says("secret-reply"), says(IN_TEXT), Refusal(500, "cannot render secret-task")
    async with Upstream(*replies) as upstream, gateway(upstream) as rig:
        for _ in replies:
            await rig.ask("secret-task", system="secret-system")
        shown = [json.dumps(await rig.get(page)) for page in PAGES]
    lines = [json.loads(JsonLines().format(record)) for record in caplog.records]
    turns = [line for line in lines if line["event"] == "turn"]
    assert [line["result"] for line in turns] == ["ok", "ok", "rejected"]
    assert len({line["request_id"] for line in turns}) == 3
    assert "secret" not in str(shown) + str(lines)


async def test_every_page_needs_the_key():
    async with Upstream() as upstream, gateway(upstream, api_key="made-up") as rig, aiohttp.ClientSession() as stranger:
        for page in PAGES:
            async with stranger.get(rig.url + page) as response:
                assert response.status == 401


async def test_a_servers_words_stay_text_on_the_page():
    async with Upstream() as upstream:
        upstream.routes["/v1/models"] = {"data": [{"id": "<img src=x>", "owned_by": "llamacpp"}]}
        async with gateway(upstream) as rig:
            page = await rig.get("/status")
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page


@pytest.mark.optional
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
async def test_the_page_refreshes_itself_in_a_real_browser_behind_the_key(tmp_path):
    stable, candidate = Upstream(), Upstream(says(DEBRIS))
    async with stable, candidate, gateway(stable, canary=candidate.url, canary_share=1, api_key="made-up") as rig:
        for n in range(20):
            await rig.ask(f"Task {n}")
        health = iter([{"status": "ok"}])  # each view probes a lone backend, so only a refresh shows it loading
        stable.routes["/health"] = lambda _: next(health, LOADING)
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--enable-logging=stderr"]
        flags += [f"--user-data-dir={tmp_path}", "--virtual-time-budget=3000", "--dump-dom"]
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        address = rig.url.replace("//", "//anyone:made-up@") + "/status"
        browser = await asyncio.create_subprocess_exec("chromium", *flags, address, **pipes)
        document, log = (output.decode() for output in await browser.communicate())
    badges = re.findall(r'class="badge \w+"[^>]*>([^<]+)', document.partition("<body")[2])
    assert badges[:4] == ["live", "loading", "up", "rolled back"]
    assert "CONSOLE" not in log
