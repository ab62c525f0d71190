"""The interactive agent on a pseudo-terminal."""

import asyncio
import os
import pty
import termios
import time
from contextlib import asynccontextmanager

from benchmarks.scale.stage import PATIENCE_SECONDS

PROMPT = "\x1b[?7h"  # the line editor turns wrapping back on once it has drawn


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        self._screen = asyncio.StreamReader()
        self._since = time.perf_counter()

    def receive(self):
        self._screen.feed_data(os.read(self._descriptor, 65536))

    def type(self, keys):
        self._since = time.perf_counter()
        os.write(self._descriptor, keys.encode())

    async def shows(self, *texts):
        """Seconds from the start, or the last key, until these have been drawn in turn."""
        for text in texts:
            await asyncio.wait_for(self._screen.readuntil(text.encode()), PATIENCE_SECONDS)
        return time.perf_counter() - self._since


@asynccontextmanager
async def chat(stage, *arguments):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 100))
    terminal, loop = Terminal(ours), asyncio.get_running_loop()
    loop.add_reader(ours, terminal.receive)
    try:
        async with stage.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True):
            yield terminal
    finally:
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)
