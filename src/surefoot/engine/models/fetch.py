"""Fills a folder with a model from the hub: its GGUF files if it has some, else a conversion."""

import re
import tempfile
from pathlib import Path

from surefoot.engine.models import hub
from surefoot.engine.reporter import Reporter, readable_size
from surefoot.errors import SurefootError

_USUAL_QUANTS = ("Q4_K_M", "Q4_0", "Q8_0")
_SHARD = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$")
_COMPANIONS = re.compile(r"mmproj|imatrix|^mtp-", re.IGNORECASE)


def choose_gguf(repo: str, files: list[hub.RemoteFile], quant: str) -> list[hub.RemoteFile]:
    """The file, or the shards, of one quantisation. Empty if the repository has no GGUF model."""
    models: dict[str, list[hub.RemoteFile]] = {}
    for file in files:
        if file.path.endswith(".gguf") and not _COMPANIONS.search(Path(file.path).name):
            models.setdefault(_SHARD.sub("", file.path), []).append(file)
    for wanted in [quant] if quant else _USUAL_QUANTS:
        ending = re.compile(rf"(^|[-./]){re.escape(wanted)}$", re.IGNORECASE)
        if matches := [name for name in models if ending.search(name)]:
            return models[min(matches, key=len)]  # Q4_K_M before UD-Q4_K_M
    if len(models) > 1 or (models and quant):
        names = ", ".join(Path(name).name for name in models)
        raise SurefootError(f"{repo} has no {quant or _USUAL_QUANTS[0]}; add :QUANT for one of {names}")
    return next(iter(models.values()), [])


async def fetch_files(repo: str, files: list[hub.RemoteFile], into: Path, reporter: Reporter) -> None:
    with reporter.progress(f"Downloading {repo} ({readable_size(sum(file.size for file in files))})") as advance:
        await hub.download(repo, files, into, advance)


async def fetch_and_convert(repo: str, files: list[hub.RemoteFile], target: Path, reporter: Reporter) -> None:
    from surefoot.engine.models.convert import DESCRIPTION_FILES, WEIGHTS_FILE, Description, convert

    by_name = {file.path: file for file in files}
    unfit = SurefootError(f"{repo} has no GGUF file, and only SmolLM2 models are converted; name a GGUF repository")
    if not by_name.keys() >= {*DESCRIPTION_FILES, WEIGHTS_FILE}:
        raise unfit
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        source = Path(scratch)
        await hub.download(repo, [by_name[name] for name in DESCRIPTION_FILES], source)
        if not Description.read(source).is_smollm2:
            raise unfit
        hub.check_space(source, by_name[WEIGHTS_FILE].size * 1.6)  # the original and its conversion
        await fetch_files(repo, [by_name[WEIGHTS_FILE]], source, reporter)
        with reporter.progress("Converting it to GGUF") as advance:
            await convert(source, target, advance)
