import asyncio
import errno
import os

import pytest
import rattler

from surefoot import conda


async def test_an_interrupted_install_stays_an_interruption_while_files_still_arrive(monkeypatch):
    def refilled(path, **_):
        raise OSError(errno.ENOTEMPTY, "Directory not empty", path)

    async def interrupted(*_, **__):
        patch.setattr(os, "rmdir", refilled)
        raise asyncio.CancelledError

    monkeypatch.setattr(rattler, "solve", interrupted)
    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        await conda.install("llama.cpp")
    assert not conda.prefix("llama.cpp").exists()
