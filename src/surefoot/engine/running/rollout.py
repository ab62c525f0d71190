"""The shared engine as a backend, with what the gateway needs to watch over a newly promoted profile."""

from typing import Any

from surefoot.backend.base import Backend
from surefoot.engine.cache import short_hash
from surefoot.engine.profiles.history import ProfileHistory
from surefoot.engine.running.launch import Launch
from surefoot.engine.running.sharing import follow_promotions
from surefoot.engine.running.site import Site
from surefoot.settings.engine import EngineSettings, Profile


class EngineBackend:
    """Leaves all but `rollout` and `roll_back` to the client that it wraps."""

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
        store = ProfileHistory(self._launch.setup)
        if store.promoted() == self._launch.profile:  # another gateway may have been quicker
            store.rollback(reason)
        await follow_promotions(self._site, self._settings)

    def _label(self, profile: Profile) -> str:
        setup = self._launch.setup
        return f"{profile.name} on {setup.model.name} ({short_hash(profile, ProfileHistory(setup).key)[:6]})"
