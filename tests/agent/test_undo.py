import os

import pytest

from surefoot.agent.events import ToolStarted
from surefoot.agent.undo import scan
from surefoot.agent.undo.restore import last_diff, undo
from tests.agent.harness import DONE, commit_all, git, make_agent, notes, results, turn, until
from tests.support.scripted import ScriptedBackend, calls

pytestmark = pytest.mark.usefixtures("sandbox")


def tree(project):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()

    return {path: (path.lstat().st_mode, content(path)) for path in project.rglob("*")}


@pytest.fixture(autouse=True)
def files(project):
    (project / "sub").mkdir()
    for name in ("a", "b", "sub/c", ".env"):
        (project / name).write_bytes(name.encode() + b"\r\n")
    (project / ".gitignore").write_text(".env\n")
    (project / "link").symlink_to("a")


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> a; rm b .env; mkdir -p new/deep; echo x > new/deep/d",
        "chmod +x a; ln -sf b link; mv sub moved",
        "rm -r sub a; echo x > sub; mkdir a; echo x > a/inner",
        "rm -r sub; ln -s .. sub",
        "cp -p a keep; printf 'z\\r\\n' > a; touch -r keep a; rm keep",
        "printf x > $'odd\\xff name'",
    ],
)
async def test_undo_takes_back_what_a_command_did(project, command):
    before = tree(project)
    (result,) = await results(project, calls("bash", command=command))
    assert not result.is_error and tree(project) != before
    assert not undo(project).kept and tree(project) == before


async def test_undo_takes_back_a_mix_of_tools_and_leaves_git_alone(project):
    commit_all(project)
    (project / "b").write_text("staged")
    git(project, "add", "b")
    before = tree(project)
    await results(
        project,
        calls("edit", path="a", old="a", new="one"),
        calls("bash", command="echo two >> a; rm b"),
        calls("write", path="new/file", content="x"),
        calls("edit", path="a", old="one", new="three"),
    )
    assert "-a\n+three\n+two\n" in last_diff(project)
    assert undo(project).restored == ["a", "b", "new/file"] and tree(project) == before


async def test_undo_leaves_later_edits_alone(project):
    await results(project, calls("bash", command="echo x > a; echo x > b; mkdir new; echo x > new/d"))
    for name in ("a", "sub/c", "new/mine"):
        (project / name).write_text("mine")
    undone = undo(project)
    assert (undone.restored, list(undone.kept)) == (["b", "new/d"], ["a"])
    assert {(project / name).read_text() for name in ("a", "sub/c", "new/mine")} == {"mine"}


async def test_undo_keeps_what_the_user_changed_between_two_commands(project):
    agent = make_agent(ScriptedBackend(*(calls("bash", command=f"echo {n} >> a") for n in (1, 2)), DONE), project)
    async for event in agent.turn("Do the task."):
        if isinstance(event, ToolStarted) and "2" in event.call.arguments["command"]:
            await until(lambda: "+1" in last_diff(project))
            (project / "a").write_text("mine\n")
            (project / "b").write_text("mine\n")
    undo(project)
    assert (project / "a").read_text() == (project / "b").read_text() == "mine\n"


async def test_each_undo_goes_one_turn_back_and_the_model_is_told(project):
    replies = [reply for n in (1, 2) for reply in (calls("write", path="new", content=f"{n}"), DONE)]
    agent = make_agent(ScriptedBackend(*replies), project)
    for task in ("One.", "Two.", "Change nothing."):
        await turn(agent, task)
    assert agent.undo().restored == ["new"] and (project / "new").read_text() == "1"
    assert agent.undo().restored == ["new"] and not (project / "new").exists()
    assert not agent.undo().restored and "undid" in notes(agent)


async def test_a_command_that_can_change_nothing_copies_nothing(project, home):
    (result,) = await results(project, calls("bash", command="cat a"), permissions="read-only")
    assert not result.is_error and not list(home.rglob("undo.sqlite"))


async def test_undo_never_deletes_the_only_copy_of_a_file_too_large_to_keep(project, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 100)
    (project / "large").write_bytes(content := os.urandom(200))
    await results(project, calls("bash", command="mv large moved"))
    assert set(undo(project).kept) == {"large", "moved"} and (project / "moved").read_bytes() == content
