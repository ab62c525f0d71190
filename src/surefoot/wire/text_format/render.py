"""Puts tools, calls and results into plain chat messages."""

import re
from collections.abc import Iterator
from importlib.resources import files

from msgspec.structs import replace

from surefoot.messages import (
    Block,
    Conversation,
    Json,
    Message,
    Note,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    json_text,
)
from surefoot.wire.text_format.layout import ANSWER, FENCE, MARK, Argument, Layout, layout_of

_INSTRUCTIONS = files(__package__).joinpath("prompt.txt").read_text("utf-8").strip()
_NO_LAYOUT = Layout({}, None, None)


def lower(conversation: Conversation) -> Conversation:
    """The same conversation with no tools, calls or results, only words."""
    layouts = {tool.name: layout_of(tool) for tool in conversation.tools}
    manual = [_describe(tool, layouts[tool.name]) for tool in conversation.tools]
    system = [conversation.system, _INSTRUCTIONS.format(tools="\n\n".join(manual)) if manual else ""]
    return replace(
        conversation,
        system="\n\n".join(filter(None, system)),
        messages=tuple(_lower_message(message, layouts) for message in conversation.messages),
        tools=(),
        tool_choice=ToolChoice(),
    )


def fenced(lines: str, language: str = "") -> str:
    """Whole lines inside a fence that none of them can close."""
    longest = max(map(len, re.findall(r"^`+", lines, re.MULTILINE)), default=0)
    fence = "`" * max(len(FENCE), longest + 1)
    last_newline = "\n" if lines and not lines.endswith("\n") else ""
    return f"{fence}{language}\n{lines}{last_newline}{fence}"


def _lower_message(message: Message, layouts: dict[str, Layout]) -> Message:
    blocks = list(message.blocks)
    if message.role == "assistant" and layouts and message.text:
        first = next(index for index, block in enumerate(blocks) if isinstance(block, Text))
        others = [block for block in blocks[first:] if not isinstance(block, Text)]
        blocks[first:] = [Text(ANSWER + message.text), *others]
    return Message(message.role, tuple(part for block in blocks for part in _lower_block(block, layouts)))


def _lower_block(block: Block, layouts: dict[str, Layout]) -> Iterator[Block]:
    if isinstance(block, ToolCall):
        yield Text(_write_call(block.name, block.arguments, layouts.get(block.name, _NO_LAYOUT)))
    elif isinstance(block, ToolResult):
        yield Note(f"{'Error' if block.is_error else 'Result'}: {block.text}")
        yield from block.images
    else:
        yield block


def _write_call(name: str, values: Json, layout: Layout) -> str:
    lines = [MARK + name]
    known = [argument for argument in layout.arguments.values() if argument.name in values]
    unknown = [Argument(key, {}, False, "json") for key in values if key not in layout.arguments]
    for argument in [*known, *unknown]:
        value = values[argument.name]
        if argument.form == "json" or not isinstance(value, str):
            lines.append(f"{argument.name}: {json_text(value)}")
        elif argument.form == "fence" or "\n" in value or not value or value != value.strip():
            label = [] if argument is layout.unlabelled else [f"{argument.name}:"]
            lines += [*label, fenced(value if argument.keeps_final_newline or not value else value + "\n")]
        elif argument is layout.headline:
            lines[0] += f" {value}"
        else:
            lines.append(f"{argument.name}: {value}")
    return "\n".join(lines)


def _describe(tool: Tool, layout: Layout) -> str:
    lines = [tool.description, MARK + tool.name]
    for argument in layout.arguments.values():
        placeholder = _placeholder(argument)
        if argument is layout.headline:
            lines[1] += f" {placeholder}"
        elif argument.required and argument.form == "fence":
            lines += [*([] if argument is layout.unlabelled else [f"{argument.name}:"]), fenced(placeholder)]
        else:
            line = f"{argument.name}: {placeholder}"
            lines.append(line if argument.required else f"[{line}]")
    return "\n".join(filter(None, lines))


def _placeholder(argument: Argument) -> str:
    schema = {key: value for key, value in argument.schema.items() if key != "description"}
    if isinstance(schema.get("enum"), list):
        shape = "|".join(map(str, schema["enum"]))
    elif schema.get("type") in ("string", "integer", "number", "boolean"):
        shape = argument.name if schema["type"] == "string" else schema["type"]
    else:
        shape = f"JSON {json_text(schema)}"
    description = argument.schema.get("description")
    return f"<{shape}: {description}>" if description else f"<{shape}>"
