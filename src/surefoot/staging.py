"""Locks between processes, and folders that appear whole or not at all.

The locks are `flock`s, which the kernel frees however their holder ends.
"""

import asyncio
import fcntl
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO


def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def wait_for_lock(file: IO[bytes], *, shared: bool = False) -> None:
    """Polls, because a thread blocked in `flock` could not be cancelled."""
    while not try_lock(file, shared=shared):  # noqa: ASYNC110
        await asyncio.sleep(0.02)


@asynccontextmanager
async def locked(path: Path, on_wait: Callable[[], None] = lambda: None) -> AsyncIterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        if not try_lock(file):
            on_wait()
            await wait_for_lock(file)
        yield


async def make_once(target: Path, fill: Callable[[Path], Awaitable[None]]) -> Path:
    """Unless the folder `target` exists, have `fill` fill a draft, then rename that. One process does the work."""
    if target.exists():
        return target
    async with locked(target.with_name(f".{target.name}.lock")):
        if not target.exists():
            draft = target.with_name(f".{target.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
            draft.mkdir()
            try:
                await fill(draft)
                draft.rename(target)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return target


def discard(target: Path) -> None:
    """Delete a folder so that no part of it is ever seen under its name."""
    grave = target.with_name(f".{target.name}.removed")
    shutil.rmtree(grave, ignore_errors=True)
    shutil.rmtree(target.rename(grave))
