"""One llama-server process."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from signal import SIGILL, SIGKILL

from surefoot.engine.builds.binary import engine_environment
from surefoot.engine.process import Child, Outcome
from surefoot.engine.running.launch import Launch, plan_launch
from surefoot.engine.setup import Setup
from surefoot.errors import SurefootError
from surefoot.settings.engine import Profile
from surefoot.storage import write_atomically

LOG = "engine.log"

_SIGNAL_HINTS: dict[int, str] = {SIGILL: ", as if built for another CPU", SIGKILL: ", as if out of memory"}


class Server:
    """Starts at once. Its log, which is appended to, and its key file are in `place`."""

    def __init__(self, launch: Launch, place: Path) -> None:
        self._launch = launch
        self.url, self.key = launch.url, launch.key
        self.log = place / LOG
        self._key_file = place / "key"  # on the command line, `ps` would show the key
        write_atomically(self._key_file, f"{launch.key}\n".encode(), 0o600)
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._child = Child(launch.full_command(self._key_file), log, engine_environment() | launch.variables)
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.status is None

    async def ready(self) -> None:
        """Wait until the model answers, however long it takes to load. Raises if the server ends first."""
        while not await self._healthy():
            if not self.running:
                model, profile = self._launch.setup.model.path, self._launch.profile.name
                raise SurefootError(f"llama-server could not load {model} with profile {profile}: {self._cause()}")
            await asyncio.sleep(0.03)

    def stop(self) -> None:
        self._child.stop()
        self._key_file.unlink(missing_ok=True)

    async def _healthy(self) -> bool:
        with suppress(OSError):
            async with asyncio.timeout(2):
                reader, writer = await asyncio.open_connection("127.0.0.1", self._launch.port)
                try:
                    writer.write(b"GET /health HTTP/1.0\r\n\r\n")
                    return b" 200" in await reader.readline()
                finally:
                    writer.close()
        return False

    def _cause(self) -> str:
        status = self._child.status or 0
        if status < 0:
            return f"it was killed by signal {-status}{_SIGNAL_HINTS.get(-status, '')}"
        output = self.log.read_bytes()[self._log_start :].decode(errors="replace")
        errors = re.findall(r"^[\d.]+ E +(.+)", output, re.MULTILINE)
        return errors[0][:300] if errors else Outcome(status, output).cause


@asynccontextmanager
async def private_server(setup: Setup, profile: Profile, window: int | None = None) -> AsyncIterator[Server]:
    """A ready server that no other command shares, and that is not restarted. Its log lasts as long as the block."""
    launch = await plan_launch(setup, profile, window)
    with tempfile.TemporaryDirectory(prefix="surefoot-engine-") as place:
        server = Server(launch, Path(place))
        try:
            await server.ready()
            yield server
        finally:
            server.stop()
