"""Does an awkward conversation render, compile its grammar and keep its prefix under each chat template?

python -m benchmarks.templates LLAMA_CPP_SOURCE --engine llama-server --model small.gguf
"""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path

from msgspec.structs import replace

from benchmarks.support.llama_server import finish, local_backend, server_options
from surefoot.backend.http import Http
from surefoot.backend.probe import probe
from surefoot.errors import BackendError, Garbled
from surefoot.messages import (
    Conversation,
    Image,
    Message,
    Note,
    Sampling,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    user,
)
from surefoot.settings.backend import BackendSettings
from surefoot.wire import text_format
from surefoot.wire.outbound import chat
from surefoot.wire.outbound.fold import without_images

TEMPLATES = {
    "Qwen3.5": "Qwen3.5-4B",
    "Qwen3-Coder": "Qwen3-Coder",
    "GLM-4.7": "GLM-4.7-Flash",
    "gpt-oss": "openai-gpt-oss-120b",
    "Gemma 4": "google-gemma-4-31B-it",
    "Gemma 2": "google-gemma-2-2b-it",
    "Devstral": "unsloth-mistral-Devstral-Small-2507",
    "Mistral Small 3.2": "Mistral-Small-3.2-24B-Instruct-2506",
    "Llama 3.1": "meta-llama-Llama-3.1-8B-Instruct",
}

AWKWARD = {
    "type": "object",
    "properties": {
        "path": {"type": "string", "maxLength": 524288, "pattern": r"^(?!\.\.)\S+\b"},
        "limit": {"type": "integer", "minimum": -(2**53), "maximum": 2**53},
        "depth": {"enum": [1, 2], "default": 1},
        "url": {"allOf": [{"type": "string"}, {"format": "uri"}]},
        "extra": {"type": "object", "properties": {}, "additionalProperties": {}},
        "note": {"type": ["string", "null"]},
        "anything": {"description": "Any value."},
        "items": {"type": "array"},
        "tree": {"$ref": "#/$defs/node"},
    },
    "required": ["path"],
    "$defs": {"node": {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}},
}
TOOLS = (Tool("read", "Read a file.", AWKWARD), Tool("search", "Find more tools.", {}))
ADDED = Tool("fetch", "Get a page.", {"type": "object", "properties": {"url": {"type": "string"}}})


def step(*exchanges, words=(), after=()):
    """An exchange is a tool, its arguments and its result, if it got one."""
    calls = [ToolCall(f"toolu_{n}", name, arguments) for n, (name, arguments, _) in enumerate(exchanges)]
    results = [replace(result, call_id=f"toolu_{n}") for n, (*_, result) in enumerate(exchanges) if result]
    return Message("assistant", (*words, *calls)), Message("user", (*results, *after))


def read(path, text, **fields):
    return "read", {"path": path}, ToolResult("", text, **fields)


OPENING = user("Fix the total."), Message("user", (Note("It is Monday."),)), user("Be quick.")
TOOL_LOOP = [
    step(read("a.py", "a = 1"), read("b.py", "b = 2"), words=(Thinking("Both files."), Text("Looking."))),
    step(read("c.py", "c = 3"), after=(Note("A late system message."),)),
    step(read("d.png", "A picture.", images=(Image("image/png", "AAAA"),)), after=(Text("Skip the tests."),)),
    step(("read", {"path": "e.py"}, None), after=(ToolResult("unknown", "An orphan."),)),
    step(("search", {}, ToolResult("", "Tool loaded: fetch"))),
]
NEW_TURN = Message("assistant", (Text("Fixed."),)), Message("assistant", (Text("Anything else?"),)), user("The tax.")


def conversations():
    conversation = Conversation(OPENING, "Be exact.", TOOLS, sampling=Sampling(max_tokens=1))
    yield conversation
    for messages in [*TOOL_LOOP, NEW_TURN]:
        conversation = replace(conversation, messages=conversation.messages + messages)
        yield conversation
    yield replace(conversation, tools=(*TOOLS, ADDED), tool_choice=ToolChoice("required"))


async def history(http, server, conversation):
    """The prompt without the opening of the next reply."""
    conversation = without_images(conversation)
    body = chat.request(conversation if server.capabilities.tools else text_format.lower(conversation), server)
    return (await http.ask("/apply-template", dict, body | {"add_generation_prompt": False}))["prompt"]


async def unchanged(http):
    """What the server makes of a late system message and the awkward schema when they are passed straight on."""
    messages = [{"role": role, "content": "Hello."} for role in ("system", "user", "system", "user")]
    tools = [{"type": "function", "function": {"name": "read", "description": "Read.", "parameters": AWKWARD}}]
    try:
        await http.ask(chat.PATH, dict, {"messages": messages, "tools": tools, "max_tokens": 1})
    except BackendError:
        return "refused"
    return "accepted"


def kept(before, after):
    same = next((n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), len(before))
    return "extends" if after.startswith(before) else f"keeps {same / len(before):.0%}"


async def row(options, template):
    path = options.source / "models" / "templates" / f"{template}.jinja"
    async with (
        local_backend(options, "-c", 4096, "--chat-template-file", path) as backend,
        aclosing(Http(backend.name, {}, 600)) as http,
    ):
        server = await probe(http, BackendSettings())
        prompts = []
        for conversation in conversations():
            with suppress(Garbled):  # the small model cannot speak the template's language; a refusal still raises
                await finish(backend, conversation)
            prompts.append(await history(http, server, conversation))
        *loop, new_turn, new_tool = map(kept, prompts, prompts[1:])
        form = "native" if server.capabilities.tools else "text"
        in_loop = f"{loop.count('extends')} of {len(loop)} extend"
        return [form, await unchanged(http), f"{len(prompts)} accepted", in_loop, new_turn, new_tool]


async def main():
    parser = server_options(__doc__)
    parser.add_argument("source", type=Path, help="a llama.cpp source folder, for its models/templates")
    parser.add_argument("--only", nargs="+", choices=TEMPLATES, default=TEMPLATES)
    options = parser.parse_args()
    print("| Template | Tools | Without Surefoot | Requests | Tool steps | New user turn | Tool added |")
    print("|---|---|---|---|---|---|---|")
    failed = False
    for name in options.only:
        try:
            cells = await row(options, TEMPLATES[name])
        except BackendError as failure:
            cells, failed = [f"failed: {failure}"], True
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    raise SystemExit(failed)


if __name__ == "__main__":
    asyncio.run(main())
