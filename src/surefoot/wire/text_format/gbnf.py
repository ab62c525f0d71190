"""The grammar that holds a reply to the text format, in llama.cpp's GBNF."""

from importlib.resources import files

from surefoot.json_schema import properties_of, required_of
from surefoot.messages import Conversation, Json, Tool, json_text
from surefoot.wire.text_format.layout import ANSWER, FENCE, MARK, MARKDOWN, Argument, Layout, layout_of

_COMMON_RULES = files(__package__).joinpath("common.gbnf").read_text("utf-8")
_DEEPEST_SCHEMA = 4  # below this any JSON will do; the guard validates the rest


def grammar(conversation: Conversation) -> str | None:
    if not conversation.tools:
        return None
    choice = conversation.tool_choice
    calls = [_call(tool) for tool in conversation.tools if not choice.only or tool.name in choice.only]
    answer = "" if conversation.prefill else literal(ANSWER)
    if choice.mode == "none" or not calls:
        return f"root ::= {answer} prose\n{_COMMON_RULES}"
    # One call a reply: allowed a second, a model that was never trained on tools goes on making them up.
    root = "call" if choice.mode == "required" else f"call | {answer} (prose | paragraphs call)"
    return f"root ::= {root}\ncall ::= {_either(calls)}\n{_COMMON_RULES}"


def fence_grammar(title: str, language: str, like: str, body: str = "") -> str:
    """A reply that is a title line and one fence, wide enough to hold a text such as `like`, or else `body`."""
    fence, any_code = (FENCE + "`", "wide-code") if FENCE in like else (FENCE, "code")
    opening = literal(f"{title}\n{fence}{language}\n")
    return f'root ::= {opening} {body or any_code} "{fence}"\n{_COMMON_RULES}'


def _call(tool: Tool) -> str:
    layout = layout_of(tool)
    arguments = list(layout.arguments.values())
    forms = [[_argument(each, layout, "fence") for each in arguments]]
    if layout.headline and any(each.form == "fence" for each in arguments):
        path = f'" " no-placeholder {_either([literal(suffix) for suffix in MARKDOWN])}'
        forms.append([path, *(_argument(each, layout, "markdown-fence") for each in arguments[1:])])
    return " | ".join(" ".join([literal(MARK + tool.name), *parts]) for parts in forms)


def _argument(argument: Argument, layout: Layout, fence: str) -> str:
    label = literal(f"\n{argument.name}:")
    on_one_line = f'{"" if argument is layout.headline else label} " " {_one_line(argument)}'
    in_a_fence = rf'{"" if argument is layout.unlabelled else label} "\n" {fence}'
    forms = {"fence": [in_a_fence], "line or fence": [on_one_line, in_a_fence]}.get(argument.form, [on_one_line])
    return _either(forms) + ("" if argument.required else "?")


def _one_line(argument: Argument) -> str:
    if argument.form == "json":
        return _json(argument.schema, _DEEPEST_SCHEMA)
    options = argument.schema.get("enum")
    if options and isinstance(options, list):
        return _either([literal(str(option)) for option in options])
    return "words" if argument.name.lower().endswith("pattern") else "no-placeholder"


def _json(schema: Json, depth: int) -> str:
    kind, options, items = schema.get("type"), schema.get("enum"), schema.get("items")
    if options and isinstance(options, list):
        return _either([literal(json_text(option)) for option in options])
    if kind in ("string", "integer", "number", "boolean"):
        return str(kind)
    if kind == "array" and depth and isinstance(items, dict):
        # The item is spelt once, so that nested arrays do not double the grammar.
        return f'"[" ({_json(items, depth - 1)} comma?)* "]"'
    if kind == "object" and depth and (required := required_of(schema)):
        properties = properties_of(schema)
        members = [
            f'{literal(json_text(name))} ":" " "? {_json(properties.get(name, {}), depth - 1)}' for name in required
        ]
        optional = " (comma member)*" if properties.keys() - required else ""
        return f'"{{" {" comma ".join(members)}{optional} "}}"'
    return str(kind) if kind in ("array", "object") else "value"


def _either(options: list[str]) -> str:
    return f"({' | '.join(options)})"


def literal(text: str) -> str:
    return '"' + "".join(f"\\x{ord(c):02x}" if c < " " or c in '"\\' else c for c in text) + '"'
