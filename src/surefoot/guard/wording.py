"""Reads wording.toml."""

import tomllib
from functools import cache
from importlib.resources import files


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(files("surefoot.guard").joinpath("wording.toml").read_text("utf-8"))


def say(key: str, **values: object) -> str:
    return _tables()["say"][key].format(**values)


def explain(kind: str, detail: str) -> str:
    template = _tables()["faults"][kind]
    return template.format(detail=detail) if detail else template.replace(" {detail}", "")


def words(key: str) -> set[str]:
    return set(_tables()["words"][key].split())
