import pytest

from surefoot.context.estimate import preamble_tokens
from tests.agent.harness import DONE, commit_all, git, make_agent, notes, turn
from tests.support.scripted import ScriptedBackend, calls


async def first_request(project, task="Do the task.", window=32768, piped="", **settings):
    await turn(make_agent(backend := ScriptedBackend(DONE, window=window), project, **settings), task, piped=piped)
    return backend.requests[0]


@pytest.fixture
def changed_repository(project):
    (project / "data.txt").write_text("old\n")
    commit_all(project)
    (project / "data.txt").write_text("a changed line\n" * 5000)


async def test_the_fixed_prompt_is_at_most_1200_tokens_with_every_tool(project):
    request = await first_request(project, subagent=True)
    assert preamble_tokens(request) <= 1200
    required = [(tool.name, *tool.schema["required"]) for tool in request.tools[:4]]
    assert required == [
        ("read", "path"),
        ("write", "path", "content"),
        ("edit", "path", "old", "new"),
        ("bash", "command"),
    ]


@pytest.mark.parametrize(("window", "least", "most"), [(131072, 3000, 4000), (8192, 500, 1100)])
async def test_the_git_diff_has_a_budget_that_shrinks_with_the_window(project, changed_repository, window, least, most):
    diff = notes(await first_request(project, window=window)).partition("Uncommitted changes:\n")[2]
    assert "+a changed line" in diff and least < len(diff) <= most


async def test_a_budget_of_zero_omits_the_snapshot(project, changed_repository):
    assert notes(await first_request(project, git_diff_chars=0)) == ""


async def test_each_prompt_extends_the_last_while_the_repository_changes(project, changed_repository):
    backend = ScriptedBackend(calls("write", path="new.txt", content="x"), DONE)
    await turn(agent := make_agent(backend, project))
    await turn(agent, "And more.")
    first, second, third = backend.requests
    assert first.system == third.system == (await first_request(project)).system
    assert first.messages == third.messages[:1] and second.messages == third.messages[:3]
    assert notes(third) == notes(first)


async def test_the_snapshot_runs_nothing_that_the_repository_configures(project, changed_repository):
    (project / ".gitattributes").write_text("* filter=odd diff=odd\n")
    for key in ("core.fsmonitor", "filter.odd.clean", "filter.odd.process", "diff.odd.textconv", "diff.external"):
        git(project, "config", key, "touch ran; cat")
    git(project, "config", "filter.odd.required", "true")
    assert "+a changed line" in notes(await first_request(project))
    assert not (project / "ran").exists()


async def test_agents_md_comes_before_claude_md_and_within_a_budget(project):
    (project / "CLAUDE.md").write_text("Use spaces.")
    (project / "AGENTS.md").write_text("\n")  # an empty one does not count
    assert "Use spaces." in (await first_request(project)).system
    (project / "AGENTS.md").write_text("Use tabs.\n" * 10_000)
    system = (await first_request(project, window=8192)).system
    assert "Use tabs." in system and "Use spaces." not in system and len(system) < 4000


@pytest.mark.parametrize("content", [b"Use tabs.\0", "Use tabs.".encode("utf-16")], ids=["nul", "utf-16"])
async def test_the_user_is_told_once_of_instructions_that_cannot_be_read(project, caplog, content):
    (project / "AGENTS.md").write_bytes(content)
    (project / "CLAUDE.md").write_text("Use spaces.")
    assert "Use spaces." in (await first_request(project, "Why?", guide="on")).system
    (warning,) = caplog.messages
    assert "AGENTS.md" in warning and "UTF-8" in warning


async def test_small_named_files_are_attached_and_a_large_one_is_explained(project):
    for name, content in {"a.py": "A = 1\n", "my notes.md": "NOTES", "todo": "TODO", "big.py": "B" * 50_000}.items():
        (project / name).write_text(content)
    attached = notes(await first_request(project, 'Read @"my notes.md", @todo and @big.py, then fix a.py.'))
    assert all(part in attached for part in ("```\nA = 1\n```", "NOTES", "TODO", "big.py was not attached"))


async def test_nothing_is_attached_through_a_link_out_of_the_project(project, caplog):
    (project.parent / "secret").write_text("SECRET")
    for name in ("a.py", "AGENTS.md"):
        (project / name).symlink_to("../secret")
    assert "SECRET" not in repr(await first_request(project, "Fix a.py and @../secret"))
    assert "AGENTS.md: it is a link" in caplog.text


async def test_long_piped_input_keeps_both_ends_and_is_not_the_users_instruction(project):
    request = await first_request(project, "Why?", window=8192, piped="FIRST\n" + "noise\n" * 100_000 + "LAST\n")
    assert "FIRST" in notes(request) and "LAST" in notes(request) and request.messages[0].text == "Why?"
