import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.agent.diff import unified
from surefoot.agent.events import ToolFinished
from surefoot.agent.tools.matching import replace_once
from tests.agent.harness import DONE, make_agent, only, results, turn
from tests.support.scripted import ScriptedBackend, calls

NUMBERED = "".join(f"line {number}\n" for number in range(1, 1001))


def page_through(path):
    """A model that follows each page's offset."""

    def reply(request):
        last = request.messages[-1].results
        if not last:
            return calls("read", path=path)
        more = re.search(r"\[truncated.*offset=(\d+)\]$", last[0].text)
        return calls("read", path=path, offset=int(more[1])) if more else DONE

    return reply


async def test_a_read_is_plain_text_without_bom_or_carriage_returns(project):
    (project / "a.py").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert (await results(project, calls("read", path="a.py")))[0].text == "one\ntwo\n"


async def test_the_line_cap_holds_against_an_explicit_limit(project):
    (project / "a.txt").write_text(NUMBERED)
    (page,) = await results(project, calls("read", path="a.txt", offset=5, limit=10**6), read_lines=2)
    assert page.text == "line 5\nline 6\n[truncated: lines 5-6 of 1000. For more, read with offset=7]"


@pytest.mark.parametrize("content", [NUMBERED, "".join(f"f{n}();" for n in range(3000))], ids=["lines", "minified"])
async def test_pages_stay_under_the_cap_and_reach_all_of_a_file(project, content):
    (project / "a.js").write_text(content)
    events = await turn(make_agent(ScriptedBackend(page_through("a.js"), window=8192), project))
    pages = [event.result.text for event in only(ToolFinished, events)]
    assert max(map(len, pages)) <= 4096
    assert re.sub(r"\[truncated[^]]*\]|\n", "", "".join(pages)) == content.replace("\n", "")


async def test_binary_huge_and_special_files_are_refused(project):
    (project / "binary").write_bytes(b"\x89PNG\0")
    with (project / "huge").open("wb") as file:
        file.truncate(2**30)
    os.mkfifo(project / "pipe")
    refusals = await results(project, *(calls("read", path=name) for name in ("binary", "huge", "pipe", "gone", "\0")))
    assert all(refusal.is_error for refusal in refusals)
    for refusal, words in zip(
        refusals, ["binary file", "too large", "not a regular", "not exist", "null"], strict=True
    ):
        assert words in refusal.text


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc\n", "b", "B", b"a\nB\nc\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc", "a\nb", "a\nx\nb", b"\xef\xbb\xbfa\r\nx\r\nb\r\nc"),
        (b"a\r\nb\nc\r\nd\r\n", "b", "b\nx", b"a\r\nb\nx\nc\r\nd\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"caf\xe9\nx = 1\n", "x = 1", "x = 2", b"caf\xe9\nx = 2\n"),
        (b"if a:\n\tb = 1  \n", "if a:\n    b=1", "if a:\n    if c:\n        b = 2", b"if a:\n\tif c:\n\t\tb = 2\n"),
        (b"def f():\n    a()\n    b()\n", "a()\nb()\n", "b()\na()\n", b"def f():\n    b()\n    a()\n"),
        (b"def f():\n    a()\n", "a()", "a()\n    b()", b"def f():\n    a()\n    b()\n"),
        (b"def f():\n    a()\n", "a()", "a()\n\ndef g():\n    b()", b"def f():\n    a()\n\ndef g():\n    b()\n"),
        (b"def f():\n    a()\n", "    a()", "    a()\n\ng()", b"def f():\n    a()\n\ng()\n"),
        (b"a\nlast", "last\n", "end\n", b"a\nend"),
    ],
)
async def test_an_edit_changes_the_match_and_keeps_every_other_byte(project, before, old, new, after):
    (path := project / "a.txt").write_bytes(before)
    path.chmod(0o751)
    (result,) = await results(project, calls("edit", path="a.txt", old=old, new=new))
    assert (result.is_error, path.read_bytes(), path.stat().st_mode & 0o777) == (False, after, 0o751)


