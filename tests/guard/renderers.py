"""Writes a call as each model family does."""

import json


def dump(value):
    return json.dumps(value, ensure_ascii=False)


def raw(value):
    return value if isinstance(value, str) else dump(value)


def envelope(name, arguments, key="arguments"):
    return dump({"name": name, key: arguments})


def each(arguments, write):
    return "".join(write(key, value) for key, value in arguments.items())


def gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(gemma, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else dump(value)


def dsml(key, value):
    is_string = dump(isinstance(value, str))
    return f'<｜DSML｜parameter name="{key}" string="{is_string}">{raw(value)}</｜DSML｜parameter>\n'


def k3(tag, inside, attributes=""):
    return f"<|open|>{tag}{attributes}<|sep|>{inside}<|close|>{tag}<|sep|>"


def k3_argument(key, value):
    kind = {str: "string", bool: "boolean", list: "array"}.get(type(value), "number")
    return k3("argument", raw(value), f' key="{key}" type="{kind}"')


ESCAPING = {
    "hermes": lambda n, a: f"<tool_call>\n{envelope(n, a)}\n</tool_call>",
    "smollm2": lambda n, a: f"<tool_call>[{envelope(n, a)}]</tool_call>",
    "bare": envelope,
    "harmony": lambda n, a: (
        f"<|start|>assistant to=functions.{n}<|channel|>commentary json<|message|>{dump(a)}<|call|>"
    ),
    "llama_json": lambda n, a: f"<|python_tag|>{envelope(n, a, 'parameters')}<|eom_id|>",
    "llama_python": lambda n, a: f"[{n}({', '.join(f'{key}={value!r}' for key, value in a.items())})]",
    "mistral": lambda n, a: f"[TOOL_CALLS]{n}[ARGS]{dump(a)}",
    "mistral_list": lambda n, a: f"[TOOL_CALLS][{envelope(n, a)}]",
    "deepseek_v3": lambda n, a: (
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{n}\n```json\n{dump(a)}\n```<｜tool▁call▁end｜>"
    ),
    "deepseek_v31": lambda n, a: (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{n}<｜tool▁sep｜>{dump(a)}<｜tool▁call▁end｜>"
    ),
    "kimi": lambda n, a: f"<|tool_call_begin|>functions.{n}:0<|tool_call_argument_begin|>{dump(a)}<|tool_call_end|>",
    "cohere": lambda n, a: "<|START_ACTION|>[\n    {}\n]<|END_ACTION|>".format(
        dump({"tool_call_id": "0", "tool_name": n, "parameters": a})
    ),
}
RAW = {
    "qwen": lambda n, a: "<tool_call>\n<function={}>\n{}</function>\n</tool_call>".format(
        n, each(a, lambda k, v: f"<parameter={k}>\n{v if isinstance(v, bool) else raw(v)}\n</parameter>\n")
    ),
    "glm": lambda n, a: "<tool_call>{}\n{}</tool_call>".format(
        n, each(a, lambda k, v: f"<arg_key>{k}</arg_key>\n<arg_value>{raw(v)}</arg_value>\n")
    ),
    "gemma": lambda n, a: f"<|tool_call>call:{n}{gemma(a)}<tool_call|>",
    "dsml": lambda n, a: f'<｜DSML｜tool_calls>\n<｜DSML｜invoke name="{n}">\n{each(a, dsml)}</｜DSML｜invoke>',
    "minimax": lambda n, a: '<minimax:tool_call>\n<invoke name="{}">\n{}</invoke>\n</minimax:tool_call>'.format(
        n, each(a, lambda k, v: f'<parameter name="{k}">{raw(v)}</parameter>\n')
    ),
    "kimi_k3": lambda n, a: (
        k3("response", "") + k3("tools", k3("call", each(a, k3_argument), f' tool="{n}" index="1"'))
    ),
}

FRAGMENTS = [
    *('{"name": "Read", "arguments": {}}', "Read", "<arg_key>", "call:", "to=functions."),
    *(render("Read", {"file_path": "/a"}) for render in (*ESCAPING.values(), *RAW.values())),
    *("<tool_call>", "</tool_call>", "<function=Read>", "</function>", "<parameter=limit>", "</parameter>"),
    *("<think>", "</think>", "[THINK]", "[/THINK]", "[TOOL_CALLS]", "<|channel|>", "analysis", "final", "<|message|>"),
    *("<|start|>", "assistant", "<|end|>", "<|im_end|>", "<|channel>thought", "<channel|>", "<tool_response>"),
    *("<|open|>", "<|close|>", "think", "<|sep|>"),
    *(
        "`",
        "```",
        "```json",
        "~~~",
        "\n",
        "\n\n",
        " ",
        "    ",
        ">",
        "<",
        "[",
        "]",
        "{",
        "}",
        '"',
        "\\",
        "Go on.",
        " and ",
    ),
]
