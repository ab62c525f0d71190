"""A conversation about one project folder: what a front needs, and nothing about how it is shown."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from surefoot.agent import git, prompt, subagent
from surefoot.agent.events import AgentEvent, Compacted, TurnEnded
from surefoot.agent.guide import guided
from surefoot.agent.hooks import Hooks
from surefoot.agent.limits import Limits
from surefoot.agent.loop import run_loop
from surefoot.agent.model import Model
from surefoot.agent.permissions import Approve, Check, Gate
from surefoot.agent.sandbox import Sandbox
from surefoot.agent.sessions import find_session, sessions_folder, undo
from surefoot.agent.toolbox import BUILT_IN_SPECS, Toolbox
from surefoot.agent.tools.base import AgentTool
from surefoot.agent.transcript import Said, Session, Transcript, TurnOpened, list_sessions
from surefoot.agent.undo import restore
from surefoot.agent.undo.recorder import Recorder
from surefoot.agent.window import COMPACT_AT
from surefoot.agent.wording import say
from surefoot.agent.workspace import Workspace
from surefoot.backend.base import Backend
from surefoot.context.estimate import estimate_text, preamble_tokens
from surefoot.errors import SurefootError
from surefoot.messages import Conversation, Message, Sampling, Tool, Value, new_id
from surefoot.settings import Settings


class ContextUse(Value):
    """In tokens. The parts are estimates."""

    window: int
    used: int
    compacts_at: int
    system: int
    tools: dict[str, int]
    model: str


def _tokens_of(tool: Tool) -> int:
    return preamble_tokens(Conversation((), tools=(tool,)))


class Agent:
    """Without `approve`, whatever would ask is refused. `tools` come on top of the built-in ones."""

    def __init__(
        self,
        backend: Backend,
        project: Path,
        settings: Settings,
        *,
        approve: Approve | None = None,
        check: Check | None = None,
        tools: Sequence[AgentTool] = (),
        sampling: Sampling | None = None,
    ) -> None:
        if not project.is_dir():
            raise SurefootError(f"the project folder {project} does not exist")
        self.project = project.resolve()
        self._backend = backend
        self._settings = settings
        self._gate = Gate(self.project, settings.agent.permissions, approve, check)
        self._hooks = Hooks(settings.agent.hooks, self._gate)
        self._added = tuple(tools)
        self._sampling = sampling or Sampling()
        self._folder = sessions_folder(self.project)
        self._transcript = Transcript(self._folder)
        self._model: Model | None = None

    @property
    def session(self) -> str:
        return self._transcript.id

    @property
    def messages(self) -> Sequence[Message]:
        """The conversation as the model now sees it."""
        return self._transcript.messages

    @property
    def extras(self) -> dict[str, int]:
        """About how many tokens each opt-in part adds to every request."""
        costs = {"hooks": 0} if self._settings.agent.hooks else {}
        if self._settings.agent.subagent:
            costs["subagent tool"] = _tokens_of(subagent.SPEC)
        for tool in self._added:
            source = tool.source or tool.spec.name
            costs[source] = costs.get(source, 0) + _tokens_of(tool.spec)
        return costs

    async def turn(self, task: str = "", piped: str = "") -> AsyncGenerator[AgentEvent, None]:
        """Work on `task`, or with none, go on with the last turn. Cancelling at any point keeps the conversation."""
        with self._transcript.writing():
            turn = self._open_turn(task, piped) if task else self._reopen_turn()
            if (closed := self._transcript.closed) and closed.outcome == "done":
                yield TurnEnded("done", closed.answer, steps=0)
                return
            snapshot, model = await asyncio.gather(self._snapshot(), self._current_model())
            with self._workspace(turn.id, await self._limits()) as workspace:
                self._send_tasks(workspace, snapshot)
                replier = await guided(model, self._backend, workspace, self._settings)
                async with aclosing(run_loop(replier, self._toolbox(workspace, model))) as events:
                    async for event in events:
                        yield event

    async def opening(self, task: str) -> Conversation:
        """The first request that `task` would make in a new conversation. Nothing is sent or recorded."""
        first = prompt.opening(task, "", await self._snapshot(), self._gate.boundary, await self._limits())
        return replace((await self._current_model()).blank, messages=(first.message,))

    async def compact(self) -> Compacted | None:
        """`None` if there is nothing to gain."""
        if not self.messages:
            return None
        with self._transcript.writing():
            self._transcript.abandon_calls()
            return await (await self._current_model()).window.compact()

    async def context_use(self) -> ContextUse:
        model, server = await self._current_model(), await self._backend.capabilities()
        if self.messages:
            await model.window.measure()
        return ContextUse(
            window=server.window,
            used=model.window.used or preamble_tokens(model.blank),
            compacts_at=int(server.window * COMPACT_AT),
            system=estimate_text(model.blank.system),
            tools={tool.name: _tokens_of(tool) for tool in model.blank.tools},
            model=server.model,
        )

    def undo(self) -> restore.Undone:
        return undo(self.project, self._transcript)

    def diff(self) -> str:
        """What `undo` would take back."""
        return restore.last_diff(self.project)

    def sessions(self) -> list[Session]:
        """This project's conversations, newest first."""
        return list_sessions(self._folder)

    def resume(self, session: str = "") -> None:
        """Take up a stored conversation; by default the newest."""
        self._transcript, self._model = Transcript(self._folder, find_session(self.project, session)), None

    def clear(self) -> None:
        """Start a new conversation. The old one stays on disk."""
        self._transcript, self._model = Transcript(self._folder), None

    def _open_turn(self, task: str, piped: str) -> TurnOpened:
        self._transcript.abandon_calls()
        self._transcript.add(turn := TurnOpened(new_id("turn_"), task, piped))
        return turn

    def _reopen_turn(self) -> TurnOpened:
        if not self._transcript.turn:
            raise SurefootError("there is no turn to continue; give a task")
        if (closed := self._transcript.closed) and closed.outcome == "incomplete":
            self._transcript.note(say("nudge_resume"))
        return self._transcript.turn

    async def _limits(self) -> Limits:
        return Limits.of((await self._backend.capabilities()).window, self._settings.agent)

    async def _snapshot(self) -> git.Snapshot | None:
        """Taken once, for the first message, so that it never moves the prompt's prefix."""
        return await git.snapshot(self.project) if self._settings.agent.git_diff_chars and not self.messages else None

    async def _current_model(self) -> Model:
        if not self._model:
            base = prompt.fixed_text(native_tools=(await self._backend.capabilities()).tools)
            system = prompt.system_text(base, self._gate.boundary, await self._limits())
            optional = [subagent.SPEC] if self._settings.agent.subagent else []
            tools = (*BUILT_IN_SPECS, *optional, *(tool.spec for tool in self._added))
            blank = Conversation((), system, tools, sampling=self._sampling)
            self._model = Model(self._backend, self._settings.guard, blank, self._transcript)
        return self._model

    def _toolbox(self, workspace: Workspace, model: Model) -> Toolbox:
        optional = [subagent.subagent_tool(workspace, model)] if self._settings.agent.subagent else []
        return Toolbox(workspace, [*optional, *self._added])

    @contextmanager
    def _workspace(self, turn: str, limits: Limits) -> Iterator[Workspace]:
        with (
            TemporaryDirectory(prefix="surefoot-", ignore_cleanup_errors=True) as scratch,
            closing(Recorder(self._gate.boundary, turn)) as recorder,
        ):
            sandbox = Sandbox(self._gate.boundary, Path(scratch).resolve())
            yield Workspace(self._settings.agent, limits, self._gate, sandbox, recorder, self._transcript, self._hooks)

    def _send_tasks(self, workspace: Workspace, snapshot: git.Snapshot | None) -> None:
        """There is more than one if the backend was out of reach when an earlier task was given."""
        for waiting in list(self._transcript.unsent):
            first = prompt.opening(waiting.task, waiting.piped, snapshot, self._gate.boundary, workspace.limits)
            self._transcript.add(Said(first.message))
            for path, file in first.attached.items():
                workspace.note_seen(path, file)
            snapshot = None
