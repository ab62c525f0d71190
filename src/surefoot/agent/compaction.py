"""Makes room in the window. Each candidate loses more than the one before, and the last needs no model."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence

from surefoot.agent.events import Method
from surefoot.agent.wording import say
from surefoot.context.budget import Budget
from surefoot.context.clip import head_and_tail
from surefoot.context.estimate import block_tokens
from surefoot.context.trim import Sizes, trim
from surefoot.messages import Block, Conversation, Message, Note, Text, ToolCall

History = Sequence[Message]
Summarise = Callable[[History], Awaitable[str]]

_SHORTEST_INSTRUCTION_CHARS = 200
_CALL_CHARS = 100


async def candidates(
    history: History, instructions: Sequence[str], room: int, summarise: Summarise
) -> AsyncGenerator[tuple[Method, History], None]:
    """Ever shorter histories that aim at `room` estimated tokens. The caller takes the first that really fits."""
    yield "trim", (trimmed := _trim_results(history, room))
    earlier, recent = _split(history)
    if earlier and (summary := await summarise(trimmed)):
        yield "summary", _rebuilt(instructions, summary, recent, room)
    for share in (1, 2, 4):
        yield "mechanical", _rebuilt(instructions, _listing(earlier), recent, room // share)
    yield "mechanical", _rebuilt(instructions, _listing(history), (), room // 4)


def tokens_in(history: History) -> int:
    return sum(block_tokens(block) for message in history for block in message.blocks)


def _trim_results(history: History, room: int) -> History:
    """Oldest first, and well below `room`, so that the cache is lost seldom. The last step has the first claim."""
    starts = [number for number, message in enumerate(history) if number == 0 or message.role == "assistant"]
    steps = [history[start:end] for start, end in zip(starts, [*starts[1:], len(history)], strict=True)]
    excess = tokens_in(history) - room // 2
    for number, step in enumerate(steps[:-1]):
        if excess > 0:
            steps[number] = _shrunk(step, 0)
            excess -= tokens_in(step) - tokens_in(steps[number])
    steps[-1] = _shrunk(steps[-1], max(room // 2, room - sum(map(tokens_in, steps[:-1]))))
    return [message for step in steps for message in step]


def _shrunk(step: History, tokens: int) -> History:
    return trim(Conversation(tuple(step)), Budget(tokens, tokens, tokens), Sizes(preamble=0))[0].messages


def _split(history: History) -> tuple[History, History]:
    """Before the last thing that the model or the user said, and from there on."""
    spoken = [number for number, message in enumerate(history) if message.role == "assistant" or message.text]
    return history[: spoken[-1]], history[spoken[-1] :]


def _rebuilt(instructions: Sequence[str], summary: str, recent: History, room: int) -> History:
    """The user's own words, then the summary as the program's, then the last step."""
    starts_with_task = bool(recent) and recent[0].role == "user"
    head = _within(instructions[:-1], room)
    if not starts_with_task:
        head.append(Text(instructions[-1]))
    if summary:
        head.append(Note(say("summary", summary=head_and_tail(summary, room // 2))))
    tail = [Message(m.role, tuple(_clipped(block, m, room // 2) for block in m.blocks)) for m in recent]
    return [*([Message("user", tuple(head))] if head else []), *_shrunk(tail, room // 2)]


def _clipped(block: Block, message: Message, chars: int) -> Block:
    """What trimming leaves alone, but for the user's words."""
    if isinstance(block, Note) or (isinstance(block, Text) and message.role == "assistant"):
        return type(block)(head_and_tail(block.text, chars))
    return block


def _within(instructions: Sequence[str], chars: int) -> list[Block]:
    """Word for word if they fit. Otherwise the longest are clipped, and only then are some from the middle left out."""
    longest = max(map(len, instructions), default=0)
    while longest > _SHORTEST_INSTRUCTION_CHARS and sum(min(len(text), longest) for text in instructions) > chars:
        longest = longest * 3 // 4
    kept = [head_and_tail(text, longest) for text in instructions]
    excess, left_out = sum(map(len, kept)) - chars, 0
    while excess > 0 and len(kept) > 2:
        excess -= len(kept.pop(1))
        left_out += 1
    blocks: list[Block] = [Text(text) for text in kept]
    if left_out:
        blocks.insert(1, Note(say("more_instructions", count=left_out)))
    return blocks


def _listing(history: History) -> str:
    """The earlier summary, and a line for each call and answer. Nudges and other notes are not carried over."""
    heading = say("summary", summary="")
    failed = {result.call_id for message in history for result in message.results if result.is_error}
    lines = []
    for message in history:
        for block in message.blocks:
            if isinstance(block, Note) and block.text.startswith(heading):
                lines.append(block.text.removeprefix(heading))
            elif isinstance(block, ToolCall):
                subject = str(next(iter(block.arguments.values()), ""))[:_CALL_CHARS]
                lines.append(
                    say("listed_failure" if block.id in failed else "listed", tool=block.name, subject=subject)
                )
        if message.role == "assistant" and not message.calls:
            lines.append(say("listed_answer", text=message.text[: 2 * _CALL_CHARS]))
    return "\n".join(lines)