@given(st.text("ab \t\r\n"), st.text("ab \t\r\n"), st.text("ab "))
def test_a_unique_match_is_replaced_and_nothing_else(head, tail, new):
    assert replace_once(f"{head}OLD{tail}", "OLD", new, "a") == head + new + tail


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ("total = 0", "2 places, at lines 1, 3"),
        ("total=0", "2 places"),
        ("", "empty"),
        ("retrun total", "return total"),
    ],
)
async def test_an_edit_without_one_match_changes_nothing_and_says_why(project, old, expected):
    (path := project / "a.py").write_text(before := f"total = 0\n\ntotal = 0\n{NUMBERED}return total\n")
    (result,) = await results(project, calls("edit", path="a.py", old=old, new="x"))
    assert result.is_error and expected in result.text
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("a.py", "f(1)", "f(1"), ("a.json", "[1]", "[1"), ("a.toml", "a = 1", "a ="), ("a.sh", "ls", "if ls")],
)
async def test_only_the_edit_that_brings_in_a_syntax_error_reports_it(project, name, good, bad):
    (project / name).write_text(good + "\n")
    edits = calls("edit", path=name, old=good, new=bad), calls("edit", path=name, old=bad, new=bad + " ")
    assert ["syntax error" in result.text for result in await results(project, *edits)] == [True, False]


async def test_write_never_overwrites_what_the_model_has_not_seen_whole(project):
    (path := project / "a.txt").write_text(NUMBERED)
    write = calls("write", path="a.txt", content="new\n")
    outcomes = await results(project, write, calls("read", path="a.txt"), write)
    assert [outcome.is_error for outcome in outcomes] == [True, False, True]
    assert path.read_text() == NUMBERED


async def test_write_never_overwrites_what_changed_since_it_was_read(project):
    (path := project / "a.txt").write_text("old\n")

    def user_edits_first(_):
        path.write_text("theirs\n")
        return calls("write", path="a.txt", content="new\n")

    _, refusal = await results(project, calls("read", path="a.txt"), user_edits_first)
    assert "changed since" in refusal.text and path.read_text() == "theirs\n"


async def test_a_file_that_changes_during_the_approval_is_not_overwritten(project):
    (path := project / "a.txt").write_text("old\n")

    async def approve(_):
        path.write_text("theirs\n")
        return True

    edit = calls("edit", path="a.txt", old="old", new="new")
    assert (await results(project, edit, approve=approve, permissions="read-only"))[0].is_error
    assert path.read_text() == "theirs\n"


async def test_write_keeps_the_bom_and_line_endings_of_a_file_that_was_attached(project):
    (path := project / "a.txt").write_bytes(b"\xef\xbb\xbfold\r\n")
    await results(project, calls("write", path="a.txt", content="one\ntwo\n"), task="Rewrite a.txt.")
    assert path.read_bytes() == b"\xef\xbb\xbfone\r\ntwo\r\n"


async def test_search_heeds_gitignore_and_globs_and_follows_no_links(project):
    for name in ("a.py", "b.txt", "ignored.py", "../secret.py"):
        (project / name).write_text("first\nneedle 7\n")
    (project / ".gitignore").write_text("ignored.py\n")
    (project / "link.py").symlink_to("../secret.py")
    searches = [calls("search", pattern=r"needle \d"), calls("search", pattern="needle", path="*.txt")]
    everywhere, by_glob, nothing, bad = await results(
        project, *searches, calls("search", pattern="-hay"), calls("search", pattern="(")
    )
    assert (await results(project, calls("search", pattern="needle", path="ignored.py")))[0].text.endswith("needle 7")
    assert everywhere.text == "a.py:2:needle 7\nb.txt:2:needle 7"
    assert (by_glob.text, nothing.text, bad.is_error) == ("b.txt:2:needle 7", "No matches.", True)


async def test_search_finds_the_end_of_a_line_whatever_its_ending(project):
    (project / "a.py").write_bytes(b"if a:\r\n    b: int\r\nelse:\n")
    assert (await results(project, calls("search", pattern=":$")))[0].text == "a.py:1:if a:\na.py:3:else:"


def test_a_diff_gives_the_real_line_numbers():
    diff = unified("a", NUMBERED.encode(), NUMBERED.replace("line 500\n", "new\n").encode())
    assert diff.splitlines()[2:8] == ["@@ -497,7 +497,7 @@", " line 497", " line 498", " line 499", "-line 500", "+new"]


@pytest.mark.parametrize(
    "change",
    [
        calls("write", path="a.c", content="// f\ufffdr\n  // f\ufffdr\nint x = 2;\n"),
        calls(
            "edit",
            path="a.c",
            old="// f\ufffdr\n  // f\ufffdr\nint x = 1;",
            new="// f\ufffdr\n  // f\ufffdr\nint x = 2;",
        ),
    ],
    ids=["write", "edit"],
)
async def test_lines_that_are_not_utf8_keep_their_bytes_when_the_model_copies_them(project, change):
    (path := project / "a.c").write_bytes(b"// f\xfcr\r\n  // f\xe4r\r\nint x = 1;\r\n")
    await results(project, calls("read", path="a.c"), change)
    assert path.read_bytes() == b"// f\xfcr\r\n  // f\xe4r\r\nint x = 2;\r\n"
