"""What the agent tells its front. `run --json` prints these, so a class or field name is part of that format."""

from typing import Literal

from surefoot.messages import Finished, Progress, TextDelta, ThinkingDelta, ToolCall, ToolResult, Value


class ToolStarted(Value):
    call: ToolCall


class ToolFinished(Value):
    call: ToolCall
    result: ToolResult  # what the model reads
    diff: str = ""  # what the user sees of a write or an edit


Method = Literal["trim", "summary", "mechanical"]


class Compacted(Value):
    method: Method
    before: int  # tokens
    after: int


class Retrying(Value):
    """The request failed and is sent again. Text of the reply so far is void."""

    problem: str
    seconds: float


class Nudged(Value):
    text: str


class Verified(Value):
    passed: bool
    output: str


Outcome = Literal["done", "max_steps", "unverified", "incomplete"]


class TurnEnded(Value):
    """The last event of every turn that does not raise."""

    outcome: Outcome
    answer: str
    steps: int


AgentEvent = (
    Progress
    | TextDelta
    | ThinkingDelta
    | Finished  # of one reply; its calls follow as `ToolStarted` and `ToolFinished`
    | ToolStarted
    | ToolFinished
    | Compacted
    | Retrying
    | Nudged
    | Verified
    | TurnEnded
)
