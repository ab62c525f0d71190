"""Asks the model for one file, or one part of it, as it should be after the change."""

import re
import textwrap
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from surefoot.agent.guide.data import PROMPTS, language_of, phrase
from surefoot.agent.guide.outline import indent_of
from surefoot.agent.guide.views import View
from surefoot.agent.limits import within
from surefoot.backend.base import Backend
from surefoot.context.estimate import estimate_text
from surefoot.messages import Conversation, Finished, Message, Note, Text, reply_of
from surefoot.settings.guard import GuardSettings
from surefoot.turn import run_turn
from surefoot.wire.text_format import fence_grammar, fenced, literal

_REFERENCE_CHARS = 1500
_ADDED_TOKENS = 200
_NEW_FILE_TOKENS = 700
_FENCED = re.compile(r"^(`{3,})[^\n]*\n(.*)^\1", re.MULTILINE | re.DOTALL)


class Drafter:
    def __init__(self, backend: Backend, guard: GuardSettings, blank: Conversation) -> None:
        self.finished: list[Finished] = []  # one for each request, until the guide takes them
        self._backend = backend
        self._guard = replace(guard, retries=0)
        self._blank = blank

    async def draft(self, task: str, name: str, view: View, references: Mapping[str, str], temperature: float) -> str:
        """The whole file. It is unchanged if the model gave nothing usable."""
        if view.gap:
            part = await self._fill_gap(task, name, view, references)
        else:
            part = await self._rewrite(task, name, view, references, temperature)
        return view.head + (view.part if part is None else part) + view.tail

    async def _rewrite(
        self, task: str, name: str, view: View, references: Mapping[str, str], temperature: float
    ) -> str | None:
        margin = view.part[: indent_of(view.part.lstrip("\n"))] if view.head else ""
        shown = textwrap.dedent(view.part) if margin else view.part
        grammar = fence_grammar(name, language_of(name), like=shown)
        written = await self._ask(_question(task, name, shown, references), grammar, shown, temperature)
        lacks_final_newline = view.part and not view.part.endswith("\n")
        return written and textwrap.indent(written, margin).removesuffix("\n" if lacks_final_newline else "")

    async def _fill_gap(self, task: str, name: str, view: View, references: Mapping[str, str]) -> str | None:
        lead, (_, newline, rest) = view.part[: view.gap], view.part[view.gap :].partition("\n")
        shown = f"{lead}???\n{rest}"
        # The next line is part of the grammar because a line break and the indent after it are often one token.
        ending = "\n" + "".join(f"{line}\n" for line in rest.splitlines()[:1])
        body = rf"{literal(lead)} [^?\n] [^\n]* {literal(ending)}"
        grammar = fence_grammar(name, language_of(name), like=shown, body=body)
        written = await self._ask(_question(task, name, shown, references), grammar, shown, 0)
        return written and written.removesuffix(ending) + newline + rest

    async def _ask(self, question: Message, grammar: str, shown: str, temperature: float) -> str | None:
        max_tokens = estimate_text(shown) + (_ADDED_TOKENS if shown else _NEW_FILE_TOKENS)
        sampling = replace(self._blank.sampling, max_tokens=max_tokens, temperature=temperature, top_p=0.95, thinking=0)
        messages = (*_examples(for_new_file=not shown), question)
        request = replace(self._blank, messages=messages, grammar=grammar, sampling=sampling)
        events = [event async for event in run_turn(self._backend, request, self._guard)]
        self.finished += [event for event in events if isinstance(event, Finished)]
        match = _FENCED.search(reply_of(events).text)
        return match[2] if match and self.finished[-1].stop_reason != "max_tokens" else None


def _shown(name: str, text: str) -> str:
    return f"{name}\n{fenced(text, language_of(name))}"


def _question(task: str, name: str, text: str, references: Mapping[str, str]) -> Message:
    files = {other: within(content, _REFERENCE_CHARS) for other, content in references.items()}
    files |= {name: text} if text else {}
    request = task if text else f"{task}\n{phrase('create', name=name)}"
    return Message("user", (*(Note(_shown(*file)) for file in files.items()), Text(request)))


def _examples(for_new_file: bool) -> Iterator[Message]:
    for example in PROMPTS["examples"]:
        if for_new_file != bool(example["before"]):
            yield _question(example["task"], example["name"], example["before"], {})
            yield Message("assistant", (Text(_shown(example["name"], example["after"])),))
