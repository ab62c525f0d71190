"""Reads a GGUF file's header, and refuses a damaged file before an engine is started on it.

The `gguf` package's reader takes seconds over a large vocabulary, which this one skips.
"""

import hashlib
import math
import mmap
import struct
from pathlib import Path
from typing import Any

from surefoot.errors import SurefootError
from surefoot.messages import Value

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_SAMPLE_BYTES = 1 << 20


class Header(Value):
    size: int
    trained_window: int  # 0 if the file does not say
    cache_bytes_per_token: int
    fingerprint: str  # tells models apart without reading all the weights
    has_mtp: bool = False


class _Cursor:
    def __init__(self, content: mmap.mmap) -> None:
        self.content = content
        self.offset = 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self.content, self.offset)
        self.offset += struct.calcsize(f"<{layout}")
        return values

    def string(self) -> str:
        text: bytes = self.take(f"{self.take('Q')[0]}s")[0]
        return text.decode(errors="replace")

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.string()
        if kind != _ARRAY:
            return self.take(_SCALARS[kind])[0]
        item, count = self.take("IQ")
        if item != _STRING:
            return self.take(f"{count}{_SCALARS[item]}")
        for _ in range(count):
            length = self.take("Q")[0]
            self.offset += length
        return ()


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise SurefootError(f"{path} is not a GGUF model file")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            cursor = _Cursor(content)
            try:
                metadata, expected = _parse(cursor)
                trained_window, cache_bytes = _window_needs(metadata)
            except (struct.error, KeyError, OverflowError, TypeError, ZeroDivisionError):
                raise SurefootError(f"{path} is corrupt: its GGUF header cannot be read") from None
            if len(content) < expected:
                raise SurefootError(f"{path} is corrupt: it is cut off at {len(content):,} of {expected:,} bytes")
            sample = content[: cursor.offset + _SAMPLE_BYTES] + content[-_SAMPLE_BYTES:]
            has_mtp = any(value for key, value in metadata.items() if key.endswith(".nextn_predict_layers"))
            return Header(len(content), trained_window, cache_bytes, hashlib.sha256(sample).hexdigest(), has_mtp)


def _parse(cursor: _Cursor) -> tuple[dict[str, Any], int]:
    """The metadata, and how long the file must be to hold its tensors."""
    from gguf import GGML_QUANT_SIZES

    _magic, _version, tensors, entries = cursor.take("4sIQQ")
    metadata = {cursor.string(): cursor.value(*cursor.take("I")) for _ in range(entries)}
    end = 0
    for _ in range(tensors):
        cursor.string()
        shape = cursor.take(f"{cursor.take('I')[0]}Q")
        kind, offset = cursor.take("IQ")
        block, block_bytes = GGML_QUANT_SIZES.get(kind, (1, 0))  # a fork's own type has no known size
        end = max(end, offset + math.prod(shape) // block * block_bytes)
    padding = -cursor.offset % metadata.get("general.alignment", 32) if tensors else 0
    return metadata, cursor.offset + padding + end


def _window_needs(metadata: dict[str, Any]) -> tuple[int, int]:
    def number(name: str, default: float = 0) -> float:
        value = metadata.get(f"{metadata.get('general.architecture')}.{name}", default)
        return float(sum(value) / len(value) if isinstance(value, tuple) else value)  # some vary by layer

    heads = number("attention.head_count") or 1
    width = number("embedding_length") / heads
    layers = number("block_count") / number("full_attention_interval", 1)  # a hybrid's other layers keep no cache
    values = number("attention.key_length", width) + number("attention.value_length", width)
    return int(number("context_length")), int(layers * number("attention.head_count_kv", heads) * values * 2)
