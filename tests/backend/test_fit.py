from itertools import pairwise

import pytest
from msgspec.structs import replace

from surefoot.errors import Overflow
from surefoot.messages import CallDelta, Conversation, Image, Message, Sampling, Text, user
from tests.backend.harness import HELLO, ask, backend_at, posing, serving, text_of
from tests.support.histories import TASK, as_it_grew, results, source, tool_loop
from tests.support.upstream import Refusal, Upstream, render, says


def without_tokenizer(*replies, window):
    return posing(Upstream(*replies, window=window), {"id": "m"})


def tokenizer_calls(upstream):
    return sum(path == "/tokenize" for path, _ in upstream.visits)


@pytest.mark.parametrize(("window", "most"), [(131072, 1.01), (16384, 1.25)])
async def test_a_long_loop_evaluates_little_twice_and_always_shows_the_newest_results(window, most):
    conversation = tool_loop(*[2000] * 60, system=source("rule", 9000), sampling=Sampling(max_tokens=32000))
    async with serving(upstream := Upstream(window=window)) as backend:
        for request in as_it_grew(conversation):
            await ask(backend, request)
            prompt = render(upstream.requests[-1])
            assert all(text in prompt for text in [TASK, *(result.text for result in results(request)[-3:])])
            assert len(prompt) // 4 + upstream.requests[-1]["max_tokens"] <= window
        assert upstream.evaluated <= most * len(await backend.tokens(conversation))
    assert not upstream.refused


async def test_a_template_that_spends_much_on_each_call_is_measured_so_that_cuts_stay_large():
    upstream = Upstream(window=4096)
    upstream.routes["/apply-template"] = lambda body: {"prompt": render(body).replace("<tool>", "<tool>" * 40)}
    async with serving(upstream) as backend:
        removed = [(await backend.fit(request))[1] for request in as_it_grew(tool_loop(*[400] * 50))]
    cuts = [after - before for before, after in pairwise(removed) if after != before]
    assert cuts and min(cuts) > 4096 / 2


async def test_a_fresh_replica_sends_the_same_prompt_as_one_that_saw_every_step():
    conversation = tool_loop(*[2000] * 20)
    async with serving(upstream := Upstream(window=4096)) as seasoned, backend_at(upstream.url) as fresh:
        for request in as_it_grew(conversation):
            await ask(seasoned, request)
        await ask(fresh, conversation)
    assert upstream.requests[-1] == upstream.requests[-2]


async def test_the_tokenizer_is_not_asked_far_from_the_window_and_only_about_news_near_it():
    async with serving(upstream := Upstream(window=8192)) as backend:
        await ask(backend, tool_loop(2000))
        assert tokenizer_calls(upstream) == 0
        await ask(backend, tool_loop(*[2000] * 10))
        upstream.visits.clear()
        await ask(backend, tool_loop(*[2000] * 11))
        assert tokenizer_calls(upstream) == 4  # the call, its result, the preamble and the whole


@pytest.mark.parametrize("chars", [20_000, 5_000_000])
async def test_the_users_own_text_is_refused_and_never_cut(chars):
    async with serving(upstream := Upstream(window=4096)) as backend:
        with pytest.raises(Overflow, match=r"^prompt is too long: \d+ tokens > 4096 maximum$"):
            await ask(backend, Conversation((user(source("text", chars)),)))
    assert not upstream.requests and not upstream.refused


async def test_a_prompt_between_the_threshold_and_the_window_is_sent():
    async with serving(Upstream(window=4096)) as backend:
        assert text_of(await ask(backend, Conversation((user("word" * 4000),)))) == "Ready."


async def test_a_server_that_still_refuses_gets_a_harder_trim():
    async with serving(upstream := without_tokenizer(window=2048), context_window=8192) as backend:
        assert text_of(await ask(backend, tool_loop(*[2000] * 8))) == "Ready."
    assert upstream.refused and TASK in render(upstream.requests[0])


