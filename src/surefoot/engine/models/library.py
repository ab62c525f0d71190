"""The models that Surefoot has downloaded or made: `models/OWNER/REPO/QUANT/`, each folder whole or absent."""

from pathlib import Path

from surefoot.engine.builds.binary import Binary
from surefoot.engine.hardware import this_machine
from surefoot.engine.process import run
from surefoot.engine.reporter import Reporter, follow_counter
from surefoot.errors import SurefootError
from surefoot.staging import discard, locked, make_once
from surefoot.storage import folder

_USUAL = "USUAL"  # stands for the quantisation of a GGUF repository that was named without one
_CONVERTED = "CONVERTED"  # the Q8_0 made from safetensors, which every other quantisation of them is made from


def repo_folder(repo: str) -> Path:
    return folder("data") / "models" / repo


def downloaded(repo: str, quant: str) -> bool:
    return any((repo_folder(repo) / name).exists() for name in (quant.upper() or _USUAL, _CONVERTED))


def library() -> dict[str, list[Path]]:
    """Every model's files, by the reference that means it."""
    found = {}
    for place in sorted(repo_folder("").glob("*/[!.]*/[!.]*")):
        quant = {_USUAL: "", _CONVERTED: ":Q8_0"}.get(place.name, f":{place.name}")
        found[f"{place.parent.parent.name}/{place.parent.name}{quant}"] = sorted(place.glob("*.gguf"))
    return found


def remove(repo: str, quant: str) -> bool:
    """Whether there was anything to delete."""
    root = repo_folder(repo)
    place = root / (_CONVERTED if quant.upper() == "Q8_0" and (root / _CONVERTED).exists() else quant.upper())
    if found := any(place.glob("**/*.gguf")):
        discard(place)
    return found


async def fetch_from_hub(repo: str, quant: str, binary: Binary, reporter: Reporter) -> Path:
    """The model's first file. The hub is asked only for what is not here."""
    root = repo_folder(repo)
    if not downloaded(repo, quant):
        async with locked(root / ".lock", lambda: reporter.notice(f"Waiting for another download of {repo}.")):
            if not downloaded(repo, quant):
                await _download(repo, quant, reporter)
    if (root / _CONVERTED).exists():
        return await _quantised(root, quant.upper() or _suited_quant(root, binary), binary, reporter)
    return _first_file(root / (quant.upper() or _USUAL))


async def _download(repo: str, quant: str, reporter: Reporter) -> None:
    from surefoot.engine.models import fetch, hub

    root = repo_folder(repo)
    files = await hub.list_files(repo)
    if chosen := fetch.choose_gguf(repo, files, quant):
        await make_once(
            root / (quant.upper() or _USUAL), lambda draft: fetch.fetch_files(repo, chosen, draft, reporter)
        )
    else:
        name = f"{root.name}-Q8_0.gguf"
        await make_once(root / _CONVERTED, lambda draft: fetch.fetch_and_convert(repo, files, draft / name, reporter))


def _suited_quant(root: Path, binary: Binary) -> str:
    """Q4_0 decodes fastest with vector instructions, and four times slower than Q8_0 without. A GPU needs neither."""
    obtainable = (root / "Q4_0").exists() or _quantiser(binary).exists()
    return "Q4_0" if obtainable and binary.has_vectors(this_machine()) and not binary.gpus else "Q8_0"


def _quantiser(binary: Binary) -> Path:
    return binary.path.resolve().with_name("llama-quantize")


async def _quantised(root: Path, quant: str, binary: Binary, reporter: Reporter) -> Path:
    original = _first_file(root / _CONVERTED)
    if quant == "Q8_0":
        return original

    async def fill(draft: Path) -> None:
        command = (_quantiser(binary), "--allow-requantize", original, draft / f"{root.name}-{quant}.gguf", quant)
        with reporter.progress(f"Quantising {root.name} to {quant}") as advance:
            outcome = await run(command, on_output=lambda text: follow_counter(text, advance))
        if outcome.status != 0:
            raise SurefootError(f"cannot quantise {root.name} to {quant}: {outcome.cause}")

    return _first_file(await make_once(root / quant, fill))


def _first_file(place: Path) -> Path:
    if not (files := sorted(place.glob("*.gguf"))):
        raise SurefootError(f"the model in {place} is missing; delete that folder to get it again")
    return files[0]
