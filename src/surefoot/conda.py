"""Installs programs from conda-forge, with no conda on the machine."""

import tempfile
from pathlib import Path

from surefoot.errors import SurefootError
from surefoot.staging import make_once
from surefoot.storage import folder

_TIMEOUT_SECONDS = 900  # for one request; the CUDA libraries are large


def prefix(package: str) -> Path:
    """Where `install` puts `package`. The folder exists only once the installation is complete."""
    return folder("data") / "conda" / package


def has_cuda() -> bool:
    """Whether there is a working NVIDIA driver."""
    import rattler

    return any(package.into_generic().name.normalized == "__cuda" for package in rattler.VirtualPackage.detect())


async def install(package: str, *specs: str) -> Path:
    """Install `package`, unless that is done, and return its prefix. `specs` narrow it or add to it."""

    async def fill(draft: Path) -> None:
        import rattler

        client = rattler.Client.default_client(timeout=_TIMEOUT_SECONDS)
        # After Ctrl-C, rattler's threads may still be writing there.
        with tempfile.TemporaryDirectory(dir=draft, ignore_cleanup_errors=True) as cache:
            try:
                records = await rattler.solve(
                    ["conda-forge"],
                    [package, *specs],
                    gateway=rattler.Gateway(cache_dir=Path(cache, "index"), client=client),
                    virtual_packages=rattler.VirtualPackage.detect(),
                )
                await rattler.install(
                    records,
                    draft,
                    alternative_target_prefix=prefix(package),  # the path that is written into the files
                    cache_dir=Path(cache, "packages"),
                    client=client,
                    show_progress=False,
                )
            except Exception as problem:  # rattler's errors have no base class of their own
                cause = " ".join(str(problem).split())[:300]
                raise SurefootError(f"cannot install {package} from conda-forge: {cause}") from None

    return await make_once(prefix(package), fill)
