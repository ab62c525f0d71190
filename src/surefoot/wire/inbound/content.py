"""The parts of a message that every dialect has in some spelling: text, images, files, and what nobody foresaw."""

import base64
from collections.abc import Sequence
from typing import Any

from surefoot.messages import Image, Json, Text, ToolResult, Value, json_text
from surefoot.wire.inbound.body import shaped

Content = str | list[Json] | None

_OPAQUE_FIELDS = {"data", "file_data", "encrypted_content", "encrypted_index", "signature"}


class _TextPart(Value):
    text: str


def text_part(part: Json) -> Text:
    return Text(shaped(part, _TextPart).text)


def unreadable(part: Json) -> Text:
    """Show the model what it can read of a part that has no form in a prompt, so that nothing vanishes unseen."""
    return Text(f"[Content that cannot be opened here: {json_text(_legible(part))}]")


def _legible(value: Any) -> Any:
    match value:
        case dict():
            return {
                key: "(left out)" if key in _OPAQUE_FIELDS and isinstance(item, str) else _legible(item)
                for key, item in value.items()
                if key != "cache_control"  # it moves from turn to turn, and would change the prompt
            }
        case list():
            return [_legible(item) for item in value]
        case str() if value.startswith("data:"):
            return "(left out)"
    return value


def attachment(media_type: str, data: str) -> Image | Text | None:
    """An inline file as something that a model can take, if it is an image or text."""
    if media_type.startswith("image/"):
        return Image(media_type, data)
    if media_type.startswith("text/"):
        try:
            return Text(base64.b64decode(data).decode("utf-8-sig", "replace"))
        except ValueError:
            return None
    return None


def from_url(url: object) -> Image | Text | None:
    """The file inside a `data:` URL. No other address is ever followed."""
    if not isinstance(url, str) or not url.startswith("data:"):
        return None
    head, _, data = url.partition(";base64,")
    return attachment(head.removeprefix("data:").partition(";")[0], data) if data else None


def tool_result(call_id: str, blocks: Sequence[object], is_error: bool = False) -> ToolResult:
    texts, images = [], []
    for block in blocks:
        if isinstance(block, Text):
            texts.append(block.text)
        elif isinstance(block, Image):
            images.append(block)
    return ToolResult(call_id, "\n".join(texts), tuple(images), is_error)
