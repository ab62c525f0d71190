"""What is measured: profiles on the managed engine, or upstreams as they are."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil
from msgspec.structs import replace

from surefoot.backend.client import Client, open_backend
from surefoot.engine.hardware import this_machine
from surefoot.engine.profiles.find import find_profile
from surefoot.engine.profiles.flags import translate
from surefoot.engine.reporter import Reporter, readable_size
from surefoot.engine.running.launch import binary_for
from surefoot.engine.running.server import Server, private_server
from surefoot.engine.setup import Setup, prepare
from surefoot.errors import SettingsError
from surefoot.lab.results import Lineage
from surefoot.settings import Settings
from surefoot.settings.engine import Profile


class Running(NamedTuple):
    backend: Client
    server: Server | None = None


class Identity(NamedTuple):
    name: str
    lineage: Lineage
    notes: tuple[str, ...] = ()


class Arm(Protocol):
    def start(self) -> AbstractAsyncContextManager[Running]: ...

    async def identify(self) -> Identity:
        """Raises if the arm cannot run, so call it for all before the first one starts."""


class ProfileArm(NamedTuple):
    setup: Setup
    profile: Profile
    settings: Settings

    @asynccontextmanager
    async def start(self) -> AsyncIterator[Running]:
        profile = self.profile
        if "--cache-ram" in (await binary_for(self.setup, profile)).flags:
            # Saved prompts are of no use to fresh content, and their gigabytes would hide a leak.
            profile = replace(profile, flags=("--cache-ram", "0", *profile.flags))
        async with (
            private_server(self.setup, profile, self.settings.backend.context_window) as server,
            open_backend(server.url, self.settings, key=server.key) as backend,
        ):
            backend.patient = False  # nothing restarts this server
            yield Running(backend, server)

    async def identify(self) -> Identity:
        binary, model = await binary_for(self.setup, self.profile), self.setup.model
        translation = translate(self.profile, binary)
        known = Lineage(
            surefoot_version=version("surefoot"),
            hardware=", ".join((_this_machine(), *(gpu.name for gpu in binary.gpus))),
            profile=self.profile.name,
            model=model.name,
            engine=Path(binary.name).name,
            model_hash=await model.sha256(),
            engine_commit=binary.commit or None,
            compiler=binary.compiler or None,
            build_flags=" ".join(binary.build_flags) or None,
            cpu_features=" ".join(binary.features) or None,
            profile_flags=" ".join(translation.flags) or "none",
        )
        return Identity(self.profile.name, known, translation.notes)


class UpstreamArm(NamedTuple):
    url: str
    settings: Settings

    @asynccontextmanager
    async def start(self) -> AsyncIterator[Running]:
        async with open_backend(self.url, self.settings) as backend:
            yield Running(backend)

    async def identify(self) -> Identity:
        async with self.start() as (backend, _):
            learnt = await backend.capabilities()
        known = Lineage(
            surefoot_version=version("surefoot"),
            hardware=f"client: {_this_machine()}",
            profile=None,
            model=learnt.model or None,
            engine=learnt.server or None,
            engine_commit=learnt.build or None,
        )
        return Identity(backend.name, known)


async def choose_arms(
    settings: Settings, profiles: Sequence[str], usual: Sequence[str], reporter: Reporter
) -> list[Arm]:
    """The upstreams, or else `profiles`, or else the `usual` ones. The empty name is the profile now in use."""
    if settings.backend.upstream:
        if profiles:
            raise SettingsError("--profile needs the managed engine; an --upstream is measured as it is")
        return [UpstreamArm(url, settings) for url in settings.backend.upstream]
    setup = await prepare(settings, reporter)
    found = (find_profile(name or settings.engine.profile, settings.engine, setup) for name in profiles or usual)
    return [ProfileArm(setup, profile, settings) for profile in dict.fromkeys(found)]


def fit_together(arms: Sequence[Arm]) -> bool:
    """Whether all can stay loaded. On a GPU they never do: llama.cpp would move layers off it without failing."""
    needed = 0.0
    for arm in arms:
        if isinstance(arm, ProfileArm):
            if arm.setup.binary.gpus or any(drafter.model for drafter in arm.profile.drafters):
                return False
            header, window = arm.setup.model.header, arm.setup.window(arm.settings.backend.context_window)
            needed += 1.3 * (header.size + window * header.cache_bytes_per_token)
    return needed < min(psutil.virtual_memory().available, 0.8 * this_machine().memory)


def _this_machine() -> str:
    machine = this_machine()
    return f"{machine.cpu}, {machine.cores}-core, {readable_size(round(machine.memory, -9))}, {machine.system}"
