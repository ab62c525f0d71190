"""Turns `--model` into a checked GGUF file on this machine."""

import asyncio
import re
import time
from pathlib import Path

import msgspec

from surefoot.engine.builds.binary import Binary
from surefoot.engine.cache import remembered, sha256
from surefoot.engine.hardware import this_machine
from surefoot.engine.models.catalogue import Entry, candidates, catalogue
from surefoot.engine.models.header import Header, read_header
from surefoot.engine.models.library import downloaded, fetch_from_hub, remove, repo_folder
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.errors import SurefootError
from surefoot.messages import Value
from surefoot.settings.load import nearest
from surefoot.storage import write_atomically

_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_REFERENCE = re.compile(r"(?:(?:https://)?(?:hf|huggingface)\.co/)?(?P<name>[^:]*)(?::(?P<quant>\w[\w.-]*))?")
_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_REFUSAL_SECONDS = 24 * 3600


class Model(Value):
    name: str
    files: tuple[str, ...]  # several, if it is split into shards
    header: Header  # of the first file, but with the size of all
    reference: str  # what `--model` takes to mean it again
    sampling: dict[str, int | float] = {}  # noqa: RUF012
    caveat: str = ""

    @property
    def path(self) -> Path:
        return Path(self.files[0])

    async def sha256(self) -> str:
        """The first call for a model reads all of it."""
        return await remembered("sha256", self.path, str, lambda: sha256(*map(Path, self.files)))


async def find_model(reference: str, binary: Binary, reporter: Reporter = SILENT) -> Model:
    """`reference` is a file, a catalogue name, a `repo[:quant]`, or empty for the default."""
    if not reference:
        return await _default(binary, reporter)
    if path := _local_file(reference):
        return await _open(path, reference=str(path))
    repo, quant, entry = _parse(reference)
    if entry and entry.outdates(binary):
        reporter.notice(
            f"{entry.name} is known to load on llama.cpp b{entry.oldest_engine}, and {binary.name} is b{binary.build}; "
            "if it fails, run `surefoot engine build`."
        )
    path = await fetch_from_hub(repo, quant, binary, reporter)
    try:
        model = await _open(path, reference)
    except SurefootError as problem:
        raise SurefootError(f"{problem}; `surefoot model remove {reference}` lets it be fetched again") from None
    return msgspec.structs.replace(model, sampling=entry.sampling, caveat=entry.caveat) if entry else model


async def installed_model(reference: str, binary: Binary) -> Model | None:
    """Like `find_model`, but `None` where that would download."""
    for name in [reference] if reference else [entry.name for entry in candidates(binary, this_machine())]:
        if _is_at_hand(name):
            return await find_model(name, binary)
    return None


def _is_at_hand(reference: str) -> bool:
    if _local_file(reference):
        return True
    repo, quant, _entry = _parse(reference)
    return downloaded(repo, quant)


async def check_reference(reference: str) -> None:
    """Raise what can be told without an engine or the hub: a missing or corrupt file, or an unknown name."""
    if path := _local_file(reference):
        await _open(path, reference)
    elif reference:
        _parse(reference)


def _local_file(reference: str) -> Path | None:
    """The file that `reference` names, or `None` if it is not meant as one. A missing file is an error."""
    path = Path(reference).expanduser()
    if path.is_file():
        return path.absolute()
    if reference.lower().endswith(".gguf") or reference.startswith(("/", ".", "~")):
        raise SurefootError(
            f"{reference} is a folder, not a GGUF file" if path.is_dir() else f"no model file at {path}"
        )
    return None


def _parse(reference: str) -> tuple[str, str, Entry | None]:
    parts = _REFERENCE.fullmatch(reference)
    name, quant = (parts["name"], parts["quant"] or "") if parts else ("", "")
    if entry := next((entry for entry in catalogue().values() if name in (entry.name, entry.repo)), None):
        return entry.repo, quant or entry.quant, entry
    if not _REPO.fullmatch(name):
        raise SurefootError(
            f"unknown model {reference!r}: it is no file, Hugging Face repo[:quant] or catalogue name; "
            f"the nearest name is {nearest(reference, catalogue())!r}"
        )
    return name, quant, None


async def _default(binary: Binary, reporter: Reporter) -> Model:
    *stronger, last = suitable = candidates(binary, this_machine())
    at_hand = any(downloaded(entry.repo, entry.quant) for entry in suitable)
    hub_answers = True
    for entry in stronger:
        if downloaded(entry.repo, entry.quant):
            return await find_model(entry.name, binary, reporter)
        # With a lesser model at hand, one refusal a day is enough: a start should not wait on the hub.
        refusal = repo_folder(entry.repo) / ".refused"
        refused_lately = refusal.exists() and time.time() - refusal.stat().st_mtime < _REFUSAL_SECONDS
        if hub_answers and not (at_hand and refused_lately):
            from surefoot.engine.models.hub import HubUnreachable

            try:
                return await find_model(entry.name, binary, reporter)
            except SurefootError as problem:
                hub_answers = not isinstance(problem, HubUnreachable)
                reporter.notice(f"Passing over {entry.name} for the next model: {problem}.")
        if not refused_lately:
            write_atomically(refusal, b"")
    return await find_model(last.name, binary, reporter)


async def _open(path: Path, reference: str) -> Model:
    files = [path]
    if shard := _SHARD.search(path.name):
        stem, count = path.name[: shard.start()], shard[1]
        files = [path.with_name(f"{stem}-{number:05}-of-{count}.gguf") for number in range(1, int(count) + 1)]
    headers = [await _checked_header(file) for file in files]
    header = msgspec.structs.replace(headers[0], size=sum(header.size for header in headers))
    return Model(_SHARD.sub("", path.name).removesuffix(".gguf"), tuple(map(str, files)), header, reference)


async def _checked_header(file: Path) -> Header:
    if not file.is_file():
        raise SurefootError(f"no model file at {file}")
    return await remembered("header", file, Header, lambda: asyncio.to_thread(read_header, file))


def remove_model(reference: str) -> None:
    """Delete one quantisation, or without `:quant` all that was downloaded from the repository."""
    repo, quant, _entry = _parse(reference)
    if not remove(repo, quant):
        raise SurefootError(f"{reference} is not downloaded; see `surefoot model list`")
