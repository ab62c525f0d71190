"""Further spellings of each kind of reply, each tried whole and a character at a time."""

import json

import pytest

from tests.guard.harness import RETRIED, SECOND_TRY, play, reply

READ = [("Read", {"file_path": "/a"})]
ARGUMENTS = '{"file_path": "/a"}'
ENVELOPE = f'{{"name": "Read", "arguments": {ARGUMENTS}}}'
HERMES = f"<tool_call>\n{ENVELOPE}\n</tool_call>"
XML = "<function=Read>\n<parameter=file_path>\n/a\n</parameter>\n</function>"


def turns(*parts, **options):
    return [play(reply(*parts, chunk=chunk, **options), SECOND_TRY) for chunk in (1, 100_000)]


def xml(tool, **arguments):
    body = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={tool}>\n{body}</function>\n</tool_call>"


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{ENVELOPE}",
        f"{ENVELOPE}\n</tool_call>",
        f"<tool_call>[{ENVELOPE}]</tool_call>",
        f"<tool_calls>\n{ENVELOPE}\n</tool_calls>",
        f"<tool_call>\n```json\n{ENVELOPE}\n```\n</tool_call>",
        f"<tool_call>{ENVELOPE[:-1]}\n</tool_call>",
        f"<tool_call>{ENVELOPE}}}</tool_call>",
        f"<tool_call>\n<tool_call>\n{ENVELOPE}\n</tool_call>\n<tool_call>",
        f"{HERMES}<|im_end|>",
        f"{HERMES}\n{HERMES}",
        f"{HERMES}\n<tool_response>\nmade up\n</tool_response>\nIt is empty.",
        f"<think>\nI could use {xml('Bash', command='rm x')} but no.\n</think>\n{HERMES}",
        f"<think>\nRead it.\n{HERMES}",
        f"<think>\nRead it.\n{HERMES}\n</think>",
        "<tool_call>{'name': 'Read', 'arguments': {'file_path': '/a'}}</tool_call>",
        f'<tool_call>{{"arguments": {json.dumps(ARGUMENTS)}, "name": "Read"}}</tool_call>',
        '<tool_call>{"name": "Read", "file_path": "/a"}</tool_call>',
        f"<tool_call>\n{{{ENVELOPE}}}\n</tool_call>",
        "Read\n<arg_key>file_path</arg_key>\n<arg_value>/a</arg_value>\n</tool_call>",
        XML,
        f"<tool_call>\n{XML}",
        f"<seed:tool_call>\n{XML}\n</seed:tool_call>",
        XML.replace("\n", ""),
        XML.replace("\n", "\r\n"),
        XML.replace("</function>", "</tool_call>"),
        XML.replace("</parameter>\n", ""),
        f"<function=Read>{ARGUMENTS}</function>",
        "<tool_call>Read<arg_key>file_path</arg_key><arg_value>/a</arg_value></tool_call>",
        "<tool_call>Read<arg_key>file_path</arg_key><arg_value>/a</arg_value>",
        "<tool_call>Read\n<arg_key>file_path</arg_key>\n<arg_value>/a\n</tool_call>",
        f"<tool_call>Read\n{ARGUMENTS}\n</tool_call>",
        f"<|start|>assistant to=functions.Read<|channel|>commentary json<|message|>{ARGUMENTS}<|call|>",
        f"<|start|>assistant<|channel|>commentary to=functions.Read <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
        f"<|channel|>analysis to=functions.Read code<|message|>{ARGUMENTS}",
        f"<|channel|>commentary to=functions.Read<|channel|>commentary<|message|>{ARGUMENTS}",
        f" to=functions.Read<|channel|>commentary json<|message|>{ARGUMENTS}",
        '<|channel>thought\nHm<channel|><|tool_call>call:Read{file_path:<|"|>/a<|"|>}<tool_call|><|tool_response>',
        '<|tool_call>call:Read{file_path: "/a"}<tool_call|>',
        'call:Read{file_path:<|"|>/a<|"|>}',
        "<start_function_call>call:Read{file_path:<escape>/a<escape>}<end_function_call>",
        '```tool_code\nRead(file_path="/a")\n```',
        f'{{"type": "function", "name": "Read", "parameters": {ARGUMENTS}}}<|eom_id|>',
        f'{{"id": "1", "type": "function", "function": {ENVELOPE}}}',
        f'{{"tool_calls": [{{"function": {ENVELOPE}}}]}}',
        f"\n[{ENVELOPE}]\n",
        f"```\n{ENVELOPE}\n```\n",
        f"<think>Read it.</think>\n\n```json\n{ENVELOPE}\n```",
        '<|python_tag|>Read.call(file_path="/a")<|eom_id|>',
        "<|python_start|>[Read(file_path='/a', limit=None)]<|python_end|>",
        '<|tool_call_start|>[Read(file_path="/a")]<|tool_call_end|>',
        f"[TOOL_CALLS]Read[CALL_ID]a1b2c3d4e[ARGS]{ARGUMENTS}",
        f"[TOOL_CALLS]Read{ARGUMENTS}",
        f"[THINK]Read it.[/THINK][TOOL_CALLS] Read[ARGS]{ARGUMENTS}</s>",
        f'[TOOL_CALLS][{ENVELOPE[:-1]}, "id": "a1b2c3d4e"}}]',
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>Read<｜tool▁sep｜>{ARGUMENTS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        f"<|tool_calls_begin|><|tool_call_begin|>Read<|tool_sep|>{ARGUMENTS}<|tool_call_end|>",
        '<｜DSML｜function_calls>\n<｜DSML｜invoke name="Read">\n'
        '<｜DSML｜parameter name="file_path" string="true">/a</｜DSML｜parameter>\n</｜DSML｜invoke>',
        '<||DSML||invoke name="Read"><||DSML||parameter name="file_path">/a</||DSML||parameter></||DSML||invoke>',
        f'<invoke name="Read">\n{ARGUMENTS}\n</invoke>',
        f"<|tool_call_begin|> functions.Read:12 <|tool_call_argument_begin|> {ARGUMENTS} <|tool_call_end|>",
        '<invoke name="Read">\n<parameter name="file_path">/a</parameter>\n</invoke>\n</minimax:tool_call>',
        f"<TOOLCALL>[{ENVELOPE}]</TOOLCALL>",
        f"<tools>\n{ENVELOPE}\n</tools>",
        *[f"<function=Read{rest}</function>" for rest in (ARGUMENTS, f"({ARGUMENTS})", f"={ARGUMENTS}>")],
        f"[TOOL_REQUEST]{ENVELOPE}[END_TOOL_REQUEST]",
        f"assistantcommentary to=functions.Read json{ARGUMENTS}",
        f"functions.Read:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
        f"function<｜tool▁sep｜>Read\n```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜>",
        XML.replace("</parameter>", "</file_path>"),
        XML.replace("\n", "\n    "),
        '<invoke name="Read">\n<parameter name="file_path">\n/a\n</parameter>\n</invoke>',
        f"Read[ARGS]{ARGUMENTS}",
        f"Read{ARGUMENTS}",
        f'<｜DSML｜invoke name="Read">\n{ARGUMENTS}\n</｜DSML｜invoke>',
        "<tool_call>Read<arg_key>file_path</arg_key>/a</arg_value></tool_call>",
    ],
)
def test_a_call_in_the_text_is_rescued_and_leaves_nothing_behind(text):
    for turn in turns(text):
        assert (turn.calls, turn.text) == (READ, "")


