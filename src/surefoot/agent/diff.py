"""Unified diffs for the user to read."""

import difflib
from collections.abc import Iterable, Iterator, Sequence

_CONTEXT = 3
_MATCHED_LINES = 5000

_Hunk = Sequence[tuple[str, int, int, int, int]]  # of difflib's opcodes


def unified(name: str, before: bytes, after: bytes) -> str:
    if b"\0" in before or b"\0" in after:
        return f"Binary file {name} differs\n"
    old, new = (content.decode(errors="replace").splitlines() for content in (before, after))
    # The matcher takes quadratic time, so it sees only the part between the common ends, and only if that is short.
    head, tail = (max(0, shared - _CONTEXT) for shared in shared_ends(old, new))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    lines = [line for hunk in _hunks(old, new) for line in _hunk_lines(hunk, old, new, head)]
    return "\n".join([f"--- a/{name}", f"+++ b/{name}", *lines, ""]) if lines else ""


def shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines are the same at the start, and how many of the others at the end."""
    head = _shared_start(old, new)
    return head, _shared_start(old[head:][::-1], new[head:][::-1])


def _hunks(old: list[str], new: list[str]) -> Iterable[_Hunk]:
    if min(len(old), len(new)) > _MATCHED_LINES:
        return [[("replace", 0, len(old), 0, len(new))]]
    return difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)


def _hunk_lines(hunk: _Hunk, old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = hunk[0], hunk[-1]
    yield f"@@ -{_span(skipped + old_from, old_to - old_from)} +{_span(skipped + new_from, new_to - new_from)} @@"
    for kind, old_from, old_to, new_from, new_to in hunk:
        if kind == "equal":
            yield from (" " + line for line in old[old_from:old_to])
        else:
            yield from ("-" + line for line in old[old_from:old_to])
            yield from ("+" + line for line in new[new_from:new_to])


def _span(skipped: int, length: int) -> str:
    return f"{skipped + bool(length)},{length}"


def _shared_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (a, b) in pairs if a != b), min(len(old), len(new)))
