"""Keeps the shared engine on the promoted profile, and lets the gateway take a promotion back."""

from typing import Any

from msgspec.structs import replace

from surefoot.backend.base import Backend
from surefoot.engine.cache import short_hash
from surefoot.engine.profiles.find import find_profile
from surefoot.engine.profiles.history import ProfileHistory
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.engine.running.launch import Launch, plan_launch
from surefoot.engine.running.site import Site
from surefoot.engine.setup import Setup
from surefoot.settings.engine import EngineSettings, Profile


async def plan_shared_launch(setup: Setup, settings: EngineSettings, window: int | None, reporter: Reporter) -> Launch:
    """On the profile that the settings name, or else on the promoted one."""
    launch = await plan_launch(setup, find_profile(settings.profile, settings, setup), window, reporter)
    if settings.profile:
        return replace(launch, pinned=True)
    history = ProfileHistory(setup)
    changes = history.changes()
    if not changes or changes[-1].action == "rollback":
        return launch
    *_, previous, _promoted = find_profile("default", settings, setup), *history.promotions()
    return replace(launch, replaces=previous)


async def follow_promotions(setup: Setup, settings: EngineSettings) -> bool:
    """Restart the model's running engine if it is not on the promoted profile, and say whether it did."""
    site = Site.for_model(setup.model.path)
    running = site.launch()
    if running is None or running.pinned or not site.has_supervisor():
        return False
    planned = await plan_shared_launch(running.setup, replace(settings, profile=""), running.window, SILENT)
    if planned.profile == running.profile:
        return False
    site.set_launch(replace(planned, port=running.port, key=running.key))
    return True


class EngineBackend:
    """The shared engine as a backend. It leaves all but `rollout` and `roll_back` to the client that it wraps."""

    def __init__(self, client: Backend, site: Site, launch: Launch, settings: EngineSettings) -> None:
        self._client = client
        self._site = site
        self._launch = launch
        self._settings = settings
        self._edition = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    @property
    def patient(self) -> bool:
        return self._client.patient

    @patient.setter
    def patient(self, patient: bool) -> None:
        self._client.patient = patient

    def rollout(self) -> tuple[str, str]:
        """Labels for the profile that is running, and for the one that it was just promoted over, if any."""
        if self._edition != (edition := self._site.edition()):
            self._edition, self._launch = edition, self._site.launch() or self._launch
        replaced = self._launch.replaces
        return self._label(self._launch.profile), self._label(replaced) if replaced else ""

    async def roll_back(self, reason: str) -> None:
        history = ProfileHistory(self._launch.setup)
        if history.promoted() == self._launch.profile:  # another gateway may have been quicker
            history.rollback(reason)
        await follow_promotions(self._launch.setup, self._settings)

    def _label(self, profile: Profile) -> str:
        setup = self._launch.setup
        return f"{profile.name} on {setup.model.name} ({short_hash(profile, setup.fingerprint)[:6]})"
