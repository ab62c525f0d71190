"""The coding agent from Python.

    import asyncio
    from surefoot import api

    ended = asyncio.run(api.run("Fix the failing test", "my-project", verify="pytest -q"))
    print(ended.outcome, ended.answer)

Keyword arguments are settings by their flat names. They beat the variables and the file, as flags do.
"""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from surefoot.agent import Agent, events
from surefoot.agent.mcp_tools import open_mcp_tools
from surefoot.agent.permissions import Approval, Approve, Check
from surefoot.agent.tools.base import AgentTool, Output
from surefoot.connect import connect
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.messages import Tool
from surefoot.settings import Settings
from surefoot.settings.trust import project_settings

__all__ = ["Agent", "AgentTool", "Approval", "Output", "Tool", "events", "open_agent", "run"]


@asynccontextmanager
async def open_agent(
    project: str | Path = ".",
    *,
    approve: Approve | None = None,
    check: Check | None = None,
    tools: Sequence[AgentTool] = (),
    **settings: object,
) -> AsyncIterator[Agent]:
    """An agent on `upstream`, or else on the embedded engine, which runs for as long as the context."""
    folder = Path(project).resolve()
    loaded = project_settings(settings, folder, logging.getLogger("surefoot.trust").warning)
    async with assemble(folder, loaded, approve=approve, check=check, tools=tools) as agent:
        yield agent


@asynccontextmanager
async def assemble(
    project: Path,
    settings: Settings,
    reporter: Reporter = SILENT,
    *,
    approve: Approve | None = None,
    check: Check | None = None,
    tools: Sequence[AgentTool] = (),
) -> AsyncIterator[Agent]:
    """What every front does with loaded settings: start the MCP servers, connect, and say what the extras cost."""
    async with (
        open_mcp_tools(settings.agent.mcp_servers, project) as served,
        connect(settings, reporter) as backends,
    ):
        agent = Agent(backends[0], project, settings, approve=approve, check=check, tools=[*tools, *served])
        if costs := [f"{name} {tokens:,}" for name, tokens in agent.extras.items()]:
            reporter.notice(f"Extra tokens in every request: {', '.join(costs)}.")
        yield agent


async def run(task: str, project: str | Path = ".", **settings: object) -> events.TurnEnded:
    """One headless turn in a new conversation."""
    async with open_agent(project, approve=None, check=None, tools=(), **settings) as agent:
        (ended,) = [event async for event in agent.turn(task) if isinstance(event, events.TurnEnded)]
    return ended
