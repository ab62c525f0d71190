"""The models that Surefoot knows by name, and a rough forecast of how each would run here."""

import functools
from importlib import resources
from typing import NamedTuple

import msgspec

from surefoot.engine.builds.binary import Binary
from surefoot.engine.hardware import Hardware
from surefoot.engine.reporter import readable_size
from surefoot.messages import Value


class _Power(NamedTuple):
    arithmetic: float  # bounds prefill; billions of parameters times tokens, a second
    bandwidth: float  # of memory, which bounds decoding; GB a second


_VECTOR_CORE, _PLAIN_CORE = _Power(80, 12), _Power(35, 1.6)
_MEMORY_BUS = 50  # GB a second, for all cores together
_GPU = _Power(5000, 300)
_APPLE_GPUS = {"Ultra": _Power(8000, 550), "Max": _Power(4000, 300), "Pro": _Power(2000, 150), "": _Power(1000, 70)}
_BYTES_PER_PARAMETER = 0.6  # at four bits, with scales
_LEAST_PREFILL, _LEAST_DECODE = 100, 10  # tokens a second; slower, and an agent's turn takes minutes


class Entry(Value, forbid_unknown_fields=True):
    """The head of `catalogue.toml` gives the units."""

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
        if self.memory * 1e9 > binary.usable_memory(hardware):
            return f"needs {readable_size(self.memory * 1e9)} of free memory"
        if self.outdates(binary):
            return f"needs llama.cpp b{self.oldest_engine} or later"
        power = self._power(binary, hardware)
        prefill, decode = power.arithmetic / self.active, power.bandwidth / (self.active * _BYTES_PER_PARAMETER)
        return "too slow" if prefill < _LEAST_PREFILL or decode < _LEAST_DECODE else ""

    def _power(self, binary: Binary, hardware: Hardware) -> _Power:
        """Of whichever processor would run this model."""
        if self.memory * 1e9 <= binary.gpu_memory:
            if hardware.is_apple_silicon:
                return next(power for chip, power in _APPLE_GPUS.items() if chip in hardware.cpu)
            return _GPU
        core = _VECTOR_CORE if binary.has_vectors(hardware) else _PLAIN_CORE
        arithmetic = core.arithmetic * hardware.cores
        if binary.gpus:  # the weights stay in main memory, and prompts are still sent through the GPU
            arithmetic = max(arithmetic, _GPU.arithmetic / 5)
        return _Power(arithmetic, min(core.bandwidth * hardware.cores, _MEMORY_BUS))


@functools.cache
def catalogue() -> dict[str, Entry]:
    text = resources.files(__package__).joinpath("catalogue.toml").read_bytes()
    return {entry.name: entry for entry in msgspec.toml.decode(text, type=dict[str, list[Entry]])["models"]}


def candidates(binary: Binary, hardware: Hardware) -> list[Entry]:
    """The entries that suit this machine, strongest first. The last entry always counts as suitable."""
    *stronger, last = catalogue().values()
    return [*(entry for entry in stronger if not entry.obstacle(binary, hardware)), last]
