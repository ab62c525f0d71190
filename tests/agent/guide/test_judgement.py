import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.agent.guide.examples import example_check, examples_in
from surefoot.agent.guide.rename import Rename, rename_asked_for, rename_drafted, with_name_changed
from surefoot.agent.guide.repair import repaired
from surefoot.agent.guide.review import doubts, flaw
from surefoot.agent.guide.task import asks_for_change
from surefoot.agent.tools.matching import replace_once, smallest_edit
from tests.agent.guide.lamps import FIXED, LAMPS, TASK


@pytest.mark.parametrize(
    ("task", "wanted"),
    [
        ("Add a docstring to dim.", True),
        ("The lamp never turns off.", True),
        ("Why is it so bright? Please fix it.", True),
        ("Can you fix the flicker?", True),
        ("When I dim the lamp, it gets brighter.", True),
        ("Count is off by one.", True),
        ("Why is it 3? It should be 1.", True),
        ("Count the lamps that are not lit.", False),
        ("Why does the test fail?", False),
        ("Run the tests.", False),
        ("Thanks, that was not hard.", False),
        ("Look for bugs, but do not change anything.", False),
    ],
)
def test_only_a_request_for_a_change_is_guided(task, wanted):
    assert asks_for_change(task) is wanted


@pytest.mark.parametrize(
    ("after", "wanted"),
    [
        (FIXED, ""),
        (LAMPS + "# done\n", "unchanged"),
        (FIXED.replace(":", "", 1), "syntax"),
        (FIXED + "# ... rest of the file\n", "elided"),
        (FIXED.replace("- 1", "- STEP"), "undefined name"),
        (FIXED + FIXED, "defined twice"),
        (FIXED.partition("\n\n")[0], "lost code"),
    ],
)
def test_plain_flaws_are_named(after, wanted):
    assert flaw(TASK, "lamps.py", LAMPS, after) == wanted


def test_a_draft_without_the_number_that_was_asked_for_is_doubtful():
    task = "Step by 5 and not by 1."
    assert doubts(task, LAMPS, FIXED) > doubts(task, LAMPS, LAMPS.replace("1", "5")) == 0


@pytest.mark.parametrize(
    "sloppy",
    [
        FIXED.partition("\n\n")[0] + "\n",
        FIXED.replace("warm light", "Warm!"),
        FIXED.replace("glow()", "glow(x)"),
        FIXED + "\n\ndef flicker():\n    pass\n",
    ],
)
def test_what_changed_besides_the_task_is_taken_back(sloppy):
    assert repaired(TASK, "lamps.py", LAMPS, sloppy) == FIXED


@pytest.mark.parametrize(("task", "exported"), [("Export dim.", "{ dim }"), ("Make dim the default export.", "dim")])
def test_a_module_exports_by_name_unless_the_task_says_otherwise(task, exported):
    assert repaired(task, "lamps.js", "", "module.exports = dim;\n") == f"module.exports = {exported};\n"


@pytest.mark.parametrize(
    ("task", "hall"),
    [("The porch should be 9.", 9), ("The porch should be 9.", 7), ("Make the porch 9. The hall is fine.", 7)],
)
def test_only_the_setting_that_was_meant_changes(task, hall):
    house = "[hall]\nlevel = {}\n\n[porch]\nlevel = {}\n".format
    assert repaired(task, "house.ini", house(1, 1), house(hall, 9)) == house(1, 9)


def test_a_miscopied_address_is_put_right():
    after = repaired("Mail lamps@example.org instead.", ".env", "TO=all@example.com\n", "TO=lamps@example.com\n")
    assert after == "TO=lamps@example.org\n"


def test_a_number_is_not_taken_for_a_miscopied_one():
    assert repaired("1000 cents should show as dollars.", "f.py", "x = y\n", "x = y / 100\n") == "x = y / 100\n"


def test_tabs_stay_tabs():
    before = "all:\n\ttrue\n"
    after = repaired("Add an off target.", "Makefile", before, "all:\n    true\n\noff:\n    false\n")
    assert after == before + "\noff:\n\tfalse\n"


def test_a_definition_goes_only_when_it_is_the_thing_to_remove():
    listed = LAMPS + "\n\n__all__ = ['dim', 'glow']\n"
    assert "glow" not in repaired("Delete the glow function.", "lamps.py", listed, listed)
    assert repaired("Remove the comment from glow.", "lamps.py", listed, listed) == listed


@pytest.mark.parametrize(
    ("remark", "stays"), [("Nobody needs soft_glow.", False), ("soft_glow has a stray line.", True)]
)
def test_a_pronoun_means_the_function_only_if_it_can_mean_nothing_else(remark, stays):
    text = LAMPS.replace("glow", "soft_glow")
    assert ("soft_glow" in repaired(f"{remark} Drop it.", "lamps.py", text, text)) is stays


