"""Pages carry no line numbers: n-gram speculation can copy only what stands in the context token for token."""

from surefoot.agent.limits import Limits
from surefoot.agent.tools.base import Output, ToolError
from surefoot.agent.tools.textfile import TextFile, split_lines
from surefoot.agent.wording import say
from surefoot.agent.workspace import Workspace

_FOOTER_CHARS = 90


async def read(workspace: Workspace, path: str, offset: int = 1, limit: int = 0) -> Output:
    target = await workspace.readable(path)
    limits, offset, limit = workspace.limits, int(offset), int(limit)  # a schema's integer may be 5.0
    if target.is_dir():
        names = "".join(sorted(entry.name + ("/\n" if entry.is_dir() else "\n") for entry in target.iterdir()))
        return Output(_page(_rows(names, limits), offset, limit, limits)[0])
    file = TextFile.load(target, path)
    rows = _rows(file.shown, limits)
    text, shown = _page(rows, offset, limit, limits)
    workspace.note_shown(target, file, shown, len(rows))
    return Output(text)


def _room(limits: Limits) -> int:
    return limits.output_chars - _FOOTER_CHARS


def _rows(text: str, limits: Limits) -> list[str]:
    """A line too long for one page counts as several, so that `offset` alone reaches all of a minified file."""
    width = _room(limits)
    return [line[start : start + width] for line in split_lines(text) for start in range(0, len(line), width)]


def _page(rows: list[str], offset: int, limit: int, limits: Limits) -> tuple[str, range]:
    if not rows:
        return say("empty"), range(0)
    if offset > len(rows):
        raise ToolError("past_end", offset=offset, total=len(rows))
    start = end = max(offset, 1) - 1
    last = min(len(rows), start + min(limit if limit > 0 else len(rows), limits.read_lines))
    room = _room(limits)
    while end < last and (room := room - len(rows[end])) >= 0:
        end += 1
    text = "".join(rows[start:end])
    if end < len(rows):
        footer = say("truncated", first=start + 1, last=end, total=len(rows), next=end + 1)
        text = text.removesuffix("\n") + "\n" + footer
    return text, range(start, end)
