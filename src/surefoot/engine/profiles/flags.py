"""Turns a profile into the flags that the binary in hand really has."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import asdict

from surefoot.engine.builds.binary import ROLLBACK_VARIABLE, Binary
from surefoot.errors import SettingsError
from surefoot.settings.engine import Drafter, Profile

# Each setting's spellings, newest first.
_Spellings = dict[str, tuple[str, ...]]
_DRAFT: _Spellings = {
    "draft_max": ("--spec-draft-n-max", "--draft-max"),
    "draft_min": ("--spec-draft-n-min", "--draft-min"),
    "p_min": ("--spec-draft-p-min", "--draft-p-min"),
}
_DRAFT_MODEL: _Spellings = _DRAFT | {"model": ("--spec-draft-model", "--model-draft")}
_DRAFTER_FLAGS: dict[str, _Spellings] = {
    "draft-simple": _DRAFT_MODEL,
    "draft-mtp": _DRAFT_MODEL,
    "ngram-cache": _DRAFT,
    "ngram-mod": {
        "match": ("--spec-ngram-mod-n-match", "--spec-ngram-size-n"),
        "draft_max": ("--spec-ngram-mod-n-max", "--draft-max"),
        "draft_min": ("--spec-ngram-mod-n-min", "--draft-min"),
    },
    **{
        kind: {
            "match": (f"--spec-{kind}-size-n", "--spec-ngram-size-n"),
            "draft_max": (f"--spec-{kind}-size-m", "--spec-ngram-size-m"),
            "min_hits": (f"--spec-{kind}-min-hits", "--spec-ngram-min-hits"),
        }
        for kind in ("ngram-simple", "ngram-map-k", "ngram-map-k4v")
    },
}
_FORMER_KINDS = {"draft-simple": "draft", "draft-mtp": "mtp"}
_RUNTIME_FLAGS = {
    "threads": "--threads",
    "batch_threads": "--threads-batch",
    "batch": "--batch-size",
    "ubatch": "--ubatch-size",
    "flash_attention": "--flash-attn",
    "cache_type": "--cache-type-k",
}


class Translation(NamedTuple):
    flags: tuple[str, ...]
    variables: dict[str, str]
    notes: tuple[str, ...]  # what the binary lacks or ignores


class _Flags:
    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self.values: dict[str, str] = {}
        self.lacking: list[str] = []

    def set(self, setting: str, value: object, spellings: Iterable[str]) -> None:
        if value is None:
            return
        flag = next((flag for flag in spellings if flag in self._binary.flags), None)
        if flag is None:
            self.lacking.append(setting)
        elif self.values.setdefault(flag, str(value)) != str(value):
            raise SettingsError(f"two drafters of one profile give {flag} different values")


def translate(profile: Profile, binary: Binary) -> Translation:
    """A drafter's `model` must by now be a path. A drafter that the binary lacks is an error; a setting, a note."""
    flags, notes = _Flags(binary), []
    if kinds := [kind for drafter in profile.drafters if (kind := _kind(drafter, profile, binary))]:
        flags.set("drafters", ",".join(kinds), ["--spec-type"])
    for drafter in profile.drafters:
        spellings = _DRAFTER_FLAGS[drafter.kind]
        given = {field: value for field, value in asdict(drafter).items() if field != "kind" and value is not None}
        for field, value in given.items():
            flags.set(f"{drafter.kind}'s {field}", value, spellings.get(field, ()))
        if drafter.kind == "ngram-cache" and given and "--spec-draft-n-max" in binary.flags:
            notes.append(f"{binary.name} ignores ngram-cache's {', '.join(given)}, and drafts up to 8 tokens")
    variables: dict[str, str] = {}
    if profile.rollback and binary.has_rollback_mode:
        variables[ROLLBACK_VARIABLE] = profile.rollback
    elif profile.rollback:
        notes.append(f"{binary.name} has no {profile.rollback} rollback mode, which only some forks have")
    for field, flag in _RUNTIME_FLAGS.items():
        flags.set(field, getattr(profile, field), [flag])
    for flag in profile.flags:
        if flag.startswith("--") and flag not in binary.flags:
            raise SettingsError(f"profile {profile.name!r} passes {flag}, which {binary.name} does not have")
    if flags.lacking:
        notes.append(f"{binary.name} has no flag for {', '.join(flags.lacking)}")
    words = (*(word for pair in flags.values.items() for word in pair), *profile.flags)
    return Translation(words, variables, tuple(f"Profile {profile.name}: {note}." for note in notes))


def _kind(drafter: Drafter, profile: Profile, binary: Binary) -> str:
    for kind in (drafter.kind, _FORMER_KINDS.get(drafter.kind)):
        if kind in binary.drafter_kinds:
            return kind
    if drafter.kind == "draft-simple" and "--model-draft" in binary.flags:
        return ""  # in an old build, naming the draft model is enough
    raise SettingsError(
        f"profile {profile.name!r} needs {drafter.kind}, which {binary.name} does not have; run `surefoot engine build`"
    )
