from typing import Annotated, Literal

from msgspec import Meta

from surefoot.messages import Value


class GuardSettings(Value):
    """Checking the model's replies."""

    guard: Annotated[bool, Meta(description="Check replies. Off passes them through, as a plain proxy would.")] = True
    retries: Annotated[int, Meta(ge=0, le=10, description="How often to ask again after a malformed reply.")] = 2
    reasoning_fallback: Annotated[
        Literal["off", "sanitized", "visible"],
        Meta(description="Show the reasoning when the reply is otherwise empty."),
    ] = "off"
    min_tool_tokens: Annotated[
        int, Meta(ge=0, description="The least max_tokens on a client's turn with tools, capped by the window.")
    ] = 4096
    tool_thinking: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="Thinking budget in tokens on a turn with tools; 0 turns it off. Default: the client's."),
    ] = None
    analysis_route: Annotated[
        bool, Meta(description="Allow only read-only tools while the request asks for analysis and no action.")
    ] = False


class HookSettings(Value):
    """The hook for Claude Code."""

    deny_commands: Annotated[
        tuple[str, ...], Meta(description="A command that `surefoot hook` blocks, such as 'terraform apply'.")
    ] = ()
