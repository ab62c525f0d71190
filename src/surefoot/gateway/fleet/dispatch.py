"""Takes one turn through the backends that may answer it, until one does."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from surefoot.backend.pool import Itinerary, Member, Pool
from surefoot.errors import BackendError
from surefoot.gateway.fleet.outlet import Outlet
from surefoot.gateway.outcome import Outcome, Stopwatch
from surefoot.messages import Conversation, Event, TextDelta, ThinkingDelta
from surefoot.settings.guard import GuardSettings
from surefoot.turn import run_turn

_WORDS = (TextDelta, ThinkingDelta)


async def dispatch(
    conversation: Conversation,
    key: str,
    pool: Pool,
    canary: Member | None,
    settings: GuardSettings,
    report: Callable[[Outcome], None],
) -> AsyncGenerator[Event, None]:
    """Try the canary, if there is one, and then the pool. Every attempt is reported, however it ends."""
    # Another model can take up prose in mid-reply, but not JSON.
    outlet = Outlet(live=conversation.live and not (canary and conversation.reply_schema))
    itinerary = Itinerary(pool, key)
    first_try: Outcome | None = None
    while True:
        member = canary.take() if canary else await itinerary.next()
        outlet.begin_attempt(on_trial=bool(canary))
        stopwatch, failure = Stopwatch(), None
        try:
            if canary and canary.problem:  # a canary that is down is charged with the turns that it misses
                raise canary.problem.with_traceback(None)
            async with aclosing(run_turn(member.backend, conversation, settings, last_resort=not canary)) as events:
                event: Event | None = await member.unless_hung(anext(events), instead=pool)
                member.capabilities = await member.backend.capabilities()
                while event:
                    if outlet.is_direct and type(event) in _WORDS:  # nearly every token, so spare it two calls
                        yield event
                    else:
                        stopwatch.note(event)
                        for passed in outlet.feed(event):
                            yield passed
                    event = await anext(events, None)
            if not outlet.is_withheld:
                return
        except BackendError as problem:
            failure = problem
            member.failed(problem)
            if outlet.is_committed:
                raise
            if not canary:
                itinerary.rule_out(member, problem)
        finally:
            member.release()
            outcome = stopwatch.stop(key, member, failure, first_try)
            report(outcome)
        canary, first_try = None, first_try or outcome
