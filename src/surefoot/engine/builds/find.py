"""Which llama-server to run: the named one, a native build, the one on PATH, or conda-forge's."""

import shutil
from pathlib import Path
from typing import Literal

import msgspec

from surefoot import conda
from surefoot.engine.builds.binary import Binary, inspect_binary
from surefoot.engine.hardware import this_machine
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.errors import SurefootError
from surefoot.staging import discard
from surefoot.storage import folder, read_json

SERVER = "bin/llama-server"
RECORD = "build.json"
PREBUILT = "conda-forge"
_PACKAGE = "llama.cpp"


class BuildRecord(msgspec.Struct):
    source: str
    commit: str
    flags: tuple[str, ...]
    cpu: tuple[str, ...]  # see `cpu_identity`
    built: float
    version: Literal[1] = 1


def builds_folder() -> Path:
    return folder("data") / "builds"


def cpu_identity() -> tuple[str, ...]:
    """A native build crashes on a lesser CPU, and one home may be shared between machines."""
    return (this_machine().cpu, *this_machine().vector)


def native_builds() -> dict[str, BuildRecord]:
    """The builds made for this CPU, by name, newest first."""
    records = {path.parent.name: read_json(path, BuildRecord) for path in builds_folder().glob(f"[!.]*/{RECORD}")}
    newest_first = sorted(records.items(), key=lambda item: -item[1].built)
    return {name: record for name, record in newest_first if record.cpu == cpu_identity()}


def _installed() -> dict[str, Path]:
    found = {name: builds_folder() / name / SERVER for name in native_builds()}
    if on_path := shutil.which("llama-server"):
        found["system"] = Path(on_path)
    if conda.prefix(_PACKAGE).exists():
        found[PREBUILT] = conda.prefix(_PACKAGE) / SERVER
    return found


async def installed_binaries() -> list[Binary]:
    """In order of preference."""
    return [await _describe(name, path) for name, path in _installed().items()]


async def installed_binary(wanted: str = "") -> Binary | None:
    """Like `find_binary`, but `None` where that would download."""
    installed = _installed()
    if (wanted == PREBUILT and PREBUILT not in installed) or not (wanted or installed):
        return None
    return await find_binary(wanted)


async def find_binary(wanted: str = "", reporter: Reporter = SILENT) -> Binary:
    """`wanted` is a path, the name of an installed engine, or empty for the preferred one."""
    installed = _installed()
    name = wanted or next(iter(installed), PREBUILT)
    if name in installed:
        return await _describe(name, installed[name])
    if name == PREBUILT:
        return await _describe(name, await _install_prebuilt(reporter))
    path = Path(shutil.which(name) or name).expanduser().absolute()
    if not path.is_file():
        raise SurefootError(f"no llama-server at {wanted}; `surefoot engine list` shows the installed ones")
    names = {known: name for name, known in installed.items()}
    return await _describe(names.get(path, str(path)), path)


async def _describe(name: str, path: Path) -> Binary:
    binary = await inspect_binary(path, name)
    if path == builds_folder() / name / SERVER:
        record = read_json(builds_folder() / name / RECORD, BuildRecord)
        return msgspec.structs.replace(binary, commit=record.commit, build_flags=record.flags)
    for package in path.parent.parent.glob(f"conda-meta/{_PACKAGE}-*.json"):
        release = package.name.split("-")[1]
        return msgspec.structs.replace(binary, build=int(release) if release.isdigit() else None)
    return binary


async def _install_prebuilt(reporter: Reporter) -> Path:
    if conda.has_cuda():
        variant, size = "cuda", "for NVIDIA GPUs, a few GB"
    elif any(Path("/sys/class/drm").glob("renderD*/device/mem_info_vram_total")):
        variant, size = "vulkan", "for AMD GPUs, about 200 MB"
    else:
        variant, size = "", "about 200 MB"  # the one for Apple silicon has Metal
    reporter.notice(f"Downloading llama.cpp from conda-forge ({size}).")
    if variant:
        try:
            return await conda.install(_PACKAGE, f"{_PACKAGE} * *{variant}*") / SERVER
        except SurefootError as problem:
            reporter.notice(f"{problem}; taking the build for CPUs.")
    return await conda.install(_PACKAGE) / SERVER


def remove_binary(name: str) -> None:
    place = conda.prefix(_PACKAGE) if name == PREBUILT else builds_folder() / name
    if name == "system" or name not in _installed():
        raise SurefootError(f"Surefoot installed no engine named {name!r}; see `surefoot engine list`")
    discard(place)
