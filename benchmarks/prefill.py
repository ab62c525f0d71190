"""Prompt tokens that a real llama-server evaluates, read from its own figures.

python -m benchmarks.prefill loop --engine llama-server --model small.gguf
python -m benchmarks.prefill side --engine llama-server --model small.gguf --flags='--cache-ram 0'
"""

import asyncio
import random
import shlex

from msgspec.structs import replace

from benchmarks.support.llama_server import finish, local_backend, server_options
from surefoot.messages import Conversation, Message, Sampling, Tool, ToolCall, ToolResult, user

READ = Tool("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})


def opening(task, rules):
    system = "".join(f"Rule {n}: keep changes small.\n" for n in range(rules))
    return Conversation((user(task),), system, (READ,), sampling=Sampling(max_tokens=1))


def after_step(conversation, lines):
    number = len(conversation.messages)
    rng = random.Random(f"{conversation.messages[0].text}{number}")
    text = "".join(f"total_{rng.randrange(999)} = rate_{rng.randrange(999)} * {n}\n" for n in range(lines))
    call = ToolCall(str(number), "read", {"path": f"part_{number}.py"})
    step = Message("assistant", (call,)), Message("user", (ToolResult(call.id, text),))
    return replace(conversation, messages=conversation.messages + step)


async def evaluated(backend, conversation):
    usage = (await finish(backend, conversation)).usage
    return usage.input_tokens - usage.cached_tokens


async def loop(options):
    """One tool loop in which each result is a thirtieth of the window, against the tokens that were new."""
    async with local_backend(options, "-c", options.window, *options.flags) as backend:
        conversation = opening("Find where the total goes wrong.", options.window // 100)
        marks = {"within the window": 0.8, "at twice the window": 2}
        total = steps = 0
        for name, share in marks.items():
            while (size := len(await backend.tokens(conversation))) < share * options.window:
                total += await evaluated(backend, conversation)
                steps += 1
                new = size  # each token of the last prompt sent was new once
                conversation = after_step(conversation, options.window // 512)
            print(f"{name}: {total} tokens for {new} new ones in {steps} steps, {total / new:.2f}x", flush=True)


async def side(options):
    """Tokens of a conversation that are evaluated again after another request has used its slot."""
    main, subagent = opening("Find the bug.", 20), opening("List the tests.", 20)
    for _ in range(4):
        main = after_step(main, 6)
    title = Conversation((user("Give this task a title."),), "You write titles.", sampling=Sampling(max_tokens=1))
    others = {"title request": title, "subagent": after_step(subagent, 4)}
    async with local_backend(options, "-c", options.window, *options.flags) as backend:
        await finish(backend, main)
        for name, other in others.items():
            await finish(backend, other)
            before = await backend.count(main)
            main = after_step(main, 2)
            again = await evaluated(backend, main) - (await backend.count(main) - before)
            print(f"after a {name}: {again} of {before} tokens evaluated again", flush=True)


if __name__ == "__main__":
    parser = server_options(__doc__)
    parser.add_argument("experiment", choices=["loop", "side"])
    parser.add_argument("--window", type=int, default=4096)
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for llama-server")
    options = parser.parse_args()
    asyncio.run({"loop": loop, "side": side}[options.experiment](options))
