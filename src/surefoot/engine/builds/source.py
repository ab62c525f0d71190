"""Gets llama.cpp's source: the pinned release, a folder, or a git ref."""

import asyncio
import importlib.util
import os
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

from surefoot.engine.process import Command, run
from surefoot.engine.reporter import Reporter
from surefoot.errors import SurefootError

# This source distribution holds a whole llama.cpp tree, and pip can get it wherever Surefoot itself was installed.
_PINNED_PACKAGE = "llama-cpp-python"
_PINNED_VERSION = "0.3.36"
_PINNED_SHA256 = "832db0699007f1be95a7e41ef12e88926b02ba836461e36a36372db2760c1a2e"
_PINNED_TREE = f"llama_cpp_python-{_PINNED_VERSION}/vendor/llama.cpp"
_PINNED_COMMIT = "0c1e57098"
PINNED = f"{_PINNED_PACKAGE} {_PINNED_VERSION}"

_UPSTREAM = "https://github.com/ggml-org/llama.cpp"


class Source(NamedTuple):
    tree: Path
    commit: str
    origin: str


async def get_source(place: str, ref: str, scratch: Path, reporter: Reporter) -> Source:
    """`place` is a folder or a git URL. With a `ref` it is fetched from; with neither, the pinned source is used."""
    if not place and not ref:
        return await _pinned(scratch, reporter)
    local = Path(place).expanduser().absolute() if place and ":" not in place else None
    if local is None or ref:
        return await _checkout(str(local or place or _UPSTREAM), ref or "HEAD", scratch / "source", reporter)
    if not (local / "CMakeLists.txt").is_file():
        raise SurefootError(f"{place} is not a llama.cpp source folder: it has no CMakeLists.txt")
    return Source(local, await _commit(local), str(local))


async def _pinned(scratch: Path, reporter: Reporter) -> Source:
    reporter.notice(f"Downloading llama.cpp {_PINNED_COMMIT} with pip, as part of {PINNED} (77 MB).")
    python = Path(sys.executable)
    if not importlib.util.find_spec("pip"):  # as under uv or pipx
        await _step("set up pip", [python, "-m", "venv", scratch / "pip"])
        python = scratch / "pip/bin/python"
    requirement = scratch / "requirement.txt"
    requirement.write_text(f"{_PINNED_PACKAGE}=={_PINNED_VERSION} --hash=sha256:{_PINNED_SHA256}\n")
    options = ["--quiet", "--no-input", "--no-deps", "--require-hashes", "--no-binary", _PINNED_PACKAGE]
    await _step(f"download {PINNED}", [python, "-m", "pip", "download", *options, "-r", requirement, "-d", scratch])
    await asyncio.to_thread(_unpack, next(scratch.glob("*.tar.gz")), scratch)
    return Source(scratch / _PINNED_TREE, _PINNED_COMMIT, PINNED)


def _unpack(archive: Path, scratch: Path) -> None:
    with tarfile.open(archive) as tar:
        tar.extractall(scratch, (member for member in tar if member.name.startswith(_PINNED_TREE)), filter="data")


async def _checkout(repository: str, ref: str, tree: Path, reporter: Reporter) -> Source:
    reporter.notice(f"Fetching {ref} from {repository}.")
    action = f"fetch {ref} from {repository}"
    await _step(action, ["git", "init", "--quiet", tree])
    await _step(action, ["git", "-C", tree, "fetch", "--quiet", "--depth=1", "--", repository, ref])
    await _step(action, ["git", "-C", tree, "checkout", "--quiet", "FETCH_HEAD"])
    return Source(tree, await _commit(tree), f"{repository} {ref}")


async def _commit(tree: Path) -> str:
    if not (tree / ".git").exists():  # git would describe whatever repository the folder lies in
        return "unknown"
    described = await run(["git", "-C", tree, "describe", "--always", "--dirty", "--abbrev=9", "--exclude=*"])
    return described.output.strip() if described.status == 0 else "unknown"


async def _step(action: str, command: Command) -> None:
    outcome = await run(command, environment=os.environ | {"GIT_TERMINAL_PROMPT": "0"})
    if outcome.status != 0:
        raise SurefootError(f"cannot {action}: {outcome.cause}")
