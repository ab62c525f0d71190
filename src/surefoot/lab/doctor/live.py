"""Examines a running backend with three short requests."""

import os

from msgspec.structs import replace

from surefoot.backend.base import Backend
from surefoot.connect import connect
from surefoot.engine.reporter import Reporter
from surefoot.engine.setup import prepare
from surefoot.errors import BackendError, Garbled
from surefoot.lab.doctor.signatures import Diagnosis, Finding, finding
from surefoot.messages import Conversation, Finished, Message, Sampling, Text, Tool, ToolCall, ToolChoice, Usage, user
from surefoot.settings import Settings
from surefoot.settings.guard import GuardSettings
from surefoot.turn import run_turn

_LEAST_WINDOW = 8192
_PROBE_TOOL = Tool(
    "read_file",
    "Read a file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
_CALL_PROBE = Conversation(
    (user("Read the file notes.txt with your tool."),),
    tools=(_PROBE_TOOL,),
    tool_choice=ToolChoice(parallel=False),
    sampling=Sampling(max_tokens=256, temperature=0, thinking=0),
)

Verdict = Finding | str
"""A fault, or what was seen instead."""


async def diagnose_backends(settings: Settings, reporter: Reporter) -> dict[str, Diagnosis]:
    managed = not settings.backend.upstream
    instructions = await _instructions(settings, reporter)
    if not managed:  # a server that is down or loading is something to report, not to wait for
        settings = replace(settings, backend=replace(settings.backend, upstream_wait=0))
    diagnoses = {}
    async with connect(settings, reporter) as backends:
        for backend in backends:
            verdicts: list[Verdict] = []
            try:
                await backend.check()
                verdicts += [await _window(backend), await _template(backend, managed), instructions]
                verdicts.append(await _tool_calls(backend))
                verdicts.append(await _cache_reuse(backend))
            except BackendError as problem:
                verdicts.append(finding("unavailable", str(problem)))
            diagnoses[backend.name] = Diagnosis(
                tuple(verdict for verdict in verdicts if isinstance(verdict, str)),
                tuple(verdict for verdict in verdicts if isinstance(verdict, Finding)),
            )
    return diagnoses


async def _instructions(settings: Settings, reporter: Reporter) -> Verdict:
    if settings.backend.upstream:
        return "vector instructions: unknown; a server tells them only in its log, which --log reads"
    setup = await prepare(settings, reporter)
    if missing := setup.binary.missing_instructions(setup.hardware):
        return finding("vector-instructions", f"this CPU has {', '.join(missing)}, and {setup.binary.path} does not")
    return f"vector instructions: {' '.join(setup.binary.features) or 'unknown'}"


async def _window(backend: Backend) -> Verdict:
    window = (await backend.capabilities()).window
    if window < _LEAST_WINDOW:
        return finding("small-window", f"a slot holds {window} tokens; an agent needs {_LEAST_WINDOW} or more")
    return f"window: {window} tokens in a slot"


async def _template(backend: Backend, managed: bool) -> Verdict:
    if (await backend.capabilities()).tools:
        return "template: renders tools"
    if managed:  # only Surefoot talks to this server
        return "template: has no tools, so Surefoot's text format is used"
    return finding("no-tool-template", "the server reports a template that does not render tools")


async def _tool_calls(backend: Backend) -> Verdict:
    try:
        events = [event async for event in run_turn(backend, _CALL_PROBE, GuardSettings(retries=0, min_tool_tokens=0))]
    except Garbled as problem:
        return finding("malformed-call", str(problem))
    last = events[-1]
    assert isinstance(last, Finished)
    if last.stop_reason == "max_tokens":
        return "tool calls: unknown; the model was still writing at the token limit"
    if last.guard.malformed:
        return finding("malformed-call", f"the guard met: {', '.join(last.guard.repairs + last.guard.faults)}")
    if any(isinstance(event, ToolCall) for event in events):
        return "tool calls: a well-formed call came back"
    return "tool calls: unknown; the model answered in prose"


async def _cache_reuse(backend: Backend) -> Verdict:
    # Random words, so that an earlier examination's cache cannot answer for this one.
    opening = user(f"Remember these codes: {os.urandom(96).hex(' ', 4)}")
    first = await _usage(backend, opening)
    second = await _usage(backend, opening, Message("assistant", (Text("I will."),)), user("Thank you."))
    if second.cached_tokens is None:
        return "cache reuse: unknown; the server does not report cached tokens"
    reuse = f"a follow-up reused {second.cached_tokens} of the {first.input_tokens} tokens before it"
    if second.cached_tokens < first.input_tokens / 2:
        return finding("no-cache-reuse", reuse)
    return f"cache reuse: {reuse}"


async def _usage(backend: Backend, *messages: Message) -> Usage:
    reply = backend.generate(Conversation(messages, sampling=Sampling(max_tokens=1)))
    (finished,) = [event async for event in reply if isinstance(event, Finished)]
    return finished.usage
