"""The share of tool turns on a real model that end in a valid call, with the guard and without it.

    python -m benchmarks.guard_share json --engine llama-server --model SmolLM2-1.7B-Instruct-Q4_0.gguf --threads 2
    python -m benchmarks.guard_share text --engine llama-server --model SmolLM2-1.7B-Instruct-Q4_0.gguf --threads 2

`json`: the system prompt lists the tools and asks for the model's own format, a JSON list in <tool_call> tags. No
grammar applies, and the server parses nothing. `text`: Surefoot's text format under its grammar.

Each request needs a tool, but none is forced. "Without" is the very same first reply with the guard off. Since under
`json` that can never be a call, the script also counts the first replies that a strict parser of the tags would accept.
A valid call fits its tool's schema; whether it is the right call is not judged.
"""

import asyncio
import json
import re
from collections import Counter

from jsonschema_rs import is_valid
from msgspec.structs import replace

from benchmarks.support.llama_server import local_backend, server_options
from surefoot.messages import Conversation, Finished, Sampling, ToolChoice, reply_of, user
from surefoot.settings.guard import GuardSettings
from surefoot.turn import run_turn
from tests.guard.harness import TOOLS
from tests.support.scripted import ScriptedBackend

REQUESTS = [
    "Read /srv/shop/cart.py.",
    "Show me the first 20 lines of /var/log/app.log.",
    "What is in README.md?",
    "Read 10 lines of setup.cfg, starting at line 40.",
    "Run the tests with pytest.",
    "Run `make build` with a timeout of 60000.",
    "Start `npm run dev` in the background.",
    "Which git branch am I on?",
    "Create hello.py that prints Hello.",
    "Write a .gitignore with two lines: dist and node_modules.",
    'Save {"debug": true} to config.json.',
    "In fees.py, change FEE = 2 to FEE = 3.",
    "Replace every colour with color in style.css.",
    "Remove the line import pdb from main.py.",
    "Search src for TODO.",
    "Count the matches of import os in /srv/shop.",
    "Which files mention send_receipt?",
    "Set my task list to one pending task: fix the login page.",
    "Update the task list: the backup is completed and the migration is in progress.",
    "List the projects in the tracker.",
]
SYSTEM = "You are a coding agent. Do what the user asks by calling a tool."
JSON_FORMAT = """

You have these tools:
<tools>{tools}</tools>

Reply in exactly this format, with no other text:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>"""
SCHEMAS = {tool.name: tool.schema for tool in TOOLS}


class Recorder:
    """Keeps each raw reply. With `own_format` it describes the tools itself, and hides them from the backend."""

    def __init__(self, backend, own_format):
        self.name, self.capabilities = backend.name, backend.capabilities
        self.count, self.fit = backend.count, backend.fit
        self.replies = []
        self._backend, self._own_format = backend, own_format

    async def generate(self, conversation):
        if self._own_format:
            tools = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in TOOLS]
            system = SYSTEM + JSON_FORMAT.format(tools=json.dumps(tools))
            conversation = replace(conversation, system=system, tools=(), tool_choice=ToolChoice())
        self.replies.append([])
        async for event in self._backend.generate(conversation):
            self.replies[-1].append(event)
            yield event


def all_valid(calls):
    return bool(calls) and all(name in SCHEMAS and is_valid(SCHEMAS[name], given) for name, given in calls)


def ends_in_valid_call(events):
    return all_valid([(call.name, call.arguments) for call in reply_of(events).calls])


def strictly_parsed(events):
    try:
        listed = json.loads(re.search(r"<tool_call>(.*?)</tool_call>", reply_of(events).text, re.DOTALL)[1])
        return all_valid([(call["name"], call["arguments"]) for call in listed])
    except (TypeError, ValueError, KeyError):
        return False


async def main(options):
    counts, kinds = Counter(), Counter()
    async with local_backend(options, "-c", 4096) as backend:
        for seed, request in enumerate(REQUESTS):
            recorder = Recorder(backend, options.format == "json")
            asked = Conversation((user(request),), SYSTEM, TOOLS, sampling=Sampling(160, temperature=0.7, seed=seed))
            guarded = [event async for event in run_turn(recorder, asked, GuardSettings(min_tool_tokens=0))]
            replay = ScriptedBackend([*recorder.replies[0][1:-1], Finished("end_turn")])
            unguarded = [event async for event in run_turn(replay, asked, GuardSettings(guard=False))]
            counts["without the guard"] += ends_in_valid_call(unguarded)
            if options.format == "json":
                counts["with a strict parser"] += strictly_parsed(unguarded)
            counts["with the guard"] += ends_in_valid_call(guarded)
            report = guarded[-1].guard
            kinds.update(report.repairs + report.faults)
            if options.verbose:
                print(request, repr(reply_of(unguarded).text), reply_of(guarded).blocks, report, sep="\n  ", flush=True)
    for label, count in counts.items():
        print(f"{label}: {count}/{len(REQUESTS)}")
    print(dict(kinds))


if __name__ == "__main__":
    parser = server_options(__doc__)
    parser.add_argument("format", choices=["json", "text"])
    parser.add_argument("--verbose", action="store_true")
    asyncio.run(main(parser.parse_args()))
