"""Reads OpenAI Responses requests."""

from collections.abc import Mapping
from typing import Literal

from surefoot.messages import Json, Sampling, Text, Thinking, ToolCall, Value
from surefoot.wire.inbound.body import BadField, Count, Messages, decode, each, shaped
from surefoot.wire.inbound.content import Content, text_part, tool_result, unreadable
from surefoot.wire.inbound.dialect import Exchange, Failure
from surefoot.wire.inbound.draft import Draft, session_of
from surefoot.wire.inbound.openai import Format, Mode, arguments_of, blocks_of, choice_of, error_of, reply_schema_of
from surefoot.wire.inbound.responses_reply import ResponsesReply
from surefoot.wire.inbound.responses_tools import FREEFORM_ARGUMENT, Origin, chosen_name, declare, flat_name

_NOT_STORED = "nothing is stored between requests; send the whole conversation as input, with store set to false"


class _TextOptions(Value):
    format: Format | None = None


class _ReasoningOptions(Value):
    effort: str | None = None


class _Request(Value):
    input: str | Messages[Json]
    model: str = ""
    instructions: str | None = None
    tools: list[Json] | None = None
    tool_choice: Mode | Json | None = None
    parallel_tool_calls: bool | None = None
    max_output_tokens: Count | None = None
    temperature: float | None = None
    top_p: float | None = None
    reasoning: _ReasoningOptions | None = None
    text: _TextOptions | None = None
    previous_response_id: str | None = None
    conversation: str | Json | None = None
    prompt_cache_key: str | None = None
    stream: bool | None = None


class _Message(Value):
    role: Literal["system", "developer", "user", "assistant"]
    content: Content


class _Call(Value):
    call_id: str
    name: str
    namespace: str | None = None
    arguments: str | Json | None = None
    input: str | None = None


class _Output(Value):
    call_id: str
    output: Content


class _Tools(Value):
    tools: list[Json]


class _Reasoning(Value):
    content: list[Json] | None = None
    summary: list[Json] | None = None


class Responses:
    def read(self, body: bytes, headers: Mapping[str, str]) -> Exchange:
        request = shaped(decode(body), _Request)
        if request.previous_response_id or request.conversation:
            raise BadField("previous_response_id" if request.previous_response_id else "conversation", _NOT_STORED)
        draft = Draft()
        draft.add("system", [Text(request.instructions or "")])
        items = [{"role": "user", "content": request.input}] if isinstance(request.input, str) else request.input
        origins = declare(request.tools or [], draft)
        each("input", items, lambda item: _add(item, draft, origins))
        output = (request.text and request.text.format) or Format()
        thinking = 0 if request.reasoning and request.reasoning.effort == "none" else None
        conversation = draft.finish(
            request.model,
            session_of(headers, request.prompt_cache_key),
            choice_of(request.tool_choice, request.parallel_tool_calls, chosen_name),
            Sampling(request.max_output_tokens, request.temperature, request.top_p, thinking=thinking),
            reply_schema_of(output.type, output.schema),
            live=bool(request.stream),
        )
        echoed = {
            "model": request.model,
            "tools": request.tools or [],
            "tool_choice": request.tool_choice or "auto",
            "parallel_tool_calls": request.parallel_tool_calls is not False,
        }
        return Exchange(conversation, ResponsesReply(echoed, origins))

    def error(self, failure: Failure) -> Json:
        return {"error": error_of(failure)}


def _add(item: Json, draft: Draft, origins: dict[str, Origin]) -> None:
    match item.get("type") or "message":
        case "message":
            message = shaped(item, _Message)
            draft.add(message.role, blocks_of(message.content))
        case "function_call" | "custom_tool_call":
            call = shaped(item, _Call)
            arguments = arguments_of(call.arguments) if call.input is None else {FREEFORM_ARGUMENT: call.input}
            draft.add("assistant", [ToolCall(call.call_id, flat_name(call.namespace, call.name), arguments)])
        case "function_call_output" | "custom_tool_call_output":
            output = shaped(item, _Output)
            draft.add("user", [tool_result(output.call_id, blocks_of(output.output, "output"))])
        case "reasoning":
            reasoning = shaped(item, _Reasoning)
            parts = each("content", reasoning.content or reasoning.summary or (), text_part)
            draft.add("assistant", [Thinking("\n\n".join(part.text for part in parts))])
        case "additional_tools":
            origins.update(declare(shaped(item, _Tools).tools, draft))
        case "item_reference":
            raise BadField("", _NOT_STORED)
        case _:
            draft.add("user", [unreadable(item)])
