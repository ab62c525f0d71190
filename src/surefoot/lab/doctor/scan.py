"""Finds the known lines in a log of any size. It searches blocks of bytes, so other lines cost no Python at all."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from surefoot.lab.doctor.signatures import LINES, LinePattern

Match = re.Match[bytes]

_BLOCK_BYTES = 1 << 18  # stays in the CPU's cache for all the searches
_LONGEST_LINE = 4096
_LONGEST_QUOTE = 300
_COLOUR = re.compile(r"(?:\x1b|#033)\[[\d;]*m")  # syslog spells the escape out
_SEARCHES = [(line, line.text.encode(), re.compile((re.escape(line.text) + line.then).encode())) for line in LINES]


def scan(log: BinaryIO) -> Iterator[tuple[LinePattern, Match]]:
    """Each known line in order."""
    while block := log.read(_BLOCK_BYTES) + log.readline(_LONGEST_LINE):
        hits = [
            (line, match)
            for line, text, pattern in _SEARCHES
            if (first := block.find(text)) >= 0
            for match in pattern.finditer(block, first)
        ]
        yield from sorted(hits, key=lambda hit: hit[1].start())


def quote(match: Match) -> str:
    """The line that holds `match`."""
    before = match.string[max(0, match.start() - _LONGEST_QUOTE // 2) : match.start()].rpartition(b"\n")[2]
    after = match.string[match.start() : match.start() + _LONGEST_QUOTE].partition(b"\n")[0]
    return " ".join(_COLOUR.sub("", (before + after).decode("utf-8", "replace")).split())
