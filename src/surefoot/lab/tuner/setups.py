"""The ways of running the engine that are worth timing, apart from speculation."""

from collections.abc import Iterator
from typing import Any

from surefoot.engine.builds.find import installed_binaries
from surefoot.engine.hardware import logical_cores
from surefoot.engine.setup import Setup

Variation = dict[str, Any]  # fields of a profile


async def variations(setup: Setup, other_builds: bool) -> list[Variation]:
    """The likeliest gains come first, since time may run out."""
    builds = await installed_binaries() if other_builds else []
    engines: list[Variation] = [{"engine": build.name} for build in builds if build.location != setup.binary.location]
    return [*engines, *_runtime(setup)]


def _runtime(setup: Setup) -> Iterator[Variation]:
    flags, cores = setup.binary.flags, setup.hardware.cores
    if "--flash-attn" in flags and not setup.binary.gpus:
        # On a CPU, plain attention verifies a draft sooner. Its scores for a whole ubatch may outgrow the cache.
        yield {"flash_attention": "off"}
        yield {"flash_attention": "off", "ubatch": 128}
    if (logical := logical_cores()) > cores:
        yield {"threads": cores, "batch_threads": min(logical, 2 * cores)}
    if cores > 2:
        # Decoding is bound by memory, which fewer cores can saturate.
        yield from ({"threads": fewer, "batch_threads": cores} for fewer in sorted({cores - 1, cores // 2}))
    yield {"batch": 2048, "ubatch": 2048} if setup.binary.gpus else {"ubatch": 128}
