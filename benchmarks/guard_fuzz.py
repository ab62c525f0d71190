"""Coverage-guided fuzzing of the guard. Needs `pip install atheris`.

    python -m benchmarks.guard_fuzz -max_total_time=120 -max_len=600

An input is tried as a reply's text, as its reasoning, as a call or as a shell command. It
must not raise, must give the same result however it is chunked, and may yield only calls that fit their schema.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import msgspec
from jsonschema_rs import is_valid

with atheris.instrument_imports(include=["surefoot.guard"]):
    from surefoot.guard.deny import denied_rule
    from surefoot.guard.history import prose_of
    from surefoot.settings.guard import GuardSettings
    from tests.guard.harness import TOOLS, play, reply
    from tests.guard.renderers import FRAGMENTS

SCHEMAS = {tool.name: tool.schema for tool in TOOLS}
ONE_ATTEMPT = GuardSettings(retries=0)
REPLIES = Path(__file__).parents[1] / "tests/guard/replies.jsonl"
PLACES = TEXT, REASONING, CALL, COMMAND = range(4)  # chosen by an input's first byte


def reply_with(place: int, text: str, chunk: int) -> list:
    if place == TEXT:
        return reply(text, chunk=chunk)
    if place == REASONING:
        return reply(thinking=text, chunk=chunk)
    name, _, arguments = text.partition(" ")
    call = (name, arguments) if place == CALL else ("Bash", json.dumps({"command": text}))
    return reply("", call, chunk=chunk)


def outcome(place: int, text: str, chunk: int) -> tuple:
    turn = play(reply_with(place, text, chunk), settings=ONE_ATTEMPT)
    assert all(is_valid(SCHEMAS[tool], given) for tool, given in turn.calls)
    msgspec.json.encode(turn.events)
    return turn.text, turn.thinking, turn.calls, turn.finished.guard


def check(data: bytes) -> None:
    if len(data) < 2:
        return
    place, chunk, text = data[0] % len(PLACES), data[1] % 7 + 1, data[2:].decode(errors="ignore")
    assert outcome(place, text, chunk) == outcome(place, text, len(data))
    prose_of(text, None)
    if place == COMMAND:
        with suppress(ValueError):  # nested past the limit
            denied_rule(text, ["terraform apply"])


def seeds() -> list[bytes]:
    found = [(TEXT, fragment) for fragment in FRAGMENTS] + [(COMMAND, "sudo sh -c 'terraform apply' <<E\n</think>\nE")]
    for line in REPLIES.read_text("utf-8").splitlines():
        sent = json.loads(line)["upstream"]
        found += [(TEXT, sent["content"]), (REASONING, sent["reasoning_content"])]
        found += [(CALL, f"{call['name']} {call['arguments']}") for call in sent["tool_calls"]]
    return [bytes([place, 0]) + text.encode() for place, text in found if text]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()
