"""Finds protocol tags in a shell command, and tells those that the shell would run from those that are data."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from surefoot.guard.markup import TAG, only_tags, trailing_tags

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_DATA = {"heredoc_body", "heredoc_end", "string", "raw_string", "ansi_c_string", "comment"}
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*['"\\]?([A-Za-z_]\w*)""")
_LINE = re.compile(r"^[ \t]*(?=[<[]).*", re.MULTILINE)


def parse(script: bytes) -> "Node":
    return _parser().parse(script).root_node


def descendants(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def stray_tags(command: str) -> list[int]:
    """Where tags stand alone on a line or trail the command, outside quotes, comments and here-documents."""
    if not TAG.search(command):
        return []
    tail = trailing_tags(command)
    spans = [line.span() for line in _LINE.finditer(command, 0, tail) if only_tags(line[0]) or _opens_argument(line[0])]
    has_tail = tail < len(command)
    if has_tail:
        spans.append((tail, len(command)))
    if not spans:
        return []

    # Tags are syntax errors to the shell, so each becomes a plain word. One byte a character keeps the offsets.
    script = bytearray(command.encode("ascii", "replace").replace(b"?", b"x"))
    for start, end in spans:
        script[start:end] = b"x" * (end - start)
    root = parse(bytes(script) + b"\n")
    if root.has_error and "<<" in command:  # the grammar lacks some forms of here-document: trust only the tail
        lines = set(map(str.strip, command[:tail].splitlines()))
        return [tail] if has_tail and lines.issuperset(_HERE_DOCUMENT.findall(command)) else []
    data = bytearray(len(script) + 1)
    for node in descendants(root):
        if node.type in _DATA:
            data[node.start_byte : node.end_byte] = b"\1" * (node.end_byte - node.start_byte)
    return [start for start, end in spans if not data[end - 1]]


def _opens_argument(line: str) -> bool:
    """As in `<parameter=timeout>5000`: the next argument has run into the command."""
    tag = TAG.match(line.lstrip())
    return bool(tag and tag.lastgroup in ("inner", "head"))