@pytest.mark.parametrize(
    ("before", "call", "after"),
    [
        ("Let me read it ", HERMES, ""),
        ("Reading:", f"[TOOL_CALLS]Read[ARGS]{ARGUMENTS}", ""),
        ("It`s here.\n", HERMES, ""),
        ("See `a` and ``b ` c``.\n", HERMES, ""),
        ("```py\nx = 1\n```\n", HERMES, ""),
        ("```py\nx = 1\n```", HERMES, ""),
        ("First:\n    ", HERMES, ""),
        ("Reading it.\n", f"{ENVELOPE}\n</tool_call>", ""),
        ("Reading it.\n", f"<tools>{ENVELOPE}</tools>", ""),
        ("Reading it.\n", f"Read[ARGS]{ARGUMENTS}", ""),
        ("Ready.\n", "Read<arg_key>file_path</arg_key><arg_value>/a</arg_value></tool_call>", ""),
        ("If a < b and c[0] holds, use <div>.\n", HERMES, "\nThen I will know."),
    ],
)
def test_prose_around_a_call_is_kept(before, call, after):
    for turn in turns(before + call + after):
        assert (turn.calls, turn.text) == (READ, before + after)


@pytest.mark.parametrize(
    "content",
    [
        "    indented\n\n",
        "\n\nx",
        "",
        'print("</parameter>")',
        "a\n</parameter>\nb",
        "<b>x</b> &amp; </function>",
        xml("Bash", command="ls"),
        "```\n<think>\n```",
        '{"a": 1}',
    ],
)
def test_a_value_between_tags_keeps_its_whitespace_and_its_own_tags(content):
    for turn in turns(xml("Write", file_path="/a", content=content)):
        assert turn.calls == [("Write", {"file_path": "/a", "content": content})]


