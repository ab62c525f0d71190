"""Compiles llama.cpp for this machine."""

import itertools
import os
import platform
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from surefoot import conda
from surefoot.engine.builds.binary import Binary, inspect_binary
from surefoot.engine.builds.find import (
    RECORD,
    SERVER,
    BuildRecord,
    builds_folder,
    cpu_identity,
    find_binary,
    native_builds,
)
from surefoot.engine.builds.source import PINNED, Source, get_source
from surefoot.engine.hardware import logical_cores, this_machine
from surefoot.engine.process import Command, run
from surefoot.engine.reporter import Advance, Reporter, follow_counter
from surefoot.errors import SurefootError
from surefoot.staging import locked
from surefoot.storage import folder, write_json

_FLAGS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DGGML_NATIVE=ON",
    "-DBUILD_SHARED_LIBS=OFF",  # the programs are moved out of the build tree
    "-DLLAMA_BUILD_TESTS=OFF",
    "-DLLAMA_BUILD_EXAMPLES=OFF",
    "-DLLAMA_BUILD_APP=OFF",
    "-DLLAMA_USE_PREBUILT_UI=OFF",  # it would be downloaded
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAMA_CURL=OFF",
)
_PROGRAMS = ("llama-server", "llama-quantize")
_MEMORY_PER_JOB = 2 << 30


async def build_engine(reporter: Reporter, place: str = "", ref: str = "", cmake_flags: Sequence[str] = ()) -> Binary:
    """Build from the source that `get_source` finds. The result becomes the preferred engine."""
    flags = (*_FLAGS, *_gpu_flags(cmake_flags), *cmake_flags)
    async with locked(builds_folder() / ".lock", lambda: reporter.notice("Waiting for another build to end.")):
        if not (place or ref) and (name := _preferred_if_pinned(flags)):
            reporter.notice(f"{name} is already built from this source.")
            return await find_binary(name)
        scratch = builds_folder() / ".scratch"
        shutil.rmtree(scratch, ignore_errors=True)  # left by a build that was killed
        scratch.mkdir()
        try:
            environment = await _toolchain(reporter)
            source = await get_source(place, ref, scratch, reporter)
            with reporter.progress("Compiling llama.cpp") as advance:
                await _compile(source, flags, scratch / "build", environment, advance)
            return await find_binary(await _install(source, flags, scratch))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _preferred_if_pinned(flags: tuple[str, ...]) -> str | None:
    """The name of the preferred build, if it is of the pinned source with these flags."""
    name, record = next(iter(native_builds().items()), (None, None))
    return name if record and (record.source, record.flags) == (PINNED, flags) else None


def _gpu_flags(given: Sequence[str]) -> list[str]:
    """Metal is on by default. A compiler alone proves nothing: many machines have CUDA and no GPU."""
    if any(flag.startswith(("-DGGML_CUDA=", "-DGGML_HIP=", "-DGGML_VULKAN=")) for flag in given):
        return []
    if conda.has_cuda():
        if not shutil.which("nvcc"):
            raise SurefootError(
                "a build without nvcc would leave this machine's GPU idle: install the CUDA toolkit, "
                "or add -D GGML_CUDA=OFF to build for the CPU"
            )
        return ["-DGGML_CUDA=ON"]
    return ["-DGGML_HIP=ON"] if shutil.which("hipcc") and Path("/dev/kfd").exists() else []


async def _toolchain(reporter: Reporter) -> dict[str, str]:
    """An environment with CMake, Make and a C++ compiler on its PATH."""
    # Not Ninja: it gives each compiler a process group of its own, where it would survive a cancelled build.
    environment = os.environ | {"CMAKE_GENERATOR": "Unix Makefiles"}
    if not shutil.which(environment.get("CXX", "c++").split()[0]):
        remedy = "run `xcode-select --install`" if platform.system() == "Darwin" else "install g++ or clang"
        raise SurefootError(f"building llama.cpp needs a C++ compiler: {remedy}")
    if not (shutil.which("cmake") and shutil.which("make")):
        reporter.notice("Downloading CMake and Make from conda-forge.")
        environment["PATH"] += f"{os.pathsep}{await conda.install('cmake', 'make') / 'bin'}"
    return environment


async def _compile(
    source: Source, flags: Sequence[str], tree: Path, environment: dict[str, str], advance: Advance
) -> None:
    log = folder("state") / "build.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    jobs = max(1, min(logical_cores(), this_machine().memory // _MEMORY_PER_JOB))
    steps: list[Command] = [
        ["cmake", "-S", source.tree, "-B", tree, *flags, f"-DLLAMA_BUILD_COMMIT={source.commit}"],
        ["cmake", "--build", tree, "--parallel", str(jobs), "--target", *_PROGRAMS],
    ]
    with log.open("w", buffering=1) as file:

        def follow(text: str) -> None:
            file.write(text)
            follow_counter(text, advance)

        for step in steps:
            outcome = await run(step, environment=environment, on_output=follow)
            if outcome.status != 0:
                raise SurefootError(f"the build failed: {outcome.cause} (see {log})")


async def _install(source: Source, flags: tuple[str, ...], scratch: Path) -> str:
    draft = scratch / "install"
    (draft / "bin").mkdir(parents=True)
    for program in _PROGRAMS:
        (scratch / "build/bin" / program).rename(draft / "bin" / program)
    shutil.rmtree(scratch / "build")  # so that a binary which needs its build tree fails the check
    await inspect_binary(draft / SERVER, "")
    write_json(draft / RECORD, BuildRecord(source.origin, source.commit, flags, cpu_identity(), time.time()))
    names = (f"native-{source.commit}" + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
    name = next(name for name in names if not (builds_folder() / name).exists())
    draft.rename(builds_folder() / name)
    return name
