"""The built-in workloads: what the coding agent would send, with its own system prompt and tools.

A class must be the work that its name says, whatever a weak model would rather do, so each turn names its tool with
`tool_choice`. The arguments are the model's own.
"""

import shutil
from functools import partial
from pathlib import Path
from random import Random
from string import Template
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from surefoot.agent import Agent
from surefoot.agent.records import records_folder
from surefoot.backend.base import Backend
from surefoot.lab.workloads import CLASSES, Workload, checks, digest
from surefoot.lab.workloads.sources import Module, material, write_module
from surefoot.messages import Conversation, Message, Sampling, ToolCall, ToolChoice, ToolResult, Value, user
from surefoot.settings import Settings
from surefoot.settings.agent import AgentSettings

_TOKENS_PER_FUNCTION = 85  # about
_FUNCTIONS_PER_FILE = 6


class Size(Value):
    name: str
    repeats: int
    edit_functions: int  # in the file that is edited
    rewrite_functions: int
    prose_tokens: int
    context_tokens: int  # of files read before the long-context question


QUICK = Size("quick", repeats=3, edit_functions=2, rewrite_functions=3, prose_tokens=48, context_tokens=600)
FULL = Size("full", repeats=4, edit_functions=3, rewrite_functions=6, prose_tokens=96, context_tokens=1500)


class Turns(Value):
    """A repeat has the same shape under every seed; the seed draws its names and its subjects."""

    size: Size
    seed: int

    @property
    def digest(self) -> str:
        return digest([material(), replace(self.size, repeats=0)])

    async def make(self, kind: str, repeat: int, backend: Backend) -> Workload:
        stock, size = material(), self.size
        if kind == "prose":
            request = _request(kind, topic=self._pick(stock.topics, repeat))
            return Workload(kind, repeat, _limit(await opening(backend, request), size.prose_tokens))
        if kind == "new_code":
            function = self._pick(stock.new_code, repeat)
            name = function.partition("(")[0]
            turn = await opening(backend, _request(kind, path=f"{name}.py", function=function))
            return Workload(kind, repeat, _limit(turn, 4 * size.prose_tokens, "write"), partial(checks.defines, name))
        if kind == "long_context":
            return await self._long_context(repeat, backend)
        functions = size.rewrite_functions if kind == "rewrite" else size.edit_functions
        module = self._module(kind, repeat, functions)
        request = _request(kind, path=module.path, change=module.change, group=self._pick(stock.groups, repeat))
        turn = await opening(backend, request, None if kind == "tool_call" else module)
        whole_file = len(module.text) // 2  # tokens, with room to spare
        tool, check, tokens = {
            "tool_call": ("read", checks.reads, 96),
            "edit": ("edit", checks.edits, 2 * whole_file),
            "rewrite": ("write", checks.rewrites, whole_file),
        }[kind]
        return Workload(kind, repeat, _limit(turn, tokens, tool), partial(check, module))

    async def _long_context(self, repeat: int, backend: Backend) -> Workload:
        functions = max(1, self.size.context_tokens // _TOKENS_PER_FUNCTION)
        starts = range(0, functions, _FUNCTIONS_PER_FILE)
        modules = [
            self._module("long_context", repeat, min(_FUNCTIONS_PER_FILE, functions - start), index)
            for index, start in enumerate(starts)
        ]
        turn = await opening(backend, _request("survey"))
        history = list(turn.messages)
        for index, module in enumerate(modules):
            call = ToolCall(f"call{index:05}", "read", {"path": module.path})
            history += [Message("assistant", (call,)), Message("user", (ToolResult(call.id, module.text),))]
        first = modules[0]
        history.append(
            user(_request("long_context", constant=first.constant, path=first.path, function=first.function))
        )
        turn = _limit(replace(turn, messages=tuple(history)), self.size.prose_tokens)
        return Workload("long_context", repeat, turn, partial(checks.recalls, first))

    def _module(self, kind: str, repeat: int, functions: int, index: int = 0) -> Module:
        items = material().items
        item = self._pick(items, repeat + CLASSES.index(kind) * len(items) // len(CLASSES) + 7 * index)
        if generation := index // len(items):
            item = f"v{generation + 1}_{item}"
        return write_module(item, functions, repeat, Random(f"{self.seed} {kind} {repeat} {index}"))

    def _pick(self, choices: list[str], number: int) -> str:
        """No choice comes twice before all have come once."""
        return Random(self.seed).sample(choices, len(choices))[number % len(choices)]


def new_seed() -> int:
    return Random().getrandbits(24)


async def opening(backend: Backend, request: str, module: Module | None = None) -> Conversation:
    """The agent's first request in a project that holds only `module`."""
    with TemporaryDirectory(prefix="surefoot-bench-") as name:
        project = Path(name).resolve()
        if module:
            (project / module.path).write_text(module.text, "utf-8")
        try:
            return await Agent(backend, project, Settings(agent=AgentSettings(git_diff_chars=0))).opening(request)
        finally:
            shutil.rmtree(records_folder(project))


def _request(kind: str, **facts: str) -> str:
    return Template(material().requests[kind]).substitute(facts)


def _limit(turn: Conversation, tokens: int, tool: str = "") -> Conversation:
    choice = ToolChoice("required", (tool,), parallel=False) if tool else ToolChoice("none")
    return replace(turn, tool_choice=choice, sampling=greedy(tokens))


def greedy(tokens: int) -> Sampling:
    """So that every profile is asked for the same reply. Thinking would turn each class into prose."""
    return Sampling(max_tokens=tokens, temperature=0, thinking=0)