@pytest.mark.parametrize(("written", "meant"), [("x\n</content>", "x"), ("<content>x</content>",) * 2])
def test_a_closing_tag_named_after_the_argument_stays_out_of_the_file(written, meant):
    call = xml("Write", file_path="/a", content=written).replace("</parameter>\n</function>", "</function>")
    for turn in turns(call):
        assert turn.calls == [("Write", {"file_path": "/a", "content": meant})]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[(name, ARGUMENTS) for name in ["READ", " Read\n", "functions.Read:0", "Read<|channel|>commentary", "Read()"]],
        *[(name, ARGUMENTS) for name in ["read_tool", "tool_Read", "default_api:Read", "ReadRead", "function=Read"]],
        *[("Read", f'{{"{key}": "/a"}}') for key in ["File_Path", "file-path", "filepath", "path", " file_path"]],
        *[("Read", f'{{"{key}": {ARGUMENTS}}}') for key in ["input", "parameters", "args", "Read"]],
        ("Read", json.dumps({"arguments": ARGUMENTS})),
        ("Read", json.dumps(json.dumps(ARGUMENTS))),
        *[(name, ARGUMENTS) for name in ["<tool_call>Read", "[TOOL_CALLS]Read", "<function=Read"]],
        ("Read", ENVELOPE),
        ("Read", json.dumps(ARGUMENTS)[1:-1]),
        ("Read", '{"file_path": "/a", "limit": ""}'),
        ("Read", f"[{ARGUMENTS}]"),
        ("Read", f"```json\n{ARGUMENTS}\n```"),
        ("Read", f"{{}}{ARGUMENTS}"),
        ("Read", f"{ARGUMENTS}{ARGUMENTS}"),
        ("Read", f"{ARGUMENTS}}}\n</tool_call>"),
        ("Read", "{file_path: '/a', limit: None,}"),
        ("Read", "{“file_path”: “/a”}"),
        ("Read", '{"file_path": "/a" // the file\n "offset": null, "limit": "null"}'),
        ("Read", '{"file_path": "/a\\n</parameter>\\n</function>"}'),
    ],
)
def test_a_parsed_call_is_repaired(name, arguments):
    for turn in turns("", (name, arguments)):
        assert turn.calls == READ
        assert turn.finished.guard.repairs


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (("list_projects", "null"), ("mcp__tracker__list_projects", {})),
        (("mcp_tracker_list_projects", "{}"), ("mcp__tracker__list_projects", {})),
        *[(("list_projects", nothing), ("mcp__tracker__list_projects", {})) for nothing in ["[]", '{"": {}}']],
        (("Grep", r'{"pattern": "\bv\d+\b"}'), ("Grep", {"pattern": r"\bv\d+\b"})),
        (("Read", r'{"file_path": "C:\new\data"}'), ("Read", {"file_path": r"C:\new\data"})),
        (("todo_write", '{"todos": "[]"}'), ("TodoWrite", {"todos": []})),
        (
            ("TodoWrite", json.dumps({"todos": [json.dumps({"Content": "1", "status": "pending"})]})),
            ("TodoWrite", {"todos": [{"content": "1", "status": "pending"}]}),
        ),
        (
            ("Edit", '{"path": "a", "old_str": "1", "newString": "null", "replace_all": "False"}'),
            ("Edit", {"file_path": "a", "old_string": "1", "new_string": "null", "replace_all": False}),
        ),
        (("Bash", r"""{'command': 'echo \'a\' "b"'}"""), ("Bash", {"command": "echo 'a' \"b\""})),
        (("Bash", '{"command": "cat <<E\\na\\nE</parameter>"}'), ("Bash", {"command": "cat <<E\na\nE"})),
        (("Bash", '{"command": "ls -la</parameter>"}'), ("Bash", {"command": "ls -la"})),
        (("Bash", '{"command": "ls # it\'s\\r\\n  </invoke>\\r\\n"}'), ("Bash", {"command": "ls # it's"})),
        (("Read", r'{"file_path": "C:\Users\me"}'), ("Read", {"file_path": r"C:\Users\me"})),
    ],
)
def test_a_repair_follows_the_schema(call, expected):
    assert [turn.calls for turn in turns("", call)] == [[expected]] * 2


