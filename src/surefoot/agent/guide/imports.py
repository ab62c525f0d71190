"""What a Python file imports, and what it uses without importing."""

import ast
import builtins
import sys
import warnings
from contextlib import suppress

from surefoot.agent.guide.outline import whole_word

_ALWAYS_THERE = {*dir(builtins), "__file__", "__path__"}


def undefined_names(text: str) -> set[str]:
    """Those that nothing binds, in any scope."""
    used, bound = set(), set(_ALWAYS_THERE)
    for node in ast.walk(ast.Module(_statements(text), [])):
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                used.add(name)
            case ast.alias(name="*"):
                return set()
            case ast.alias():
                bound.add(_bound_by(node))
            case _:
                bound.update(getattr(node, field, "") for field in ("id", "name", "arg", "rest"))
    return used - bound


def with_forgotten_imports(draft: str) -> str:
    """Of the standard library, and only where the draft plainly uses a module."""
    missing = undefined_names(draft) & sys.stdlib_module_names
    added = [f"import {name}\n" for name in sorted(missing) if f"{name}." in draft]
    if not added:
        return draft
    lines, body = draft.splitlines(keepends=True), _statements(draft)
    first = next(node for node in body if not _must_come_first(node))
    at = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1
    return "".join([*lines[:at], *added, "" if isinstance(first, ast.Import | ast.ImportFrom) else "\n", *lines[at:]])


def without_unused_imports(text: str) -> str:
    lines = text.splitlines(keepends=True)
    for node in reversed(_imports(text)):
        span = slice(node.lineno - 1, node.end_lineno)
        rest = "".join(lines[: span.start] + lines[span.stop :])
        used = [alias for alias in node.names if whole_word(_bound_by(alias)).search(rest)]
        if used != node.names and not any(mark in "".join(lines[span]) for mark in ("*", "__future__", "noqa", ";")):
            node.names = used
            lines[span] = [ast.unparse(node) + "\n"] if used else []
    return "".join(lines).lstrip("\n")


def _must_come_first(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _statements(text: str) -> list[ast.stmt]:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return ast.parse(text).body
    return []


def _imports(text: str) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in _statements(text) if isinstance(node, ast.Import | ast.ImportFrom)]


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