async def test_a_refusal_of_max_tokens_is_no_overflow():
    wording = "This model's maximum context length is 4096 tokens and your request has 3000 input tokens"
    async with serving(upstream := Upstream(Refusal(400, wording), says("Done."))) as backend:
        assert text_of(await ask(backend, replace(HELLO, sampling=Sampling(max_tokens=2000)))) == "Done."
    assert [body["max_tokens"] for body in upstream.requests] == [2000, 1095]


async def test_without_a_tokenizer_the_count_learns_from_usage():
    conversation = Conversation((user("12345678" * 1000),))
    async with serving(without_tokenizer(window=32768), context_window=32768) as backend:
        guess = await backend.count(conversation)
        truth = (await ask(backend, conversation))[-1].usage.input_tokens
        assert abs(await backend.count(conversation) - truth) < truth / 50 < abs(guess - truth)


async def test_a_prompt_that_ollama_cut_silently_is_an_overflow_and_the_next_one_fits():
    loaded = {"name": "m", "context_length": 32768}
    cut = says("Half an answer.", last={"usage": {"prompt_tokens": 2000}})
    upstream = posing(Upstream(cut, says("Done.")), {"id": "m"}, api_ps={"models": [loaded]}, api_show={})
    async with serving(upstream) as backend:
        await backend.check()
        loaded["context_length"] = 2048
        with pytest.raises(Overflow, match="> 2048 maximum"):
            await ask(backend, tool_loop(*[2000] * 8))
        assert (await ask(backend, tool_loop(*[2000] * 8)))[-1].usage.input_tokens < 2048


async def test_an_unknown_server_that_read_fewer_tokens_than_there_are_words_cut_the_prompt():
    cut = says("Half an answer.", last={"usage": {"prompt_tokens": 2048}})
    async with serving(without_tokenizer(cut, window=32768), context_window=32768) as backend:
        with pytest.raises(Overflow, match="> 2048 maximum"):
            await ask(backend, tool_loop(*[2000] * 8))


async def test_a_model_without_vision_is_told_of_an_image():
    conversation = Conversation((Message("user", (Text("Look."), Image("image/png", "QUJD"))),))
    async with serving(upstream := Upstream()) as backend:
        await ask(backend, conversation)
    assert upstream.requests[0]["messages"][0]["content"].endswith("this model cannot see images.]")


@pytest.mark.parametrize("reply", ["It is blue.", " blue."])
async def test_a_reply_that_the_client_began_is_continued_and_not_repeated(reply):
    begun = Conversation((user("Which colour?"), Message("assistant", (Text("It is"),))))
    async with serving(Upstream(says(reply))) as backend:
        assert text_of(await ask(backend, begun)) == " blue."


async def test_a_template_without_tools_gets_the_text_format_and_a_grammar():
    async with serving(upstream := Upstream(says("@read a.py\n"), tools=False)) as backend:
        events = await ask(backend, tool_loop(50))
        assert await backend.count(tool_loop(50)) == events[-1].usage.input_tokens
    (body,) = upstream.requests
    assert "tools" not in body and "read" in body["grammar"] and "Read a file." in body["messages"][0]["content"]
    assert "".join(event.name for event in events if isinstance(event, CallDelta)) == "read"


async def test_a_flood_of_small_steps_is_trimmed_without_a_tokenizer_request_for_each(monkeypatch):
    monkeypatch.setattr("surefoot.backend.prompter._MOST_COUNTED_TEXTS", 20)
    async with serving(upstream := Upstream(window=2048)) as backend:
        assert text_of(await ask(backend, tool_loop(*[50] * 1000))) == "Ready."
    assert tokenizer_calls(upstream) < 30


async def test_a_flood_that_no_trimming_could_fit_is_refused_uncounted():
    flood = Conversation(tuple(user(f"Remember {number}.") for number in range(2000)))
    async with serving(upstream := Upstream(window=2048)) as backend:
        with pytest.raises(Overflow):
            await backend.fit(flood)
    assert tokenizer_calls(upstream) == 0
