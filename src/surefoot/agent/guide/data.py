"""The guide's prompts, word lists and file types, from the TOML files beside it."""

import functools
import re
import tomllib
from pathlib import Path, PurePath
from typing import Literal

PROMPTS, _ENGLISH, LANGUAGES = (
    tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
    for name in ("prompts", "english", "languages")
)


def phrase(key: str, /, **facts: object) -> str:
    template: str = PROMPTS["say"][key]
    return template.format(**facts)


@functools.cache
def pattern(key: str) -> re.Pattern[str]:
    if key in _ENGLISH["patterns"]:
        return re.compile(_ENGLISH["patterns"][key], re.IGNORECASE | re.VERBOSE)
    words = (word.strip().replace("*", r"\w*") for word in _ENGLISH["words"][key].split(","))
    return re.compile(rf"\b(?:{'|'.join(words)})\b", re.IGNORECASE)


def language_of(name: str) -> str:
    """Empty for a name that does not look like a source file's."""
    path = PurePath(name)
    language: str = LANGUAGES["languages"].get(path.suffix or path.name, "")
    return language


def is_kind(name: str, kind: Literal["configuration", "prose", "test"]) -> bool:
    return bool(re.search(LANGUAGES["names"][kind], name, re.IGNORECASE))
