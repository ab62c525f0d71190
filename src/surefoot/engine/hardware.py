"""What this machine has."""

import functools
import os
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from surefoot.messages import Value

# The instructions that decide llama.cpp's speed: Linux's name for each, and llama.cpp's.
_VECTOR_INSTRUCTIONS = {"avx": "AVX", "avx2": "AVX2", "avx512f": "AVX512", "asimd": "NEON", "asimddp": "DOTPROD"}


class Hardware(Value):
    system: str
    cpu: str
    cores: int  # physical, and open to this process
    memory: int  # bytes
    vector: tuple[str, ...]

    @property
    def is_apple_silicon(self) -> bool:
        return self.cpu.startswith("Apple")


@functools.cache
def this_machine() -> Hardware:
    import psutil

    cpu, vector = _mac_cpu() if platform.system() == "Darwin" else _linux_cpu()
    cores = min(psutil.cpu_count(logical=False) or 1, logical_cores())
    memory = psutil.virtual_memory().total
    if limit := _container_limit("memory.max"):
        memory = min(memory, limit[0])
    if limit := _container_limit("cpu.max"):
        quota, period = limit
        cores = min(cores, max(1, quota // period))
    return Hardware(f"{platform.system()} {platform.machine()}", cpu, cores, memory, vector)


def logical_cores() -> int:
    """Those open to this process."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _linux_cpu() -> tuple[str, tuple[str, ...]]:
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.+)", text, re.MULTILINE)
    words = set(text.split())
    vector = tuple(theirs for ours, theirs in _VECTOR_INSTRUCTIONS.items() if ours in words)
    return name[1] if name else platform.machine(), vector


def _mac_cpu() -> tuple[str, tuple[str, ...]]:
    name = subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    return name, ("NEON", "DOTPROD") if platform.machine() == "arm64" else ("AVX", "AVX2")


def _container_limit(name: str) -> list[int]:
    with suppress(OSError, ValueError):  # no such control, or "max"
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    return []
