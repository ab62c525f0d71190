import hashlib

import aiohttp
import psutil
import pytest

from surefoot.backend.client import open_backend
from surefoot.connect import connect
from surefoot.engine.profiles.find import built_in
from surefoot.engine.profiles.flags import translate
from surefoot.engine.running.server import private_server
from surefoot.lab.arms import ProfileArm
from surefoot.messages import Conversation, Finished, Sampling, TextDelta, user
from surefoot.settings import Settings
from surefoot.settings.engine import Drafter, Profile
from surefoot.settings.load import load_settings
from tests.engine.fakes import until

pytestmark = pytest.mark.engine


async def ask(backend, words, max_tokens=8):
    conversation = Conversation((user(words),), sampling=Sampling(max_tokens=max_tokens, temperature=0))
    events = [event async for event in backend.generate(conversation)]
    [finished] = [event for event in events if isinstance(event, Finished)]
    return "".join(event.text for event in events if isinstance(event, TextDelta)), finished


async def test_the_server_wants_its_key(real_server):
    async with aiohttp.ClientSession(real_server.url) as session:
        for headers, status in (({}, 401), ({"Authorization": f"Bearer {real_server.key}"}, 200)):
            async with session.post("/tokenize", json={"content": "a"}, headers=headers) as response:
                assert response.status == status


async def test_the_converted_model_talks_sense_before_and_after_a_crash(tiny_setup):
    flags = {"engine": tiny_setup.binary.location, "model": str(tiny_setup.model.path), "context_window": 1024}
    settings = load_settings(flags | {"profile": "light", "profiles": [{"name": "light", "threads": 1}]})
    async with connect(settings) as [backend]:
        assert (await backend.capabilities()).window == 1024
        assert "Paris" in (await ask(backend, "What is the capital of France?"))[0]
        port = backend.name.rpartition(":")[2]
        [server] = [
            it for it in psutil.process_iter(["cmdline"]) if {port, flags["model"]} <= set(it.info["cmdline"] or ())
        ]
        server.kill()
        await until(lambda: not server.is_running())
        assert "Paris" in (await ask(backend, "What is the capital of France?"))[0]


async def test_drafted_tokens_are_accepted(tiny_setup):
    profile = Profile("copy", drafters=(Drafter("ngram-simple", match=3, draft_max=4),), threads=1)
    async with (
        private_server(tiny_setup, profile, 1024) as server,
        open_backend(server.url, Settings(), key=server.key) as backend,
    ):
        _, finished = await ask(
            backend, 'Repeat this sentence exactly: "The quick brown fox jumps over the lazy dog."', 20
        )
    assert finished.timings.accepted_tokens > 0


@pytest.mark.parametrize("name", built_in())
def test_the_real_binary_has_a_flag_for_every_built_in_setting(tiny_setup, name):
    assert not [note for note in translate(built_in()[name], tiny_setup.binary).notes if "no flag" in note]


async def test_the_lineage_names_the_engine_and_the_model(tiny_setup):
    found = (await ProfileArm(tiny_setup, Profile("none"), Settings()).identify()).lineage
    assert found.model_hash == hashlib.sha256(tiny_setup.model.path.read_bytes()).hexdigest()
    assert found.compiler and found.cpu_features