@pytest.mark.parametrize("echo", [HERMES, ENVELOPE, XML, "</tool_call>", HERMES[:30]])
def test_a_call_that_is_echoed_in_the_text_goes_out_once(echo):
    for turn in turns(echo, ("Read", ARGUMENTS)):
        assert (turn.calls, turn.text) == (READ, "")


def test_only_the_calls_that_end_the_reasoning_are_rescued():
    for turn in turns(thinking=f"Maybe\n{xml('Bash', command='rm x')}\nNo, read first.\n{HERMES}\n"):
        assert turn.calls == READ


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps calls in <tool_call> and </tool_call> tags, and thoughts in <think>...</think>.",
        "<tool_call> is the opening tag.\n</tool_call> closes it.",
        "It ends at </think> and [TOOL_CALLS] comes next; <|im_end|> stops it.",
        "- Qwen: <tool_call>\n- Mistral: [TOOL_CALLS]\n- Coder: <function=name>",
        'The format is <tool_call>{"name": ..., "arguments": ...}</tool_call>.',
        f"You would write <tool_call>{ENVELOPE}</tool_call> to read it.",
        f"For example: <tool_call>{ENVELOPE}</tool_call> reads the file.",
        f"~~~\n{HERMES}\n~~~",
        f"````md\n```\n{HERMES}\n```\n{HERMES}\n````",
        f"1. Send:\n   ```\n   {HERMES}\n   ```",
        f"```xml\n{HERMES}\n```",
        f"```\n{HERMES}",
        f"Write ``a ` {XML}`` there.",
        f"Write `{HERMES}` there.",
        "`<think>` opens it.\n\n```\n</think>\n```",
        f"It said:\n\n> <tool_call>{ENVELOPE}</tool_call>",
        f"It said:\n\n    <tool_call>\n    {ENVELOPE}\n    </tool_call>",
        f"A call looks like this:\n\n```json\n{ENVELOPE}\n```",
        f"```json\n{ENVELOPE}\n```\nThat is how a call looks.",
        f"{ENVELOPE} is how a call looks.",
        '{"name": "Read", "description": "Reads.", "parameters": {"type": "object"}}',
        '<tools>\n{"name": "Read", "description": "Reads.", "parameters": {"type": "object"}}\n</tools>',
        "<tools>\n  <tool>saw</tool>\n</tools>",
        "<rule>\n<function>sum</function>\n<parameter>1</parameter>\n</rule>",
        "functions.py holds it.",
        "Read{1,2} is a brace expansion.",
        '{"name": "deploy", "parameters": {"region": "eu"}}',
        '{"name": "Bash", "version": "5.2"}',
        '[{"name": "Ada"}, {"name": "Bo"}]',
        '{"name": "tag", "text": "</tool_call>"}',
        "[print(x) for x in rows]",
        "[Read(the docs)](https://example.com)",
        "  indented, a<b, x[0], ~/a, ~~gone~~, <T>, a <| b\n\n",
        "call",
        f"It sends this:\n{ENVELOPE}\nRead\nthe rest.",
        "```\n" + "INSERT INTO t VALUES (0);\n" * 200 + "```",
        "| a | none |\n" * 300,
        "0, " * 2000,
        "Hello there.\n" * 60,
    ],
    ids=lambda text: text[:40],
)
def test_prose_is_untouched(text):
    for turn in turns(text):
        assert (turn.text, turn.calls, turn.finished.guard.malformed) == (text, [], False)


@pytest.mark.parametrize(
    "command",
    [
        "echo '\n</tool_call>\n'",
        'git commit -m "Strip these:\n</parameter>\n</function>"',
        "grep -c '</think>' log",
        "cat <<-EOF | wc\n\t</function>\n\tEOF",
        "git commit -m \"$(cat <<'EOF'\nit's\n</tool_call>\nEOF\n)\"",
        "cat <<A <<B\n</think>\nA\n</think>\nB",
        "cat > a <<EOF\n</tool_call>",
        "printf $'é\\'\n<tool_call>\n'",
        "ls # </tool_call>",
        "sort <think >out",
        "wc -l <tool_calls.txt",
        "cd a\n<tool_calls.txt sort",
        "echo usage: x [ARGS]",
        "  ls  \n",
    ],
)
def test_tags_that_are_data_stay_in_a_command(command):
    for turn in turns("", ("Bash", json.dumps({"command": command}))):
        assert turn.calls == [("Bash", {"command": command})]


