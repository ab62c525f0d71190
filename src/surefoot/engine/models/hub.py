"""Lists and downloads files on the Hugging Face hub: resumable, hash-checked, and never stuck on a silent server.

`huggingface_hub` supplies the address and the token. Its own downloader is not used, because it cannot be cancelled.
"""

import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

import aiohttp
import msgspec
from huggingface_hub import constants, get_token

from surefoot.engine.cache import sha256, short_hash
from surefoot.engine.reporter import Advance, readable_size
from surefoot.errors import SurefootError
from surefoot.storage import folder

LISTING_SECONDS = 15
_SILENCE_SECONDS = 60
_ATTEMPTS = 3


class HubUnreachable(SurefootError):
    """The hub does not answer, so there is no point in asking it for another model."""


class _Digest(msgspec.Struct):
    oid: str


class RemoteFile(msgspec.Struct):
    path: str
    size: int = 0
    oid: str = ""
    lfs: _Digest | None = None  # its SHA-256, for a large file


@asynccontextmanager
async def _get(
    repo: str, url: str, seconds: float | None = None, start: int = 0
) -> AsyncIterator[aiohttp.ClientResponse]:
    if constants.HF_HUB_OFFLINE:
        raise HubUnreachable(f"{repo} is not downloaded, and HF_HUB_OFFLINE is set")
    headers = {"Range": f"bytes={start}-"} if start else {}
    if token := get_token():
        headers["Authorization"] = f"Bearer {token}"  # aiohttp drops it on a redirect to another host
    timeout = aiohttp.ClientTimeout(total=seconds, connect=LISTING_SECONDS, sock_read=_SILENCE_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True, read_bufsize=1 << 20) as session,
            session.get(url, headers=headers) as response,
        ):
            if response.status in (401, 403, 404, 451):
                raise SurefootError(f"the hub refused {repo} (HTTP {response.status}): it is missing, gated or blocked")
            if not response.ok:
                raise HubUnreachable(f"the hub answered HTTP {response.status} for {repo}")
            yield response
    except (aiohttp.ClientError, TimeoutError) as problem:
        raise HubUnreachable(f"cannot get {repo} from {constants.ENDPOINT}: {str(problem) or 'no answer'}") from None


async def list_files(repo: str) -> list[RemoteFile]:
    files: list[RemoteFile] = []
    url = f"{constants.ENDPOINT}/api/models/{repo}/tree/main?recursive=true"
    while url:
        async with _get(repo, url, LISTING_SECONDS) as response:
            try:
                files += msgspec.json.decode(await response.read(), type=list[RemoteFile])
            except msgspec.DecodeError:
                raise HubUnreachable(f"{constants.ENDPOINT} did not answer with a list of files") from None
            url = str(response.links["next"]["url"]) if "next" in response.links else ""
    return files


async def download(repo: str, files: Sequence[RemoteFile], into: Path, advance: Advance = lambda _share: None) -> None:
    """Put the files in `into`, without their folders. An unfinished one waits elsewhere for the next try."""
    parts = {folder("data") / "downloads" / f"{short_hash(repo, file)}.part": file for file in files}
    total = sum(file.size for file in files)
    done = sum(_size(part) for part in parts)
    check_space(into, total - done)

    def arrived(count: int) -> None:
        nonlocal done
        done += count
        advance(done / total)

    for part, file in parts.items():
        part.parent.mkdir(parents=True, exist_ok=True)
        await _complete(repo, file, part, arrived)
    for part, file in parts.items():
        part.rename(into / Path(file.path).name)


def check_space(place: Path, needed: float) -> None:
    if needed > (free := shutil.disk_usage(place).free):
        raise SurefootError(f"{readable_size(needed)} must be free in {folder('data')}, and {readable_size(free)} is")


async def _complete(repo: str, file: RemoteFile, part: Path, arrived: Callable[[int], None]) -> None:
    part.touch()
    fruitless = 0
    while (before := _size(part)) < file.size:
        try:
            await _append(repo, file, part, arrived)
            problem = HubUnreachable(f"the download of {file.path} from {repo} ends early")
        except HubUnreachable as failure:
            problem = failure
        if _size(part) <= before and (fruitless := fruitless + 1) == _ATTEMPTS:
            raise problem
    if _size(part) != file.size or (file.lfs and await sha256(part) != file.lfs.oid):
        part.unlink()
        raise SurefootError(f"{file.path} from {repo} arrived damaged, and was deleted; try again")


async def _append(repo: str, file: RemoteFile, part: Path, arrived: Callable[[int], None]) -> None:
    start = _size(part)
    async with _get(repo, f"{constants.ENDPOINT}/{repo}/resolve/main/{quote(file.path)}", start=start) as response:
        with part.open("ab") as output:
            if response.status != 206:  # the whole file after all
                output.truncate(0)
                arrived(-start)
            async for chunk in response.content.iter_any():
                arrived(output.write(chunk))
                output.flush()


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0
