"""Turns SmolLM2's safetensors into a Q8_0 GGUF file, with NumPy alone."""

import asyncio
import json
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from numpy.typing import NDArray

from surefoot.engine.hardware import this_machine
from surefoot.engine.reporter import Advance

DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS_FILE = "model.safetensors"

_Q8_0 = gguf.GGMLQuantizationType.Q8_0


class Description(NamedTuple):
    config: dict[str, Any]
    tokenizer: dict[str, Any]
    chat: dict[str, Any]

    @classmethod
    def read(cls, source: Path) -> "Description":
        return cls(*(json.loads((source / name).read_bytes()) for name in DESCRIPTION_FILES))

    @property
    def is_smollm2(self) -> bool:
        """Another Llama would convert as well, and then talk nonsense through the wrong tokenizer or positions."""
        steps = (self.tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
        return (
            self.config.get("model_type") == "llama"
            and self.config.get("dtype", self.config.get("torch_dtype")) == "bfloat16"
            and not self.config.get("rope_scaling")
            and [step["type"] for step in steps] == ["Digits", "ByteLevel"]
            and "chat_template" in self.chat
        )


async def convert(source: Path, target: Path, advance: Advance) -> None:
    description = Description.read(source)
    tensors = _read_tensors(source / WEIGHTS_FILE, description.config["num_hidden_layers"])
    heads = {"attn_q": "num_attention_heads", "attn_k": "num_key_value_heads"}
    writer = gguf.GGUFWriter(target, "llama")
    try:
        writer.add_name(target.stem)
        _describe_model(writer, description.config)
        _describe_tokenizer(writer, description)
        for name, tensor in tensors.items():
            if tensor.ndim == 1:
                writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), tensor.size * 4)
            else:
                rows, row_bytes = gguf.quant_shape_to_byte_shape(tensor.shape, _Q8_0)
                writer.add_tensor_info(name, (rows, row_bytes), np.dtype(np.uint8), rows * row_bytes, _Q8_0)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for number, (name, tensor) in enumerate(tensors.items(), 1):
            if count := heads.get(name.split(".")[-2]):
                tensor = _interleave_rotary_halves(tensor, description.config[count])
            writer.write_tensor_data(_widen(tensor) if tensor.ndim == 1 else await _quantise(tensor))
            advance(number / len(tensors))
    finally:
        writer.close()


def _read_tensors(path: Path, layers: int) -> dict[str, NDArray[np.uint16]]:
    """Each tensor's bfloat16 bits, mapped from the disk, under its GGUF name."""
    content = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    index = json.loads(content[8:start].tobytes())
    index.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    tensors = {}
    for name, entry in index.items():
        first, last = entry["data_offsets"]
        bits = content[start + first : start + last].view(np.uint16).reshape(entry["shape"])
        tensors[f"{names[name.removesuffix('.weight')]}.weight"] = bits
    return tensors


def _interleave_rotary_halves(tensor: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def _widen(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (bits.astype(np.uint32) << 16).view(np.float32)


async def _quantise(bits: NDArray[np.uint16]) -> NDArray[np.uint8]:
    def quantise(rows: NDArray[np.uint16]) -> NDArray[np.uint8]:
        return gguf.quantize(_widen(rows), _Q8_0)

    shares = np.array_split(bits, min(this_machine().cores, 4))
    return np.concatenate(await asyncio.gather(*(asyncio.to_thread(quantise, rows) for rows in shares)))


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(writer: gguf.GGUFWriter, description: Description) -> None:
    config, tokenizer, chat = description
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