def test_a_rename_leaves_a_librarys_name_alone():
    text = "import json\nimport maps\n\nmaps.load(json.load(file))\n"
    assert "maps.read(json.load(" in with_name_changed(text, Rename("load", "read", []), {"maps"})


@pytest.mark.parametrize(
    ("task", "sloppy", "exact"),
    [
        ("Make it 25, not 10.", "    return 25 * n", "    return max(0, n) * 25, 'brihgt lamp'"),
        ('It says "brihgt" for "bright".', "    return 'glowing'", "    return max(0, n) * 10, 'bright lamp'"),
    ],
)
def test_a_value_that_the_task_gives_is_swapped_exactly(task, sloppy, exact):
    before = "def f(n):\n    return max(0, n) * 10, 'brihgt lamp'\n"
    assert repaired(task, "f.py", before, f"def f(n):\n{sloppy}\n") == f"def f(n):\n{exact}\n"


@pytest.mark.parametrize("sloppy", ["def f(n):\n    return n * 2\n", "def f(n):\n    n += 1\n    return n\n"])
def test_a_removal_takes_only_the_lines_that_it_speaks_of(sloppy):
    kept = "def f(n):\n    assert n\n    n += 1\n{}    return n\n"
    assert repaired("Remove the beep.", "f.py", kept.format("    beep()\n"), sloppy) == kept.format("")


@pytest.mark.parametrize("code", ["print(math.pi)\n", "@staticmethod\ndef f(n):\n    return math.sqrt(n)\n"])
def test_a_forgotten_import_is_added_under_the_docstring(code):
    assert repaired("Write f.py.", "f.py", "", f'"""Roots."""\n{code}') == f'"""Roots."""\nimport math\n\n{code}'


@pytest.mark.parametrize(("task", "first"), [("Drop unused imports.", "from os import sep"), ("Drop x.", "import re")])
def test_unused_imports_go_only_when_asked(task, first):
    text = "import re\nfrom os import name, sep\n\nprint(sep)\n"
    assert repaired(task, "f.py", text, text).splitlines()[0] == first


@pytest.mark.parametrize("task", ["Rename dim to glow.", "Rename dim and glow to darken."])
def test_a_rename_that_would_clash_or_is_unclear_is_left_to_the_model(task):
    assert rename_asked_for(task, {"lamps.py": LAMPS}, []) is None


@pytest.mark.parametrize(
    ("task", "before", "draft"),
    [
        ("Use floor, not round.", "x = round(y)\n", "x = floor(y)\n"),
        ("Replace DIM=1 with LEVEL=low.", "DIM=1\n", "LEVEL=low\n"),
        ("Remove dim and write shine.", "def dim():\n    pass\n", "def shine():\n    pass\n"),
    ],
)
def test_putting_one_thing_in_place_of_another_is_no_rename(task, before, draft):
    assert rename_drafted(task, before, draft) is None


@pytest.mark.parametrize(
    ("task", "results"),
    [
        ("dim(3) should be 2 but I get 4.", [2]),
        ("dim(3) returns 4 instead of 2.", [2]),
        ("dim(3) is 4, while dim(1) should return 0.", [0]),
        ("`pair('a b')` -> `['a', 'b']`, and pair('') == [].", [["a", "b"], []]),
        ("dim(level) should be 2 less.", []),
        ("dim(3) should return a list of 3 levels.", []),
        ("dim(__import__('os')) should be 2.", []),
    ],
)
def test_examples_are_calls_on_plain_data_with_the_result_that_is_wanted(task, results):
    assert [example.result for example in examples_in(task)] == results


@pytest.mark.parametrize(("sign", "passes"), [("-", True), ("+", False)])
@pytest.mark.parametrize(
    ("program", "name", "source"),
    [
        ("python3", "lamps.py", "def dim(n):\n    return n SIGN 1\n"),
        ("node", "lamps.js", "const dim = (n) => n SIGN 1;\nmodule.exports = { dim };\n"),
        ("node", "lamps.mjs", "export async function dim(n) {\n  return n SIGN 1;\n}\n"),
    ],
)
def test_an_example_becomes_a_command_that_tells_right_from_wrong(tmp_path, program, name, source, sign, passes):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    (tmp_path / name).write_text(source.replace("SIGN", sign))
    command = example_check(examples_in("dim(3) should be 2."), {name: source}, "")
    assert (
        command and (subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True).returncode == 0) is passes
    )


texts = st.lists(st.sampled_from(["a\n", "b\n", "\n", "ab\n"]), max_size=12).map("".join)


@given(texts, texts)
def test_the_smallest_edit_gives_the_wanted_text(before, after):
    assert replace_once(before, *smallest_edit(before, after), "file") == after
