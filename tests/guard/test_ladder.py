import pytest

from surefoot.errors import Dropped, Garbled, Overflow, Rejected
from surefoot.guard.repair import Toolbox
from surefoot.guard.scanner import Scanner
from surefoot.messages import (
    Finished,
    GuardReport,
    Message,
    Note,
    Sampling,
    Started,
    TextDelta,
    ThinkingDelta,
    Timings,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    Usage,
    user,
)
from surefoot.settings.guard import GuardSettings
from tests.guard.harness import RETRIED, SECOND_TRY, TOOLS, play, reply
from tests.support.scripted import ScriptedBackend, calls, says

INVALID = calls("Read", limit=3)
LOOP = "I will open the file now. " * 2000


@pytest.mark.parametrize("text", ["Plain words", "a < b", "Use `<tool_call>` so", "A <div> ", '{"name": "Ada", "age'])
def test_prose_goes_out_before_the_reply_ends(text):
    scanner = Scanner(Toolbox(TOOLS, ToolChoice()))
    assert "".join(delta.text for character in text for delta in scanner.feed(character)) == text


def test_prose_streams_again_once_reasoning_in_its_middle_has_closed():
    deltas = Scanner(None).feed("First.\n<think>Hm.</think>Then more")
    assert deltas[-2:] == [ThinkingDelta("Hm."), TextDelta("Then more")]


def test_each_retry_extends_the_prompt_and_says_what_was_wrong():
    first, second, third = play(INVALID, sampling=Sampling(temperature=0.9)).requests
    for number, (earlier, later) in enumerate([(first, second), (second, third)], 2):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert (later.system, later.tools, later.sampling.temperature) == (first.system, first.tools, 0)
        [note] = later.messages[-1].blocks
        assert isinstance(note, Note) and "file_path" in note.text and f"attempt {number} of 3" in note.text


def test_a_hint_in_a_tool_loop_follows_the_result_directly():
    call = Message("assistant", (ToolCall("1", "Read", {"file_path": "/a"}),))
    history = (user("Go."), call, Message("user", (ToolResult("1", "text"),)))
    retry = play(INVALID, SECOND_TRY, messages=history).requests[1]
    assert [message.role for message in retry.messages[3:]] == ["user"]


@pytest.mark.parametrize(
    ("first", "choice", "modes"),
    [
        (INVALID, "auto", ["auto", "required", "auto"]),
        (says("Words."), "required", ["required", "required", "auto"]),
        (says(""), "auto", ["auto", "auto", "auto"]),
        (SECOND_TRY, "none", ["none", "none", "none"]),
    ],
)
def test_a_call_is_forced_only_when_one_is_wanted_and_never_on_the_last_rung(first, choice, modes):
    turn = play(first, tool_choice=ToolChoice(choice))
    assert [request.tool_choice.mode for request in turn.requests] == modes
    assert not turn.calls


def test_only_the_chosen_tools_may_be_called():
    turn = play(calls("Bash", command="ls"), SECOND_TRY, tool_choice=ToolChoice(only=("Read",)))
    assert (turn.calls, turn.finished.guard.faults) == (RETRIED, ("forbidden_tool",))


def test_a_client_that_takes_one_call_gets_the_first():
    both = reply("", ("Read", '{"file_path": "/a"}{"file_path": "/b"}'))
    assert play(both, tool_choice=ToolChoice(parallel=False)).calls == [("Read", {"file_path": "/a"})]


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize(("stop", "reported"), [("tool_use", "end_turn"), ("max_tokens", "max_tokens")])
def test_exhaustion_keeps_clean_text_once_or_says_so_with_a_true_stop_reason(live, stop, reported):
    spoke = play(reply("Reading it.", ("Read", "{"), stop=stop), live=live)
    silent = play(reply("", ("Read", "{"), stop=stop), live=live)
    assert spoke.text == "Reading it."
    assert "no tool was run" in silent.text
    for turn in (spoke, silent):
        assert (turn.calls, turn.finished.stop_reason, turn.finished.guard.exhausted) == ([], reported, True)
        assert sum(isinstance(event, Started) for event in turn.events) == 1


def test_a_caller_with_another_backend_gets_no_closing_words():
    turn = play(INVALID, last_resort=False)
    assert (turn.text, turn.finished.guard.exhausted) == ("", True)


@pytest.mark.parametrize(
    ("again", "shown"),
    [
        ("One. Now two. Three.", "One. Now two. Three."),
        ("One. Now three.", "One. Now two.\n\nNow three."),
        ("Other.", "One. Now two.\n\nOther."),
        ("One.", "One. Now two."),
        ("On", "One. Now two.\n\nOn"),
    ],
)
def test_text_that_went_out_is_not_sent_twice(again, shown):
    assert play(reply("One. Now two.", ("Read", "{}")), reply(again)).text == shown


@pytest.mark.parametrize(
    "part",
    [
        {"text": LOOP},
        {"thinking": LOOP},
        {"text": "<tool_call>\n" * 5000},
        {"text": '[TOOL_CALLS]Read[ARGS]{"file_path": "/a"}' * 2000},
    ],
)
def test_a_loop_is_stopped_as_soon_as_it_is_certain(part):
    events = iter(reply(**part, chunk=10))
    turn = play(events, SECOND_TRY)
    assert (turn.calls, turn.finished.guard.faults) == (RETRIED, ("loop",))
    assert len(list(events)) > 4900
    assert turn.finished.usage.input_tokens > 0


