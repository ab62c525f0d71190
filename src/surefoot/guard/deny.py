"""Finds the commands of a deny list in a shell script, however they are chained, wrapped or quoted.

It guards against a model's mistakes and is no sandbox: it cannot see into a script file or an alias.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from surefoot.guard.shell import descendants, parse

if TYPE_CHECKING:
    from tree_sitter import Node

Words = Sequence[str]

_WRAPPERS = {
    *("sudo", "doas", "env", "command", "builtin", "exec", "nohup", "time", "timeout", "nice", "ionice", "setsid"),
    *("stdbuf", "xargs", "coproc", "caffeinate", "busybox", "flock", "watch", "eval", "su", "ssh", "npx", "parallel"),
}
_TAKES_A_TARGET = {"flock", "ssh", "su"}  # its first operand is not yet the command
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "source", "."}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
_NOT_A_PROGRAM = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_SHORT_FLAGS = re.compile(r"-[A-Za-z]+")
_QUOTED = re.compile(r"""\$?'(?P<single>[^']*+)'|"(?P<double>(?:[^"\\]++|\\.)*+)"|\\(?P<escaped>.)""", re.DOTALL)
_MAX_NESTING = 8


def denied_rule(script: str, rules: Sequence[str]) -> str | None:
    """The first rule that the script would run. Raises `ValueError` for a rule or a script that cannot be read."""
    patterns = {rule: words for rule in rules if (words := shlex.split(rule))}
    if not patterns:
        return None
    hits = (rule for words in _commands(script, 0) for rule, pattern in patterns.items() if _matches(words, pattern))
    return next(hits, None)


def _commands(script: str, depth: int) -> Iterator[Words]:
    if depth > _MAX_NESTING:
        raise ValueError("its shells are nested too deeply")
    root = parse(script.replace("\\\n", "").encode(errors="replace") + b"\n")
    if root.has_error:  # the shell may still run it, so take any word for the start of a command
        for part in re.split(r"[;&|()`\n]", re.sub(r"[\"'\\]", "", script)):
            words = part.split()
            yield from (words[start : start + 32] for start in range(len(words)))
    for node in descendants(root):
        if node.type == "command":
            for words in _unwrapped(_words(node), depth):
                yield words
                if words and _program(words[0]) in _SHELLS:
                    yield from (found for text in _scripts(node, words) for found in _commands(text, depth + 1))


def _words(command: "Node") -> Words:
    """The grammar takes the words after a redirection for more of its targets."""
    nodes = command.children_by_field_name("name") + command.children_by_field_name("argument")
    if command.parent and command.parent.type == "redirected_statement":
        for redirect in command.parent.children_by_field_name("redirect"):
            nodes += redirect.children_by_field_name("destination")[1:] + redirect.children_by_field_name("argument")
    return [_unquoted(node) for node in nodes]


def _unquoted(node: "Node") -> str:
    text = (node.text or b"").decode()
    if node.type == "heredoc_body":
        return text
    return _QUOTED.sub(_inside_quotes, text)  # `shlex` takes quadratic time on a long string


def _inside_quotes(quoted: re.Match[str]) -> str:
    if quoted["double"]:
        return re.sub(r'\\(["\\$`])', r"\1", quoted["double"])
    return quoted["single"] or quoted["escaped"] or ""


def _unwrapped(words: Words, depth: int) -> Iterator[Words]:
    """The command, and each that it may run in turn."""
    yield words
    program = _program(words[0]) if words else ""
    if program == "find":
        starts = [index + 1 for index, word in enumerate(words) if word in _FIND_ACTIONS]
    elif program in _WRAPPERS and words[:2] != ["command", "-v"]:
        starts = list(_operands(words, 1 + (program in _TAKES_A_TARGET)))
    else:
        return
    if depth > _MAX_NESTING:
        raise ValueError("its commands are wrapped too deeply")
    for start in starts:
        yield from _unwrapped(words[start:], depth + 1)
        if start < len(words) and len(words[start].split()) > 1:  # a script in one word, as `eval` and `ssh` take
            yield from _commands(" ".join(words[start:]), depth + 1)


def _operands(words: Words, count: int) -> Iterator[int]:
    """The places of the first operands. A word after a flag may be the flag's value, so it is tried but not counted."""
    for index in range(1, len(words)):
        if count and not _NOT_A_PROGRAM.fullmatch(words[index]):
            yield index
            count -= not _may_take_value(words[index - 1])


def _scripts(command: "Node", words: Words) -> list[str]:
    """What a shell is given to run: the operand of `-c`, or else whatever text its statement may feed it."""
    for index, word in enumerate(words):
        if _SHORT_FLAGS.fullmatch(word) and "c" in word:
            return [word for word in words[index + 1 :] if not word.startswith("-")][:1]
    statement = command
    while statement.parent and statement.parent.type in ("pipeline", "redirected_statement", "heredoc_redirect"):
        statement = statement.parent
    if any(not word.startswith(("-", "<(")) for word in words[1:]):  # it runs a file
        return []
    nodes = list(descendants(statement))
    echoed = [_words(node) for node in nodes if node.type == "command"]
    texts = [_unquoted(node) for node in nodes if node.type in ("heredoc_body", "string", "raw_string")]
    return texts + [" ".join(words[1:]) for words in echoed if words[:1] == ["echo"]]


def _matches(words: Words, pattern: Words) -> bool:
    """The rule's operands come first and in order. Its flags may be anywhere."""
    if not words:
        return False
    computed = len(pattern) > 1 and not pattern[1].startswith("-") and words[0].startswith(("$", "`"))
    if _program(words[0]) != _program(pattern[0]) and not computed:
        return False
    wanted = [word for word in pattern[1:] if not word.startswith("-")]
    for previous, word in pairwise(words):
        if wanted and word == wanted[0]:
            wanted.pop(0)
        elif wanted and not word.startswith("-") and not _may_take_value(previous):
            return False
    return not wanted and all(_has_flag(words, flag) for flag in pattern[1:] if flag.startswith("-"))


def _has_flag(words: Words, flag: str) -> bool:
    letters = {letter for word in words if _SHORT_FLAGS.fullmatch(word) for letter in word}
    return any(word.partition("=")[0] == flag or word == flag for word in words) or (
        len(flag) <= 4 and bool(_SHORT_FLAGS.fullmatch(flag)) and letters.issuperset(flag)
    )


def _may_take_value(word: str) -> bool:
    return word.startswith("-") and word != "--" and "=" not in word


def _program(word: str) -> str:
    return word.rpartition("/")[2]
