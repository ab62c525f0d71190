"""Requests in OpenAI's Chat Completions, as llama.cpp, vLLM, SGLang, Ollama and LM Studio take them."""

from collections.abc import Iterator, Sequence

from surefoot.messages import Conversation, Image, Json, Sampling, ToolCall, ToolResult, json_text
from surefoot.wire.outbound.chat_stream import ChatReader
from surefoot.wire.outbound.dialect import Server
from surefoot.wire.outbound.fold import Replied, Said, fold
from surefoot.wire.outbound.schemas import safe_reply_schema, simple_tools

PATH = "/v1/chat/completions"
reader = ChatReader

_CANNOT_NAME_A_TOOL = ("llama.cpp", "ollama", "lmstudio")
_TAKES_TEMPLATE_ARGUMENTS = ("llama.cpp", "vllm", "sglang")


def request(conversation: Conversation, server: Server) -> Json:
    kind = server.capabilities.server
    body: Json = {
        "model": server.capabilities.model,
        "messages": list(_messages(conversation, server)),
        "stream": True,
        "stream_options": {"include_usage": True},
        **_tools(conversation, kind),
        **_sampling(conversation.sampling, kind),
    }
    if conversation.reply_schema is not None:
        schema = {"name": "reply", "schema": safe_reply_schema(conversation.reply_schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if kind in ("vllm", "sglang") and body["messages"][-1]["role"] == "assistant":
        body |= {"continue_final_message": True, "add_generation_prompt": False}  # llama.cpp does this unasked
    if kind == "llama.cpp":
        body |= {"return_progress": True, "reasoning_format": "deepseek"}  # reasoning apart, whatever its flags
        if conversation.sampling.stop:
            body["verbose"] = True  # the last chunk then names the stop sequence that matched
    return body


def _messages(conversation: Conversation, server: Server) -> Iterator[Json]:
    kind = server.capabilities.server
    if conversation.system:
        yield {"role": "system", "content": conversation.system}
    for turn in fold(conversation.messages, parallel_calls=server.parallel_calls):
        if isinstance(turn, Said):
            yield {"role": "user", "content": _content(turn.parts)}
            continue
        yield _assistant(turn, kind)
        for result in turn.results:
            text = _result_text(result)
            content = _content((text, *result.images)) if kind == "llama.cpp" else text
            yield {"role": "tool", "tool_call_id": result.call_id, "content": content}
        # OpenAI's format has no images in a result, and other servers drop them there.
        if kind != "llama.cpp" and (images := [image for result in turn.results for image in result.images]):
            yield {"role": "user", "content": _content(("[Images from the tool results above]", *images))}


def _result_text(result: ToolResult) -> str:
    """The format has no flag for a failure, so the text must say it."""
    unsaid = result.is_error and "error" not in result.text[:40].lower()
    return f"Error: {result.text}" if unsaid else result.text


def _assistant(turn: Replied, kind: str) -> Json:
    message: Json = {"role": "assistant", "content": turn.text}
    if turn.thinking:
        message["reasoning_content"] = turn.thinking
        if kind in ("vllm", "ollama"):
            message["reasoning"] = turn.thinking
    if turn.calls:
        message["tool_calls"] = [call_json(call) for call in turn.calls]
    return message


def call_json(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json_text(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def _content(parts: Sequence[str | Image]) -> str | list[Json]:
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": f"data:{part.media_type};base64,{part.base64}"}}
        for part in parts
    ]


def _tools(conversation: Conversation, kind: str) -> Json:
    if not conversation.tools:
        return {}
    choice, tools = conversation.tool_choice, simple_tools(conversation.tools)
    fields: Json = {} if choice.mode == "auto" else {"tool_choice": choice.mode}
    if choice.mode == "required" and len(choice.only) == 1 and kind not in _CANNOT_NAME_A_TOOL:
        fields["tool_choice"] = {"type": "function", "function": {"name": choice.only[0]}}
    elif choice.mode == "required" and choice.only:
        tools = tuple(tool for tool in tools if tool.name in choice.only)
    if not choice.parallel:
        fields["parallel_tool_calls"] = False
    functions = ({"name": tool.name, "description": tool.description, "parameters": tool.schema} for tool in tools)
    return {"tools": [{"type": "function", "function": function} for function in functions], **fields}


def _sampling(sampling: Sampling, kind: str) -> Json:
    fields: Json = {
        "max_tokens": sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k,
        "seed": sampling.seed,
        "stop": sampling.stop or None,
    }
    if sampling.thinking is not None and kind in _TAKES_TEMPLATE_ARGUMENTS:
        fields["chat_template_kwargs"] = {"enable_thinking": sampling.thinking > 0}
    if sampling.thinking and kind == "llama.cpp":
        fields["thinking_budget_tokens"] = sampling.thinking
    if sampling.thinking == 0 and kind == "ollama":
        fields["reasoning_effort"] = "none"
    return {name: value for name, value in fields.items() if value is not None}
