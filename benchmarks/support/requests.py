"""Requests such as a coding agent sends, in each of the gateway's dialects."""

import json
import random
from typing import NamedTuple

TASK = {"role": "user", "content": "Tidy the loaders."}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
TOOL_LINES = 45  # 1.5 kB


def source(seed, lines):
    """Code that is unlike any other seed's, at 32 bytes a line."""
    pick = random.Random(seed).randrange
    return "".join(f'    item_{pick(9999):04} = load("{pick(999):03}.txt")\n' for _ in range(lines))


class Work(NamedTuple):
    """A task under way: tools are on offer, and the first has been called once for each result."""

    results: list[str]
    tools: int = 1

    def messages(self):
        history = [TASK]
        for call, arguments, text in self._steps():
            use = {"type": "tool_use", "id": call, "name": "tool_0", "input": arguments}
            result = {"type": "tool_result", "tool_use_id": call, "content": text}
            history += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
        return {"model": "any", "max_tokens": 4096, "tools": self._tools("input_schema"), "messages": history}

    def chat(self):
        history = [TASK]
        for call, arguments, text in self._steps():
            made = {"id": call, "type": "function", "function": {"name": "tool_0", "arguments": json.dumps(arguments)}}
            history += [
                {"role": "assistant", "tool_calls": [made]},
                {"role": "tool", "tool_call_id": call, "content": text},
            ]
        tools = [{"type": "function", "function": tool} for tool in self._tools("parameters")]
        return {"model": "any", "tools": tools, "messages": history}

    def responses(self):
        history = [TASK]
        for call, arguments, text in self._steps():
            history += [
                {"type": "function_call", "call_id": call, "name": "tool_0", "arguments": json.dumps(arguments)},
                {"type": "function_call_output", "call_id": call, "output": text},
            ]
        tools = [{"type": "function", **tool} for tool in self._tools("parameters")]
        return {"model": "any", "tools": tools, "input": history}

    def _steps(self):
        return [(f"call_{step}", {"path": f"{step}.py"}, text) for step, text in enumerate(self.results)]

    def _tools(self, schema_key):
        return [
            {"name": f"tool_{number}", "description": source(f"tool {number}", TOOL_LINES), schema_key: SCHEMA}
            for number in range(self.tools)
        ]
