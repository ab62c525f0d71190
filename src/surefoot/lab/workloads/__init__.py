"""Single turns of the coding agent, by class, with fresh content each time and a check on the reply."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import msgspec

from surefoot.messages import Conversation, Message

T = TypeVar("T")

CLASSES = ("tool_call", "edit", "rewrite", "new_code", "prose", "long_context")

Check = Callable[[Message], bool]


class Workload(NamedTuple):
    kind: str
    repeat: int
    conversation: Conversation
    check: Check | None = None


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


def spread_evenly(items: list[T], most: int) -> list[T]:
    return items[:: max(1, len(items) // most)][:most]
