"""What a measurement was taken on, so that two of them can be told apart."""

from pathlib import Path

from surefoot.engine.cache import remembered, sha256
from surefoot.engine.hardware import Hardware
from surefoot.engine.running.launch import binary_for
from surefoot.engine.setup import Setup
from surefoot.messages import Value
from surefoot.settings.engine import Profile


class Lineage(Value):
    engine: str
    engine_commit: str  # empty if the binary does not know it
    compiler: str
    build_flags: tuple[str, ...]  # known only of Surefoot's own builds
    cpu_features: tuple[str, ...]  # those that the binary uses
    gpus: tuple[str, ...]
    model: str
    model_sha256: str
    hardware: Hardware


async def lineage(setup: Setup, profile: Profile) -> Lineage:
    """The first call for a model reads all of it."""
    binary, model = await binary_for(setup, profile), setup.model
    return Lineage(
        Path(binary.name).name,
        binary.commit,
        binary.compiler,
        binary.build_flags,
        binary.features,
        tuple(gpu.name for gpu in binary.gpus),
        model.name,
        await remembered("sha256", model.path, str, lambda: sha256(*map(Path, model.files))),
        setup.hardware,
    )
