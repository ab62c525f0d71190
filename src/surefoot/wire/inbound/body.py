"""A request's bytes into checked values, with errors that name the field."""

import codecs
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import msgspec

from surefoot.errors import InvalidRequest

T = TypeVar("T")

MAX_DEPTH = 100
MAX_MESSAGES = 100_000  # as in Anthropic's own API

Name = Annotated[str, msgspec.Meta(min_length=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]
Messages = Annotated[list[T], msgspec.Meta(max_length=MAX_MESSAGES)]

_TOO_DEEP = f"the request nests deeper than {MAX_DEPTH} levels"
# An escaped backslash and a whole surrogate pair are matched first, so that only a half is captured.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)


def decode(body: bytes) -> Any:
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        try:
            value = msgspec.json.decode(body)
        except msgspec.DecodeError:
            # JavaScript clients cut strings in the middle of an emoji, and then resend the half with every request.
            value = msgspec.json.decode(_ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], body))
    except RecursionError:
        raise InvalidRequest(_TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as problem:
        raise InvalidRequest(f"the request is not valid JSON: {problem}") from None
    _check_depth(value)
    return value


def _check_depth(value: object) -> None:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise InvalidRequest(_TOO_DEEP)


class BadField(InvalidRequest):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path.lstrip('.') or 'the request'}: {reason}")
        self.path = path
        self.reason = reason


def shaped(value: object, shape: type[T]) -> T:
    """`value` as the struct `shape`. Fields that the struct does not name are ignored."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as problem:
        reason, _, path = str(problem).partition(" - at `$")
        raise BadField(path.removesuffix("`"), reason) from None


def each(field: str, items: Iterable[Any], read: Callable[[Any], T]) -> list[T]:
    """Read every item of a list, so that an error tells which one was at fault."""
    results: list[T] = []
    try:
        for item in items:
            results.append(read(item))
    except BadField as problem:
        raise BadField(f".{field}[{len(results)}]{problem.path}", problem.reason) from None
    return results
