"""Reads OpenAI Chat Completions requests."""

from collections.abc import Mapping
from typing import Any, Literal

from surefoot.messages import Json, Sampling, Text, Thinking, ToolCall, Value
from surefoot.wire.inbound.body import BadField, Count, Messages, Name, decode, each, shaped
from surefoot.wire.inbound.chat_reply import ChatReply
from surefoot.wire.inbound.content import Content, tool_result
from surefoot.wire.inbound.dialect import Exchange, Failure
from surefoot.wire.inbound.draft import Draft, session_of
from surefoot.wire.inbound.openai import Format, Mode, arguments_of, blocks_of, choice_of, error_of, reply_schema_of


class _Invocation(Value):
    name: str
    arguments: str | Json | None = None


class _Call(Value):
    id: str
    function: _Invocation


class _Message(Value):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Function(Value):
    name: Name
    description: str | None = None
    parameters: Json | None = None


class _Tool(Value):
    type: str = "function"
    function: _Function | None = None


class _ResponseFormat(Value):
    type: str = "text"
    json_schema: Format = Format()
    schema: Json | None = None  # llama.cpp's spelling


class _StreamOptions(Value):
    include_usage: bool | None = None


class _TemplateOptions(Value):
    enable_thinking: bool | None = None


class _Request(Value):
    messages: Messages[_Message]
    model: str = ""
    tools: list[_Tool] | None = None
    tool_choice: Mode | Json | None = None
    parallel_tool_calls: bool | None = None
    functions: list[Json] | None = None
    n: Count | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    reasoning_effort: str | None = None
    chat_template_kwargs: _TemplateOptions | None = None
    response_format: _ResponseFormat | None = None
    prompt_cache_key: str | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


class Chat:
    def read(self, body: bytes, headers: Mapping[str, str]) -> Exchange:
        request = shaped(decode(body), _Request)
        if request.functions:
            raise BadField("functions", "this older form is not supported; send them as tools")
        if request.n not in (None, 1):
            raise BadField("n", "only one choice is generated")
        draft = Draft()
        each("messages", request.messages, lambda message: _add(message, draft))
        each("tools", request.tools or (), lambda tool: _declare(tool, draft))
        output = request.response_format or _ResponseFormat()
        conversation = draft.finish(
            request.model,
            session_of(headers, request.prompt_cache_key),
            choice_of(request.tool_choice, request.parallel_tool_calls, _name_of),
            _sampling(request),
            reply_schema_of(output.type, output.json_schema.schema or output.schema),
            live=bool(request.stream),
        )
        wants_usage = bool(request.stream_options and request.stream_options.include_usage)
        return Exchange(conversation, ChatReply(request.model, wants_usage))

    def error(self, failure: Failure) -> Json:
        return {"error": error_of(failure)}


def _add(message: _Message, draft: Draft) -> None:
    blocks = blocks_of(message.content)
    if message.role == "tool":
        if message.tool_call_id is None:
            raise BadField(".tool_call_id", "a tool message must name the call that it answers")
        blocks = [tool_result(message.tool_call_id, blocks)]
    elif message.role == "assistant":
        thinking = message.reasoning_content or (message.reasoning if isinstance(message.reasoning, str) else "")
        calls = [
            ToolCall(call.id, call.function.name, arguments_of(call.function.arguments))
            for call in message.tool_calls or ()
        ]
        blocks = [Thinking(thinking), *blocks, Text(message.refusal or ""), *calls]
    draft.add(message.role, blocks)


def _declare(tool: _Tool, draft: Draft) -> None:
    if tool.function:
        draft.offer(tool.function.name, tool.function.description, tool.function.parameters)
    elif tool.type == "function":
        raise BadField(".function", "a function tool needs this field")
    else:
        draft.withhold(tool.type)


def _name_of(pointer: object) -> str:
    tool = shaped(pointer, _Tool)
    return tool.function.name if tool.function else tool.type


def _sampling(request: _Request) -> Sampling:
    template = request.chat_template_kwargs or _TemplateOptions()
    return Sampling(
        max_tokens=request.max_completion_tokens or request.max_tokens,
        temperature=request.temperature,
        top_p=request.top_p,
        top_k=request.top_k,
        seed=request.seed,
        stop=(request.stop,) if isinstance(request.stop, str) else tuple(request.stop or ()),
        thinking=0 if request.reasoning_effort == "none" or template.enable_thinking is False else None,
    )
