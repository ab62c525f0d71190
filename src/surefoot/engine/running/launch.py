"""Everything that one start of llama-server needs, worked out from a set-up and a profile."""

import secrets
import socket
from pathlib import Path
from typing import Literal

import msgspec

from surefoot.engine.builds.binary import Binary
from surefoot.engine.builds.find import find_binary
from surefoot.engine.models.find import find_model
from surefoot.engine.profiles.flags import translate
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.engine.setup import Setup
from surefoot.errors import SettingsError
from surefoot.settings.engine import Profile

_MOST_SAVED_PROMPTS_MIB = 8192


class Launch(msgspec.Struct, frozen=True):
    setup: Setup
    profile: Profile
    window: int
    port: int
    key: str
    command: tuple[str, ...]  # without the address and the key
    variables: dict[str, str]
    notes: tuple[str, ...]
    pinned: bool = False  # the profile was asked for by name, so promotions and rollbacks leave it running
    replaces: Profile | None = None  # what a rollback would bring back, while the profile is a promotion on trial
    version: Literal[1] = 1

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def full_command(self, key_file: Path) -> list[str]:
        """The last value of a flag counts, so a profile's own flags cannot open the server to the network."""
        return [*self.command, "--host", "127.0.0.1", "--port", str(self.port), "--api-key-file", str(key_file)]


async def binary_for(setup: Setup, profile: Profile, reporter: Reporter = SILENT) -> Binary:
    return await find_binary(profile.engine, reporter) if profile.engine else setup.binary


async def plan_launch(setup: Setup, profile: Profile, window: int | None = None, reporter: Reporter = SILENT) -> Launch:
    binary = await binary_for(setup, profile, reporter)
    if not setup.model.header.has_mtp and any(it.kind == "draft-mtp" and not it.model for it in profile.drafters):
        raise SettingsError(f"profile {profile.name!r} needs multi-token prediction, which {setup.model.name} lacks")
    window = setup.window(window)
    translation = translate(await _with_draft_files(profile, binary, reporter), binary)
    saved_prompts = min(_MOST_SAVED_PROMPTS_MIB, int(setup.spare_memory(window)) >> 20)
    wanted: dict[str, object] = {
        "--alias": setup.model.name.replace(",", "-"),
        "--ctx-size": window,
        # One slot has the whole window. A side request moves the main conversation's cache to memory, and back.
        "--parallel": 1,
        "--cache-ram": saved_prompts,
        "--slot-prompt-similarity": 0.9,  # any lower, and a request that shares the system prompt overwrites it
        "--jinja": None,
        "--offline": None,
        "--no-ui" if "--no-ui" in binary.flags else "--no-webui": None,
        **_fewer_threads(setup),
        **{f"--{name}": value for name, value in setup.model.sampling.items()},
    }
    command = [binary.location, "--model", setup.model.files[0]]
    for flag, value in wanted.items():
        if flag in binary.flags and flag not in translation.flags:
            command += [flag] if value is None else [flag, str(value)]
    flags, variables, notes = translation
    return Launch(setup, profile, window, _free_port(), secrets.token_hex(24), (*command, *flags), variables, notes)


def _fewer_threads(setup: Setup) -> dict[str, int]:
    """llama.cpp counts the host's cores, even in a container that may use a few."""
    import psutil

    return {"--threads": setup.hardware.cores} if setup.hardware.cores < (psutil.cpu_count(logical=False) or 0) else {}


async def _with_draft_files(profile: Profile, binary: Binary, reporter: Reporter) -> Profile:
    drafters = []
    for drafter in profile.drafters:
        file = drafter.model and (await find_model(drafter.model, binary, reporter)).files[0]
        drafters.append(msgspec.structs.replace(drafter, model=file))
    return msgspec.structs.replace(profile, drafters=tuple(drafters))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    return port
