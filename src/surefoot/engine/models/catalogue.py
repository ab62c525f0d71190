"""The models that Surefoot knows by name, and a rough forecast of how each would run here."""

import functools
from importlib import resources
from typing import NamedTuple

import msgspec

from surefoot.engine.builds.binary import Binary
from surefoot.engine.hardware import Hardware
from surefoot.engine.reporter import readable_size
from surefoot.messages import Value


class Speed(NamedTuple):
    """Tokens a second."""

    prefill: float
    decode: float


USABLE = Speed(prefill=100, decode=10)  # slower, and an agent's turn takes minutes

_SHARE_OF_MEMORY = 0.8  # the rest is for the system and the user's own work
_BYTES_PER_PARAMETER = 0.6  # at four bits, with scales
# Each pair is arithmetic, which bounds prefill (billions of parameters times tokens, a second), and memory
# bandwidth, which bounds decoding (GB a second).
_VECTOR_CORE, _PLAIN_CORE, _MEMORY_BUS = (80, 12), (35, 1.6), 50
_GPU = (5000, 300)
_APPLE_GPU = {"Ultra": (8000, 550), "Max": (4000, 300), "Pro": (2000, 150), "": (1000, 70)}


class Entry(Value, forbid_unknown_fields=True):
    name: str
    repo: str
    size: float
    memory: float
    active: float
    window: int
    oldest_engine: int
    sampling: dict[str, int | float]  # by llama-server's flag names
    quant: str = ""
    caveat: str = ""

    def outdates(self, binary: Binary) -> bool:
        return binary.build is not None and binary.build < self.oldest_engine

    def obstacle(self, binary: Binary, hardware: Hardware) -> str:
        """Why this should not be the default here; empty if nothing speaks against it."""
        if self.memory * 1e9 > usable_memory(binary, hardware):
            return f"needs {readable_size(self.memory * 1e9)} of free memory"
        if self.outdates(binary):
            return f"needs llama.cpp b{self.oldest_engine} or later"
        speed = self._forecast(binary, hardware)
        return "too slow" if speed.prefill < USABLE.prefill or speed.decode < USABLE.decode else ""

    def _forecast(self, binary: Binary, hardware: Hardware) -> Speed:
        compute, bandwidth = _VECTOR_CORE if has_vectors(binary, hardware) else _PLAIN_CORE
        compute, bandwidth = compute * hardware.cores, min(bandwidth * hardware.cores, _MEMORY_BUS)
        if self.memory * 1e9 <= gpu_memory(binary):
            apple = next(rates for chip, rates in _APPLE_GPU.items() if chip in hardware.cpu)
            compute, bandwidth = apple if hardware.cpu.startswith("Apple") else _GPU
        elif binary.gpus:  # the weights stay in main memory, and prompts are still sent through the GPU
            compute = max(compute, _GPU[0] // 5)
        return Speed(compute / self.active, bandwidth / (self.active * _BYTES_PER_PARAMETER))


@functools.cache
def catalogue() -> dict[str, Entry]:
    text = resources.files(__package__).joinpath("catalogue.toml").read_bytes()
    return {entry.name: entry for entry in msgspec.toml.decode(text, type=dict[str, list[Entry]])["models"]}


def candidates(binary: Binary, hardware: Hardware) -> list[Entry]:
    """The entries that suit this machine, strongest first. The last entry always counts as suitable."""
    *stronger, last = catalogue().values()
    return [*(entry for entry in stronger if not entry.obstacle(binary, hardware)), last]


def has_vectors(binary: Binary, hardware: Hardware) -> bool:
    """Whether the engine has fast kernels for four-bit weights on this CPU."""
    return bool({"AVX2", "NEON"} & set(binary.features or hardware.vector))


def gpu_memory(binary: Binary) -> int:
    return sum(gpu.memory for gpu in binary.gpus)


def usable_memory(binary: Binary, hardware: Hardware) -> float:
    separate = 0 if hardware.cpu.startswith("Apple") else gpu_memory(binary)
    return hardware.memory * _SHARE_OF_MEMORY + separate
