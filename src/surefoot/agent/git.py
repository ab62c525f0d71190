"""Git, run outside the sandbox in a repository whose configuration may come from a stranger."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from surefoot.agent import process
from surefoot.messages import Value

_HARMLESS = {
    "diff.autoRefreshIndex": "false",
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "color.ui": "false",
}
_LARGE_INDEX_BYTES = 1_000_000  # about 10,000 files
_SNAPSHOT_SECONDS = 3
_DIFFED_FILES = 50
_LISTING_BYTES = 16 * 2**20
_STATUS = ("status", "--short", "--branch", "--no-renames", "--ignore-submodules=all")
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all", "--relative")


class Snapshot(Value):
    status: str
    diff: str


async def git(
    project: Path, *arguments: str, timeout: float, unset: Sequence[str] = (), kept_bytes: int = process.KEPT_BYTES
) -> process.Completed:
    """Takes no locks and fetches nothing. `unset` names configuration keys to blank."""
    if not (program := process.find_program("git", project)):
        return process.Completed(127, "git is not installed")
    config = _HARMLESS | dict.fromkeys(unset, "")
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    env["GIT_CONFIG_COUNT"] = str(len(config))
    for number, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return await process.run([program, "--no-pager", *arguments], project, timeout, env, kept_bytes=kept_bytes)


async def list_files(project: Path) -> list[str]:
    """Those that git tracks or would track; none outside a repository."""
    arguments = "ls-files", "-z", "--cached", "--others", "--exclude-standard"
    listing = await git(project, *arguments, timeout=_SNAPSHOT_SECONDS, kept_bytes=_LISTING_BYTES)
    return listing.output.split("\0")[:-1] if listing.status == 0 else []


async def snapshot(project: Path) -> Snapshot | None:
    """The branch and the uncommitted changes; `None` outside a repository, or if git takes too long."""
    try:
        async with asyncio.timeout(_SNAPSHOT_SECONDS):
            return await _snapshot(project)
    except TimeoutError:
        return None


async def _snapshot(project: Path) -> Snapshot | None:
    async def ask(*arguments: str, unset: Sequence[str] = ()) -> str:
        answer = await git(project, *arguments, timeout=_SNAPSHOT_SECONDS, unset=unset)
        return answer.output if answer.status == 0 else ""

    index, keys = await asyncio.gather(ask("rev-parse", "--git-path", "index"), ask("config", "-lz", "--name-only"))
    if not index or (filters := _filter_keys(keys)) is None:
        return None
    untracked = "-uno" if _is_large(project / index.strip()) else "-unormal"
    if not (status := await ask(*_STATUS, untracked, "--", ".", unset=filters)):
        return None
    changed = [":(literal)" + line[3:].strip('"') for line in status.splitlines()[1:] if not line.startswith("??")]
    if not changed:
        return Snapshot(status, "")
    # `diff HEAD` would do both at once, but with paths it takes a second in a large repository.
    halves = (ask(*_DIFF, *side, "--", *changed[:_DIFFED_FILES], unset=filters) for side in (["--cached"], []))
    return Snapshot(status, "".join(await asyncio.gather(*halves)))


def _filter_keys(listing: str) -> list[str] | None:
    """Comparing a file would run these. `None` if the listing was cut or garbled, and so may hide one."""
    if not listing.endswith("\0") or "\ufffd" in listing or "\n" in listing:
        return None
    return [key for key in listing.split("\0") if key.startswith("filter.")]


def _is_large(index: Path) -> bool:
    return index.exists() and index.stat().st_size > _LARGE_INDEX_BYTES
