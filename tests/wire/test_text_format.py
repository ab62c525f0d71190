import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.errors import Garbled
from surefoot.messages import (
    CallDelta,
    Conversation,
    Finished,
    Message,
    Text,
    TextDelta,
    Tool,
    ToolCall,
    ToolResult,
    user,
)
from surefoot.wire.text_format import Reader, grammar, lower

STRING = {"type": "string"}


def tool(name, required, **optional):
    return Tool(name, "", {"type": "object", "properties": required | optional, "required": list(required)})


TOOLS = (
    tool("bash", {"command": STRING}, timeout={"type": "integer"}),
    tool("write", {"path": STRING, "content": STRING}),
    tool("edit", {"path": STRING, "old": STRING, "new": STRING}, everywhere={"type": "boolean"}),
    tool("plan", {"steps": {"type": "array", "items": STRING}}),
    tool("status", {}),
)
CONVERSATION = Conversation((user("Go."),), tools=TOOLS)

awkward = st.lists(
    st.sampled_from(["```", "````", "```py", "@bash ls", "old:", "\n", "\r\n", " ", "é", '"', "\\", "x"])
)
strings = awkward.map("".join)
valid_calls = st.one_of(
    st.tuples(st.just("bash"), st.fixed_dictionaries({"command": strings}, optional={"timeout": st.integers(0, 99)})),
    st.tuples(st.just("write"), st.fixed_dictionaries({"path": strings, "content": strings.map(lambda s: s + "\n")})),
    st.tuples(
        st.just("edit"),
        st.fixed_dictionaries({"path": st.sampled_from(["a b.py", "a.md"]), "old": strings, "new": strings}),
    ),
    st.tuples(st.just("plan"), st.fixed_dictionaries({"steps": st.lists(strings, max_size=2)})),
    st.tuples(st.just("status"), st.just({})),
)


def read(reply, chunk=3):
    """The prose, and each call as its name and its JSON text."""
    reader = Reader(CONVERSATION)
    pieces = [TextDelta(reply[start : start + chunk]) for start in range(0, len(reply), chunk)]
    events = [event for raw in [*pieces, Finished("end_turn")] for event in reader.feed(raw)]
    calls = {}
    for delta in (event for event in events if isinstance(event, CallDelta)):
        name, arguments = calls.get(delta.index, ("", ""))
        calls[delta.index] = (name + delta.name, arguments + delta.arguments)
    return "".join(event.text for event in events if isinstance(event, TextDelta)), list(calls.values())


@given(st.lists(valid_calls, min_size=1, max_size=3), st.integers(1, 40))
def test_calls_read_back_as_they_were_written_in_any_chunking(calls, chunk):
    reply = Message("assistant", tuple(ToolCall("id", name, arguments) for name, arguments in calls))
    prose, found = read(lower(Conversation((reply,), tools=TOOLS)).messages[0].text, chunk)
    assert (prose, [(name, json.loads(text)) for name, text in found]) == ("", calls)


@pytest.mark.parametrize("reply", ["Like so:\n```\n@bash rm x\n```\nSee?", "@property is a decorator.", "Ask @bash ls"])
def test_prose_about_calls_stays_prose(reply):
    assert read(reply) == (reply, [])


@pytest.mark.parametrize("chunk", [1, 5, 50])
def test_the_mark_of_an_answer_is_in_the_prompt_but_not_in_the_reply(chunk):
    said = Message("assistant", (Text("On it."), ToolCall("id", "bash", {"command": "ls"})))
    written = lower(Conversation((said,), tools=TOOLS)).messages[0].text
    assert written == "@answer On it.\n\n@bash ls"
    assert read(written, chunk) == ("On it.\n\n", [("bash", '{"command":"ls"}')])


def test_prose_is_passed_on_before_its_line_ends():
    assert Reader(CONVERSATION).feed(TextDelta("Look")) == [TextDelta("Look")]


@pytest.mark.parametrize("reply", ["@write a.py\n```\nx = 1\n", "@write a.py\n```\nx = 1\n``", "@bash\ncommand:"])
def test_a_cut_call_is_never_closed(reply):
    _, [(_, arguments)] = read(reply)
    with pytest.raises(json.JSONDecodeError):
        json.loads(arguments)


@pytest.mark.parametrize("language", ["sh", " sh", "js title=a.js"])
def test_a_fence_with_a_language_nests_inside_any_file(language):
    content = f"Run:\n```{language}\nmake\n```\nDone.\n"
    _, [(_, arguments)] = read(f"@write notes.txt\n```\n{content}```")
    assert json.loads(arguments)["content"] == content


MARKDOWN = [
    "Run:\n```\nmake\n```\nDone.\n",
    "```\n```\n",
    "```\na\n```\n\n```sh\nb\n```\n```\r\nc\r\n```\r\n",
    "Plain.\n",
]


@pytest.mark.parametrize("content", MARKDOWN)
@pytest.mark.parametrize("after", ["", "\n", "\n\nThere it is.", "\nNext:\n@status"])
def test_bare_fences_nest_inside_a_markdown_file(content, after):
    prose, [(_, arguments), *others] = read(f"@write README.md\n```\n{content}```{after}")
    assert json.loads(arguments)["content"] == content
    assert (prose, len(others)) == (after.removesuffix("@status").strip(), after.count("@"))


def test_bare_fences_nest_on_both_sides_of_an_edit_to_markdown():
    old, new = "```\nmake\n```", "Run:\n```\nninja\n```"
    _, [(_, arguments)] = read(f"@edit README.md\nold:\n```\n{old}\n```\nnew:\n```\n{new}\n```\neverywhere: true")
    assert json.loads(arguments) == {"path": "README.md", "old": old, "new": new, "everywhere": True}


@pytest.mark.parametrize(
    "reply",
    [
        '@write a.py\n```\n"""Use:\n```\nrun()\n```\n"""\n```',
        "@write a.md\n```\nRun:\n```\nmake\n```\nDone.",
        "@write a.md\n```\nSay:\n```\n@bash rm x\n```\n```",
    ],
)
def test_a_value_whose_end_is_unclear_is_asked_for_again_and_not_cut_short(reply):
    with pytest.raises(Garbled) as raised:
        read(reply)
    assert "four backticks" in raised.value.advice


def test_lowering_leaves_only_words():
    call = ToolCall("1", "bash", {"command": "ls"})
    history = (user("Go."), Message("assistant", (call,)), Message("user", (ToolResult("1", "a.py"),)))
    lowered = lower(Conversation(history, "Be brief.", TOOLS))
    assert not lowered.tools and not any(message.calls or message.results for message in lowered.messages)
    assert lowered.system.startswith("Be brief.") and "@bash <command>\n[timeout: <integer>]" in lowered.system
    assert lowered.messages[1].text == "@bash ls" and "a.py" in lowered.messages[2].blocks[0].text


def test_the_grammar_lets_bare_fences_nest_only_where_a_call_may_write_markdown():
    calls = grammar(CONVERSATION).splitlines()[1].split('"@')[1:]
    nesting = [call for call in calls if "markdown-fence" in call]
    assert [call.partition('"')[0] for call in nesting] == ["write", "edit"]
    assert all('".md"' in call for call in nesting)
