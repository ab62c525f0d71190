"""The loop. Its next move follows from the transcript alone, so resuming after a crash is the same as going on."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import count

from surefoot.agent.events import AgentEvent, Outcome, ToolStarted, TurnEnded
from surefoot.agent.model import Replier
from surefoot.agent.referee import Referee
from surefoot.agent.toolbox import Toolbox
from surefoot.agent.transcript import TurnClosed


async def run_loop(model: Replier, toolbox: Toolbox) -> AsyncGenerator[AgentEvent, None]:
    """Run the model's calls and ask it again, until it gives an answer that may stand or the steps run out."""
    transcript, referee = toolbox.workspace.transcript, Referee(toolbox.workspace)
    outcome: Outcome = "max_steps"
    for steps in count():
        for call in transcript.unanswered():
            yield ToolStarted(call)
            yield referee.follow(await toolbox.answer(call))

        if transcript.answer is not None:
            verdict = await referee.judge(transcript.answer)
            if verdict.event:
                yield verdict.event
            if verdict.outcome:
                outcome = verdict.outcome
                break

        if steps == toolbox.workspace.settings.max_steps:
            break
        async with aclosing(model.ask()) as reply:
            async for event in reply:
                yield referee.follow(event)

    answer = transcript.answer or ""
    transcript.add(TurnClosed(outcome, answer))
    yield TurnEnded(outcome, answer, steps)
