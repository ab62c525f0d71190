"""Profiles by name: the built-in ones, the user's own, and tuned ones."""

import functools
from collections import Counter
from importlib import resources

import msgspec

from surefoot.engine.profiles.history import ProfileHistory
from surefoot.engine.setup import Setup
from surefoot.errors import SettingsError
from surefoot.settings.engine import EngineSettings, Profile
from surefoot.settings.load import nearest


@functools.cache
def built_in() -> dict[str, Profile]:
    text = resources.files(__package__).joinpath("built_in.toml").read_bytes()
    return {profile.name: profile for profile in msgspec.toml.decode(text, type=dict[str, list[Profile]])["profiles"]}


def known_profiles(settings: EngineSettings, setup: Setup | None) -> dict[str, Profile]:
    """Tuned profiles belong to a set-up, and are left out without one."""
    own = {profile.name: profile for profile in settings.profiles}
    names = Counter([*built_in(), *(profile.name for profile in settings.profiles)])
    if taken := next((name for name in own if names[name] > 1), None):
        raise SettingsError(f"there is more than one profile named {taken!r}; rename yours")
    if setup is None:
        return built_in() | own
    tuned = {profile.name: profile for profile in ProfileHistory(setup).tried() if profile.name not in names}
    return built_in() | {"default": _untuned(setup)} | tuned | own


def find_profile(name: str, settings: EngineSettings, setup: Setup | None) -> Profile:
    """The profile of that name; without a name, the promoted one, or else `default`."""
    known = known_profiles(settings, setup)
    if not name:
        return (setup and ProfileHistory(setup).promoted()) or known["default"]
    if name not in known:
        raise SettingsError(f"unknown profile {name!r}; the nearest is {nearest(name, known)!r}")
    return known[name]


def _untuned(setup: Setup) -> Profile:
    """Where a batch of drafts costs nearly as much as its tokens one by one, the default drafts nothing."""
    default, binary = built_in()["default"], setup.binary
    pays = binary.gpus or binary.has_vectors(setup.hardware)
    if not pays or any(drafter.kind not in binary.drafter_kinds for drafter in default.drafters):
        return Profile(default.name, "No speculation: it would not pay on this engine.")
    return default
