"""Reads Anthropic Messages requests."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Literal

from surefoot.messages import Block, Json, Sampling, Text, Thinking, ToolCall, ToolChoice, Value
from surefoot.wire.inbound.anthropic_reply import AnthropicReply, error_body
from surefoot.wire.inbound.body import BadField, Count, Messages, Name, decode, each, shaped
from surefoot.wire.inbound.content import Content, attachment, from_url, text_part, tool_result, unreadable
from surefoot.wire.inbound.dialect import Exchange, Failure
from surefoot.wire.inbound.draft import Draft, session_of


class _Message(Value):
    role: Literal["user", "assistant", "system"]
    content: Content


class _Tool(Value):
    name: Name | None = None
    type: str | None = None
    description: str | None = None
    input_schema: Json | None = None


class _ToolChoice(Value):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _Thinking(Value):
    type: str = ""
    budget_tokens: Count | None = None


class _Format(Value):
    schema: Json | None = None


class _OutputConfig(Value):
    format: _Format | None = None


class _Request(Value):
    messages: Messages[_Message]
    model: str = ""
    system: Content = None
    tools: list[_Tool] | None = None
    tool_choice: _ToolChoice | None = None
    max_tokens: Count | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    stop_sequences: list[str] | None = None
    thinking: _Thinking | None = None
    output_config: _OutputConfig | None = None
    output_format: _Format | None = None
    stream: bool | None = None


class _ToolUse(Value):
    id: str
    name: str
    input: Json


class _ToolResult(Value):
    tool_use_id: str
    content: Content = None
    is_error: bool | None = None


class _ToolReference(Value):
    tool_name: str


class _ThinkingBlock(Value):
    thinking: str = ""


class _Source(Value):
    type: str
    media_type: str = ""
    data: str = ""
    url: str = ""
    content: Content = None


class _File(Value):
    source: _Source
    title: str | None = None
    context: str | None = None


class Anthropic:
    def read(self, body: bytes, headers: Mapping[str, str]) -> Exchange:
        request = shaped(decode(body), _Request)
        draft, reader = Draft(), _BlockReader()
        draft.add("system", reader.blocks(request.system, "system"))
        each("messages", request.messages, lambda message: draft.add(message.role, reader.blocks(message.content)))
        each("tools", request.tools or (), lambda tool: _declare(tool, draft))
        for name in reader.referenced:  # tool search inserts what it finds in the middle of the list
            draft.move_last(name)
        sampling = _sampling(request)
        output = (request.output_config and request.output_config.format) or request.output_format or _Format()
        choice = _choice(request.tool_choice or _ToolChoice())
        conversation = draft.finish(
            request.model, session_of(headers, None), choice, sampling, output.schema, live=bool(request.stream)
        )
        return Exchange(conversation, AnthropicReply(request.model, sampling.thinking != 0))

    def error(self, failure: Failure) -> Json:
        return error_body(failure)


class _BlockReader:
    def __init__(self) -> None:
        self.referenced: dict[str, None] = {}  # tool names, in the order of their first mention

    def blocks(self, content: Content, field: str = "content") -> list[Block]:
        if isinstance(content, str):
            return [Text(content)]
        blocks: list[Block] = []
        for read in each(field, content or (), self._read):
            blocks += read
        return blocks

    def _read(self, part: Json) -> list[Block]:
        match part.get("type"):
            case "text":
                return [text_part(part)]
            case "tool_use":
                use = shaped(part, _ToolUse)
                return [ToolCall(use.id, use.name, use.input)]
            case "tool_result":
                result = shaped(part, _ToolResult)
                return [tool_result(result.tool_use_id, self.blocks(result.content), bool(result.is_error))]
            case "thinking":
                return [Thinking(shaped(part, _ThinkingBlock).thinking)]
            case "redacted_thinking":  # sealed for another model
                return []
            case "tool_reference":
                name = shaped(part, _ToolReference).tool_name
                self.referenced.setdefault(name)
                return [Text(f"The tool {name} is now available.")]
            case "image" | "document":
                return self._file(shaped(part, _File)) or [unreadable(part)]
        return [unreadable(part)]

    def _file(self, file: _File) -> list[Block]:
        source = file.source
        if source.type in ("text", "content"):
            blocks = self.blocks(source.content or source.data, "source.content")
        elif inline := attachment(source.media_type, source.data) if source.data else from_url(source.url):
            blocks = [inline]
        else:
            return []
        return [*(Text(label) for label in (file.title, file.context) if label), *blocks]


def _declare(tool: _Tool, draft: Draft) -> None:
    name = tool.name
    if tool.input_schema is None and tool.type and tool.type != "custom":
        if not (known := _typed_tools().get(tool.type.rpartition("_")[0])):
            draft.withhold(name or tool.type)
            return
        tool = known
    if not name:
        raise BadField(".name", "a tool needs a name")
    draft.offer(name, tool.description, tool.input_schema)


@cache
def _typed_tools() -> dict[str, _Tool]:
    table = tomllib.loads(files(__package__).joinpath("anthropic_tools.toml").read_text("utf-8"))
    return shaped(table, dict[str, _Tool])


def _choice(choice: _ToolChoice) -> ToolChoice:
    parallel = not choice.disable_parallel_tool_use
    if choice.type == "auto" or choice.type == "none":
        return ToolChoice(choice.type, parallel=parallel)
    return ToolChoice("required", (choice.name,) if choice.type == "tool" else (), parallel)


def _sampling(request: _Request) -> Sampling:
    thinking = request.thinking or _Thinking()
    return Sampling(
        max_tokens=request.max_tokens,
        temperature=request.temperature,
        top_p=request.top_p,
        top_k=request.top_k,
        stop=tuple(request.stop_sequences or ()),
        thinking=0 if thinking.type == "disabled" else thinking.budget_tokens,
    )