def test_repetition_that_was_asked_for_or_is_a_files_content_is_no_loop():
    lines = "I will not talk in class.\n" * 200
    assert play(reply(lines), messages=(user("Write 'I will not talk in class' 200 times."),)).text == lines
    call = f"<function=Write><parameter=file_path>a</parameter><parameter=content>{lines}x</parameter></function>"
    assert play(reply(call)).calls == [("Write", {"file_path": "a", "content": lines + "x"})]


def test_an_endless_run_of_one_call_is_stopped_and_the_call_goes_out_once():
    events = iter(reply("", *[("Read", '{"file_path": "/a"}')] * 500, chunk=99))
    assert play(events).calls == [("Read", {"file_path": "/a"})]
    assert len(list(events)) > 900


def test_a_server_that_cannot_parse_the_reply_is_asked_again_but_never_answered_for():
    assert play([Garbled("bad")], SECOND_TRY).calls == RETRIED
    backend = ScriptedBackend(Garbled("bad"))
    with pytest.raises(Garbled, match="bad"):
        play(backend=backend)
    assert len(backend.requests) == 3


def test_advice_on_a_garbled_reply_reaches_the_model_and_the_servers_words_do_not():
    [hint] = play([Garbled("secret", "Use tags.")], SECOND_TRY).requests[1].messages[-1].blocks
    assert "Use tags." in hint.text and "secret" not in hint.text


def test_a_server_that_fails_while_sizing_the_prompt_ends_the_turn_in_its_own_error():
    async def fit(conversation):
        raise Garbled("bad template")

    backend = ScriptedBackend()
    backend.fit = fit
    with pytest.raises(Garbled, match="bad template"):
        play(backend=backend)


def test_only_the_clients_own_prompt_is_reported_as_too_long():
    with pytest.raises(Overflow):
        play(Overflow(9, 8))
    assert play(INVALID, Overflow(9, 8)).finished.guard.exhausted
    with pytest.raises(Garbled):
        play(Garbled("bad"), Overflow(9, 8))


def test_a_server_that_refuses_a_forced_call_is_asked_without_one():
    assert play(INVALID, Rejected("no tool_choice", 400), SECOND_TRY).calls == RETRIED


def test_a_dropped_stream_is_an_error():
    with pytest.raises(Dropped):
        play(INVALID, [TextDelta("Half"), Dropped("gone")])


def test_usage_is_the_clients_prompt_and_all_the_output():
    first = [Finished("end_turn", Usage(100, 5, 80), Timings(decode_seconds=1))]
    second = [TextDelta("Done."), Finished("end_turn", Usage(150, 7, 100), Timings(decode_seconds=2))]
    finished = play(first, second).finished
    assert (finished.usage, finished.timings) == (Usage(100, 12, 80), Timings(decode_seconds=3))


def test_a_template_that_opens_the_reasoning_hides_it_from_a_live_stream():
    def text_of(first):
        return play(backend=ScriptedBackend(first, opens_reasoning=True)).text

    assert text_of(reply("Hm.\n</think>\n\nDone.")) == text_of(reply("Done.", thinking="Hm.")) == "Done."


@pytest.mark.parametrize("closer", ["</think>", "<|END_THINKING|>", "<|close|>think<|sep|>"])
def test_a_whole_reply_takes_back_reasoning_that_only_a_closing_tag_reveals(closer):
    turn = play(reply(f"Hm.{closer}Done."), live=False)
    assert (turn.thinking, turn.text) == ("Hm.", "Done.")


def test_the_report_names_kinds_and_no_arguments():
    turn = play(calls("secret", key="secret"), calls("read", file_path="secret"))
    assert turn.finished.guard == GuardReport(("tool_name",), ("unknown_tool",))


def test_with_the_guard_off_a_reply_passes_through():
    turn = play(reply("<tool_call>", ("nope", '{"a": ')), settings=GuardSettings(guard=False))
    assert (turn.text, turn.calls) == ("<tool_call>", [("nope", {"raw_arguments": '{"a": '})])


def with_schema(schema, **arguments):
    return play(calls("T", **arguments), says("No."), tools=(Tool("T", "", schema),)).calls


def test_repairs_follow_references_and_combinators():
    node = {"properties": {"n": {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "next": {"$ref": "#/$defs/node"}}}
    schema = {"$defs": {"node": {"type": "object", **node}}, "allOf": [{"$ref": "#/$defs/node"}]}
    assert with_schema(schema, n=None, next='{"n": "2"}') == [("T", {"n": None, "next": {"n": 2}})]


def test_a_reference_never_reads_a_file(tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "integer"}')
    schema = {"properties": {"a": {"$ref": (tmp_path / "schema.json").as_uri()}}}
    assert with_schema(schema, a="text") == [("T", {"a": "text"})]


@pytest.mark.parametrize("broken", [{"pattern": "("}, {"$ref": "#/nowhere"}, {"type": "text"}, {"required": 1}])
def test_a_schema_that_does_not_compile_is_still_held_to_its_outline(broken):
    schema = {"properties": {"a": broken, "n": {"type": "integer"}}, "required": ["n"]}
    assert with_schema(schema, a="x", n="1") == [("T", {"a": "x", "n": 1})]
    assert with_schema(schema, a="x") == []
