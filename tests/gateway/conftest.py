import asyncio
import os

import pytest

from surefoot.engine.setup import prepare
from surefoot.gateway.fleet import upkeep
from surefoot.settings import Settings
from surefoot.settings.engine import EngineSettings
from tests.support.engine import CACHE


@pytest.fixture(autouse=True)
def quick_upkeep(monkeypatch):
    monkeypatch.setattr(upkeep, "INTERVAL", 0.05)


@pytest.fixture
def starter_flags():
    """Flags that run the starter model with no network. Set `STARTER_GGUF` to a copy of it to spare the download."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUREFOOT_HOME", str(CACHE))
        patch.setenv("HF_HOME", str(CACHE / "hub"))
        setup = asyncio.run(prepare(Settings(engine=EngineSettings(model=os.environ.get("STARTER_GGUF", "starter")))))
    return "--engine", str(setup.binary.path), "--model", str(setup.model.path)
