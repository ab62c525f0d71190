"""Fixtures that run a real llama-server with a 135M model, both got through Surefoot's own code.

Downloads are kept in the repository's ignored `.cache` folder. Mark a test that uses these `engine`.
"""

import asyncio
from pathlib import Path

import pytest

from surefoot.engine.running.launch import plan_launch
from surefoot.engine.running.server import Server
from surefoot.engine.setup import prepare
from surefoot.settings import Settings
from surefoot.settings.engine import EngineSettings, Profile

TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(__file__).parents[2] / ".cache" / "surefoot"


@pytest.fixture(scope="session")
def tiny_setup():
    """The engine and the model. `--engine {.binary.path} --model {.model.path}` runs them in any home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUREFOOT_HOME", str(CACHE))
        patch.setenv("HF_HOME", str(CACHE / "hub"))
        return asyncio.run(prepare(Settings(engine=EngineSettings(model=TINY_MODEL))))


@pytest.fixture(scope="session")
def real_server(tiny_setup, tmp_path_factory):
    """One running server for the session, with `.url`, `.key` and `.log`, and a window of 4,096 tokens."""
    launch = asyncio.run(plan_launch(tiny_setup, Profile("test", threads=1), window=4096))
    server = Server(launch, tmp_path_factory.mktemp("engine"))
    try:
        asyncio.run(server.ready())
        yield server
    finally:
        server.stop()
