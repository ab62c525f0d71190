"""One guarded turn: the core that the gateway, the agent and the lab share."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from surefoot.backend.base import Backend
from surefoot.errors import BackendError
from surefoot.guard.ladder import Ladder
from surefoot.guard.unguarded import Unguarded
from surefoot.messages import Conversation, Event
from surefoot.settings.guard import GuardSettings


async def run_turn(
    backend: Backend, conversation: Conversation, settings: GuardSettings, *, last_resort: bool = True
) -> AsyncGenerator[Event, None]:
    """Ask until the reply is sound or the retries run out.

    Yields one `Started`, prose as it arrives, the valid calls, and one `Finished`; or raises a `BackendError`.
    Without `last_resort`, a turn whose retries ran out adds no closing words: the caller has another backend to ask.
    """
    guard = (
        Ladder(conversation, await backend.capabilities(), settings, last_resort=last_resort)
        if settings.guard
        else Unguarded(conversation)
    )
    first_prompt, trimmed_tokens = await backend.fit(guard.prompt)
    prompt = first_prompt
    while not guard.done:
        try:
            if guard.retrying:
                prompt, _ = await backend.fit(guard.prompt)
            async with aclosing(backend.generate(prompt)) as reply:
                async for raw in reply:
                    for event in guard.feed(raw):
                        yield event
                    if guard.hopeless:
                        break
        except BackendError as error:
            guard.fail(error)
        for event in guard.settle():
            yield event

    prompt_tokens = guard.prompt_tokens or await backend.count(first_prompt)  # a stopped reply reports no usage
    for event in guard.conclude(prompt_tokens, trimmed_tokens):
        yield event