@pytest.mark.parametrize(
    "text",
    [
        "<thinking>Hm.</thinking>Done.",
        "<think></think>\n\nDone.",
        "</think>\n\nDone.",
        "<think>It ends at `</think>`.</think>Done.<|im_end|>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Done.<|return|>",
        "<|channel>thought\nHm.<channel|>Done.",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Done.<|END_RESPONSE|>",
        "<|open|>think<|sep|>Hm.<|close|>think<|sep|><|open|>response<|sep|>Done.<|close|>response<|sep|>",
        "Done.<think>Hm.</think>",
        "Done.<|channel|>analysis<|message|>Hm.",
    ],
)
def test_reasoning_and_framing_are_not_shown_as_text(text):
    assert [turn.text for turn in turns(text)] == ["Done."] * 2


@pytest.mark.parametrize("tag", ["<think>", "<thinking>", "[THINK]"])
@pytest.mark.parametrize("rest", ["Then it stops.", "It ends at `</think>`.", "One.\n{tag}\nTwo."])
def test_an_opening_tag_in_prose_that_never_closes_hides_nothing(tag, rest):
    text = f"The log has this line:\n{tag}\n{rest.format(tag=tag)}"
    for turn in turns(text):
        assert (turn.text, turn.thinking) == (text.replace(tag, ""), "")


def test_a_call_after_a_stray_opening_tag_is_rescued():
    assert [turn.calls for turn in turns(f"Reading it.\n<think>\n{HERMES}")] == [READ] * 2


def test_reasoning_after_prose_stays_hidden_when_the_limit_cuts_it():
    for turn in turns("Done.\n<think>Or is it", stop="max_tokens"):
        assert (turn.text, turn.thinking) == ("Done.\n", "Or is it")


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ([HERMES[:50]], "cut_call"),
        ([ENVELOPE[:-4]], "cut_call"),
        ([XML[:40]], "cut_call"),
        (["Reading.\n<function=Re"], "cut_call"),
        (['Reading.\n<|open|>call tool="Read"<|se'], "cut_call"),
        (['[Read(file_path="/a'], "cut_call"),
        ([f"{HERMES}\n{HERMES[:50]}"], "cut_call"),
        (["", ("Read", ARGUMENTS[:-1])], "cut_call"),
        (["", ("Read", '{"file_path": "/a", "limit": 1')], "cut_call"),
        (["", ("Bash", '{"command": "echo "hi""}')], "malformed_call"),
        (["", ("Bash", r'{"command": "cd C:\data\ndir"}')], "malformed_call"),
        (["<tool_call>Read<arg_key>file_path</arg_key></tool_call>"], "malformed_call"),
        (["", ("Read", '{"file_path": "/a", "file_path": "/b"}')], "malformed_call"),
        (["", ("Read", r'{"file_path": "\ud83d"}')], "malformed_call"),
        (["", ("Read", '{"file_path": "/a", "limit": 1e999}')], "malformed_call"),
        (["", ("Read", "[" * 5000)], "malformed_call"),
        ([xml("Write", file_path="/a", content="x\n</parameter>\n</function>\ny")], "malformed_call"),
        (["", ("Read", "")], "missing_argument"),
        (["", ("Write", '{"file_path": "/a", "content_type": "text"}')], "missing_argument"),
        (["", ("Read", ARGUMENTS), ("Read", "{}")], "missing_argument"),
        (["", ("Write", '{"file_path": "/a", "content": null}')], "invalid_argument"),
        (["", ("Read", '{"file_path": "/a", "limit": "ten"}')], "invalid_argument"),
        (["", ("Read", '{"file_path": "/a", "limit": "2.5"}')], "invalid_argument"),
        (["", ("Read", '{"file_path": "/a", "filePath": "/b"}')], "invalid_argument"),
        (["", ("Bash", '{"command": "cd a\\n</parameter>\\nrm b"}')], "invalid_argument"),
        (["", ("Bash", '{"command": "ls\\n<parameter=timeout>5"}')], "invalid_argument"),
        (["", ("ReadMany", ARGUMENTS)], "unknown_tool"),
        (["", ("", ARGUMENTS)], "unknown_tool"),
        (["Let me look.\n</parameter>\n</function>"], "debris"),
        (["<tool_call></tool_call>"], "debris"),
        ([" \n"], "empty"),
        (["<think>Hm.</think>"], "reasoning_only"),
        (["<think>Hm."], "reasoning_only"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_what_cannot_be_repaired_is_asked_for_again(parts, fault):
    for turn in turns(*parts):
        assert (turn.calls, turn.finished.guard.faults) == (RETRIED, (fault,))
        assert "<" not in turn.text
