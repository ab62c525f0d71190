"""What one llama-server binary can do, learnt by asking it: build numbers are too often wrong to go by."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

import msgspec

from surefoot.engine.cache import remembered
from surefoot.engine.hardware import Hardware
from surefoot.engine.process import run
from surefoot.errors import SurefootError
from surefoot.messages import Value

ROLLBACK_VARIABLE = "LLAMA_HYBRID_ROLLBACK_MODE"  # read by some forks; upstream picks a mode by the model's type
_ANSWER_SECONDS = 60  # Metal compiles its shaders on the first start
_PROBE_SECONDS = 10
_SHARE_OF_MEMORY = 0.8  # the rest is for the system and the user's own work


class Gpu(Value):
    name: str
    memory: int  # bytes


class Binary(Value):
    location: str
    name: str = ""
    build: int | None = None  # llama.cpp's release number, where the binary or its package tells
    commit: str = ""
    compiler: str = ""
    build_flags: tuple[str, ...] = ()  # known only of Surefoot's own builds
    flags: tuple[str, ...] = ()
    drafter_kinds: tuple[str, ...] = ()
    has_rollback_mode: bool = False
    features: tuple[str, ...] = ()  # empty if the binary does not say
    gpus: tuple[Gpu, ...] = ()

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def gpu_memory(self) -> int:
        return sum(gpu.memory for gpu in self.gpus)

    def usable_memory(self, hardware: Hardware) -> float:
        """Bytes that a model may take. Apple's GPUs have no memory of their own."""
        return hardware.memory * _SHARE_OF_MEMORY + (0 if hardware.is_apple_silicon else self.gpu_memory)

    def has_vectors(self, hardware: Hardware) -> bool:
        """Whether it has fast kernels for four-bit weights on this CPU."""
        return bool({"AVX2", "NEON"} & set(self.features or hardware.vector))

    def missing_instructions(self, hardware: Hardware) -> tuple[str, ...]:
        """Vector instructions that the CPU has and that the binary leaves idle. With a GPU they hardly matter."""
        if self.gpus or not self.features:
            return ()
        return tuple(name for name in hardware.vector if name not in self.features)


NOT_INSTALLED = Binary("")
"""Stands for the build to come, which is taken to use all that the CPU has."""


def engine_environment() -> dict[str, str]:
    """The user's environment, less what would make llama-server differ from its command line."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("LLAMA_ARG_", "LLAMA_API_"))}
    return kept | {"XDG_CONFIG_HOME": os.devnull}  # hides llama.cpp/config.ini


async def inspect_binary(path: Path, name: str) -> Binary:
    path = path.absolute()
    binary = await remembered("binary", path, Binary, lambda: _interview(path))
    return msgspec.structs.replace(binary, name=name)


async def _interview(path: Path) -> Binary:
    async def ask(*arguments: str, timeout: float = _ANSWER_SECONDS) -> str:
        return (await run([path, *arguments], environment=engine_environment(), timeout=timeout)).output

    usage = await ask("--help")
    flags = _parse_flags(usage)
    if not {"--model", "--port"} <= set(flags):
        said = usage.strip().partition("\n")[0][:200] or "nothing"
        raise SurefootError(f"{path} is not a working llama-server: asked for --help, it said {said}")
    with tempfile.TemporaryDirectory(dir="/tmp") as empty:  # a socket's path must be short
        # The CPU features are logged just before the model is loaded, so a missing model is enough to see them.
        probe = ["--model", f"{empty}/none.gguf", "--host", f"{empty}/probe.sock", "--verbose"]
        version, devices, start = await asyncio.gather(
            ask("--version", timeout=_PROBE_SECONDS),
            ask("--list-devices", timeout=_PROBE_SECONDS),
            ask(*probe, timeout=_PROBE_SECONDS),
        )
    build = int(_first(r"(?:version: |build )(\d+)[ ,]", version) or 0)
    gpus = re.findall(r"^\s+\w+: (.+) \(([1-9]\d*) MiB,", devices, re.MULTILINE)
    return Binary(
        str(path),
        build=build if build > 1000 else None,  # a build outside a full clone counts 0 or 1
        commit=_first(r"(?:\(|commit )([0-9a-f]{7,40})\)", version),
        compiler=_first(r"built with (.+)", version),
        flags=flags,
        drafter_kinds=tuple(re.findall(r"[\w-]+", _first(r"--spec-type +(\S+)", usage))),
        has_rollback_mode=_mentions(path, ROLLBACK_VARIABLE),
        features=tuple(re.findall(r"(\w+) = 1 \|", _first(r"system_info: .*?\|(.+)", start))),
        gpus=tuple(Gpu(name, int(size) << 20) for name, size in gpus),
    )


def _parse_flags(usage: str) -> tuple[str, ...]:
    """The long flags in a `--help` text. Recent builds go on listing the ones that they have removed."""
    flags: list[str] = []
    for entry in re.split(r"\n(?= {0,4}-)", usage):
        spellings = re.match(r" *(?:--?\w[\w.-]*(?:, +)?)+", entry)
        if spellings and "argument has been removed" not in " ".join(entry.split()):
            flags += re.findall(r"--[\w.-]+", spellings[0])
    return tuple(flags)


def _mentions(path: Path, word: str) -> bool:
    """A variable appears in no `--help`, only among the strings of the program or of its library."""
    program = path.resolve()
    libraries = [*program.parent.glob("libllama.*"), *program.parent.parent.glob("lib/libllama.*")]
    return any(word.encode() in file.read_bytes() for file in {program, *(name.resolve() for name in libraries)})


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""
