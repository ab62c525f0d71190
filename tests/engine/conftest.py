import os
from pathlib import Path

import pytest
from aiohttp.test_utils import TestServer
from huggingface_hub import constants

from surefoot.engine.builds.binary import inspect_binary
from surefoot.engine.reporter import Reporter
from surefoot.settings.load import load_settings
from tests.engine.fakes import Hub, write_engine, write_model


class Recorder(Reporter):
    interactive = False

    def __init__(self):
        self.said = []
        self.asked = []

    def notice(self, message):
        self.said.append(message)

    def confirm(self, question):
        self.asked.append(question)
        return False

    def progress(self, label):
        self.notice(label)
        return super().progress(label)


@pytest.fixture(autouse=True)
def no_system_engine(monkeypatch):
    folders = [folder for folder in os.get_exec_path() if not Path(folder, "llama-server").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


@pytest.fixture
def reporter():
    return Recorder()


@pytest.fixture
def engine(tmp_path):
    return write_engine(tmp_path / "llama-server")


@pytest.fixture
async def binary(engine):
    return await inspect_binary(engine, "fake")


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "tiny.gguf")


@pytest.fixture
def settings(engine, model):
    """Makes settings that name the fake engine and model, with any others on top."""
    return lambda **flags: load_settings({"engine": str(engine), "model": str(model)} | flags)


@pytest.fixture
async def hub(monkeypatch):
    hub = Hub()
    async with TestServer(hub.app) as server:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.port}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "made-up")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hub
