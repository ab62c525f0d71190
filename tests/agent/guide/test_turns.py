import pytest

from surefoot.agent.guide import project as guide_project
from surefoot.errors import Dropped
from tests.agent.guide.lamps import FIXED, LAMPS, TASK
from tests.agent.harness import DONE, make_agent, notes, turn
from tests.support.scripted import ScriptedBackend, says


def draft(text):
    return says(f"lamps.py\n```python\n{text}```")


def small_model(*replies):
    return ScriptedBackend(*replies, parameters=10**9)


@pytest.fixture
def lamps(project):
    (path := project / "lamps.py").write_text(LAMPS)
    return path


async def test_a_small_model_is_shown_one_file_and_its_draft_becomes_an_edit(project, lamps):
    (project / "other.py").write_text("x = 1\n")
    backend = small_model(draft(FIXED))
    agent = make_agent(backend, project)
    ended = (await turn(agent, "Dimming makes the level go up."))[-1]
    assert (ended.outcome, lamps.read_text()) == ("done", FIXED)
    (request,) = backend.requests
    assert not request.tools and LAMPS in notes(request) and "x = 1" not in notes(request)
    assert agent.undo().restored and lamps.read_text() == LAMPS


@pytest.mark.parametrize(("parameters", "guide"), [(30 * 10**9, "auto"), (None, "auto"), (10**9, "off")])
async def test_any_other_model_keeps_all_its_tools(project, lamps, parameters, guide):
    backend = ScriptedBackend(DONE, parameters=parameters)
    await turn(make_agent(backend, project, guide=guide), TASK)
    assert backend.requests[0].tools and not backend.requests[0].tool_choice.only


@pytest.mark.parametrize(
    ("task", "left"),
    [("python3 lamps.py gives the wrong level.", FIXED), ("Fix dim without changing lamps.py.", LAMPS)],
)
async def test_a_file_that_was_run_may_change_but_not_one_to_be_left_alone(project, lamps, task, left):
    await turn(make_agent(small_model(draft(FIXED)), project), task)
    assert lamps.read_text() == left


async def test_a_question_cannot_lead_to_an_edit(project, lamps):
    backend = small_model(DONE)
    await turn(make_agent(backend, project), "What does dim in lamps.py return?")
    assert set(backend.requests[0].tool_choice.only) == {"read", "bash", "search"}


async def test_a_windows_file_keeps_its_bytes(project, lamps):
    def as_saved(text):
        return b"\xef\xbb\xbf" + text.rstrip().replace("\n", "\r\n").encode()

    lamps.write_bytes(as_saved(LAMPS))
    await turn(make_agent(small_model(draft(FIXED)), project), TASK)
    assert lamps.read_bytes() == as_saved(FIXED)


async def test_of_a_large_file_only_the_function_is_shown(project, lamps):
    padding = "".join(f"def other_{n}():\n    return {n}\n\n\n" for n in range(3000))
    lamps.write_text(padding + LAMPS)
    backend = small_model(draft("def dim(level):\n    return level - 1\n"))
    await turn(make_agent(backend, project), TASK)
    assert lamps.read_text() == padding + FIXED and "other_" not in notes(backend.requests[0])


async def test_with_no_usable_draft_nothing_is_written_and_the_turn_says_so(project, lamps):
    ended = (await turn(make_agent(small_model(draft(LAMPS), draft("def dim(:\n")), project), TASK))[-1]
    assert (ended.outcome, lamps.read_text()) == ("incomplete", LAMPS)


async def test_read_only_permissions_hold(project, lamps):
    ended = (await turn(make_agent(small_model(draft(FIXED)), project, permissions="read-only"), TASK))[-1]
    assert (ended.outcome, lamps.read_text()) == ("incomplete", LAMPS)


async def test_a_failing_backend_hands_the_turn_to_the_ordinary_loop(project, lamps):
    ended = (await turn(make_agent(small_model(Dropped("gone"), DONE), project), TASK))[-1]
    assert ended.answer == "Done."


@pytest.mark.parametrize(("last", "outcome", "left"), [(FIXED, "done", FIXED), (LAMPS, "incomplete", LAMPS)])
async def test_a_draft_stays_only_if_the_failing_test_passes(project, lamps, sandbox, last, outcome, left):
    (project / "test_lamps.py").write_text("from lamps import dim\nassert dim(2) == 1\n")
    backend = small_model(draft(LAMPS.replace("+ 1", "* 3")), draft(last))
    ended = (await turn(make_agent(backend, project), "Make the failing test pass."))[-1]
    assert (ended.outcome, lamps.read_text()) == (outcome, left)


async def test_a_line_that_the_model_keeps_copying_is_blanked_out(project, lamps, sandbox):
    backend = small_model(draft(LAMPS), draft("def dim(level):\n    return level - 1\n\n"))
    ended = (await turn(make_agent(backend, project), "dim(2) should be 1."))[-1]
    assert "    return ???\n" in notes(backend.requests[1])
    assert (ended.outcome, lamps.read_text()) == ("done", FIXED)


async def test_a_new_file_is_drafted_afresh_until_the_example_holds(project, sandbox):
    backend = small_model(draft(LAMPS), draft(FIXED))
    ended = (await turn(make_agent(backend, project), "Create lamps.py, where dim(2) returns 1."))[-1]
    assert (ended.outcome, (project / "lamps.py").read_text()) == ("done", FIXED)
    assert backend.requests[0].messages == backend.requests[1].messages


async def test_an_example_that_cannot_run_here_rejects_no_draft(project, lamps, sandbox):
    lamps.write_text(f"import not_installed\n{LAMPS}")
    await turn(make_agent(small_model(draft(f"import not_installed\n{FIXED}")), project), "dim(2) should be 1.")
    assert FIXED in lamps.read_text()


async def test_the_files_that_used_a_removed_function_are_drafted_too(project, lamps):
    (room := project / "room.py").write_text("from lamps import dim, glow\n\nprint(dim(1))\nprint(glow())\n")
    backend = small_model(draft(LAMPS.partition("\n\n")[0] + "\n"), draft("from lamps import dim\n\nprint(dim(1))\n"))
    await turn(make_agent(backend, project), "Delete the glow function from lamps.py.")
    assert "glow" not in lamps.read_text() + room.read_text()


@pytest.mark.parametrize("most_files", [2000, 1])
@pytest.mark.parametrize(
    "task",
    [
        "Rename dim in lamps.py to darken.",
        "dim -> darken (see lamps.py)",
        "In lamps.py, dim is a poor name. Rename it to darken",
        "lamps.py should have darken where it has dim",  # only the model's draft shows this to be a rename
    ],
)
async def test_a_rename_takes_whole_words_in_every_file_of_any_project(project, lamps, monkeypatch, task, most_files):
    monkeypatch.setattr(guide_project, "_MOST_FILES", most_files)
    (room := project / "room.py").write_text("from lamps import dim\ndimmer = dim(1)\n")
    await turn(make_agent(small_model(draft(LAMPS.replace("dim", "darken"))), project), task)
    assert lamps.read_text() == LAMPS.replace("dim", "darken")
    assert room.read_text() == "from lamps import darken\ndimmer = darken(1)\n"
