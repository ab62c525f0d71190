import asyncio
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from surefoot.engine.builds.binary import Binary, Gpu
from surefoot.engine.models import find
from surefoot.engine.models import hub as hub_module
from surefoot.engine.models.catalogue import candidates, catalogue
from surefoot.engine.models.fetch import choose_gguf
from surefoot.engine.models.find import find_model, remove_model
from surefoot.engine.models.header import read_header
from surefoot.engine.models.hub import RemoteFile
from surefoot.engine.models.library import library
from surefoot.engine.setup import Setup
from surefoot.errors import SurefootError
from tests.engine.fakes import machine, until, write_model

NATIVE = Binary("native", features=("AVX2",))
PREBUILT = Binary("prebuilt", features=("SSE3",))


def with_gpu(gigabytes, build=None):
    return Binary("gpu", build=build, gpus=(Gpu("card", gigabytes << 30),))


@pytest.mark.parametrize(
    ("binary", "hardware", "expected"),
    [
        (NATIVE, machine(2, 24), "starter"),
        (NATIVE, machine(2, 256), "starter"),
        (PREBUILT, machine(8, 64), "starter"),
        (NATIVE, machine(8, 16), "qwen3.5-4b"),
        (NATIVE, machine(8, 64), "qwen3.6-35b-a3b"),
        (with_gpu(8), machine(8, 16), "qwen3.5-9b"),
        (with_gpu(12), machine(8, 32), "qwen3.6-35b-a3b"),
        (with_gpu(24), machine(8, 32), "qwen3.8-27b"),
        (with_gpu(24, build=5000), machine(8, 32), "starter"),
        (with_gpu(11), machine(8, 16, "Apple M2"), "qwen3.5-9b"),
        (NATIVE, machine(1, 1), "starter"),
    ],
)
def test_the_default_is_the_strongest_model_that_runs_at_a_usable_speed(binary, hardware, expected):
    assert candidates(binary, hardware)[0].name == expected


async def test_the_window_suits_the_model_and_the_memory(tmp_path):
    model = await find_model(str(write_model(tmp_path / "long.gguf", window=100_000)), NATIVE)
    windows = [Setup(NATIVE, model, machine(gigabytes=size)).window() for size in (2, 12, 64)]
    assert windows == [8192, 20480, 32768]
    assert Setup(with_gpu(80), model, machine()).window() == 100_000
    assert [Setup(NATIVE, model, machine()).window(wanted) for wanted in (2048, 200_000)] == [2048, 100_000]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_a_file_cut_anywhere_is_refused(model, data):
    content, cut = model.read_bytes(), model.with_name("cut.gguf")
    cut.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(SurefootError, match=r"cut\.gguf is (corrupt|not a GGUF)"):
        read_header(cut)


def test_a_damaged_header_is_read_or_refused_and_never_crashes(model):
    content, refused = model.read_bytes(), 0
    for position in range(0, 400, 3):
        model.write_bytes(content[:position] + b"\xff" + content[position + 1 :])
        try:
            read_header(model)
        except SurefootError:
            refused += 1
    assert refused > 30


async def test_a_split_model_needs_every_shard(tmp_path):
    first = write_model(tmp_path / "big-00001-of-00002.gguf")
    with pytest.raises(SurefootError, match=r"no model file at .*00002-of-00002"):
        await find_model(str(first), NATIVE)
    write_model(tmp_path / "big-00002-of-00002.gguf")
    model = await find_model(str(first), NATIVE)
    assert (model.name, model.header.size) == ("big", 2 * first.stat().st_size)


@pytest.mark.parametrize(
    ("quant", "expected"),
    [
        ("", ["m-Q4_K_M.gguf"]),
        ("ud-q4_k_m", ["m-UD-Q4_K_M.gguf"]),
        ("F16", ["F16/m-F16-00001-of-00002.gguf", "F16/m-F16-00002-of-00002.gguf"]),
    ],
)
def test_a_quantisation_picks_its_own_files(quant, expected):
    names = ["mmproj-F16.gguf", "m-BF16.gguf", "m-UD-Q4_K_M.gguf", "m-Q4_K_M.gguf", "README.md"]
    names += ["F16/m-F16-00001-of-00002.gguf", "F16/m-F16-00002-of-00002.gguf"]
    assert [file.path for file in choose_gguf("a/b", [RemoteFile(name) for name in names], quant)] == expected


@pytest.fixture
def published(hub, model):
    hub.repos["some/model"] = {"m-Q4_K_M.gguf": model.read_bytes()}
    return model.read_bytes()


async def test_a_model_is_announced_and_downloaded_once(hub, published, reporter):
    first, second = await asyncio.gather(*(find_model("some/model", NATIVE, reporter) for _ in range(2)))
    assert first == second == await find_model("some/model", NATIVE)
    assert first.path.read_bytes() == published
    assert len(hub.requests) == 2  # the list and the file
    assert "Downloading some/model (0 MB)" in reporter.said


async def test_an_interrupted_download_is_not_used_and_resumes(hub, published, home):
    hub.hangs_after = 1000
    download = asyncio.create_task(find_model("some/model", NATIVE))
    await until(lambda: [part for part in home.glob("downloads/*") if part.stat().st_size])
    download.cancel()
    await asyncio.wait([download])
    assert library() == {}
    hub.hangs_after = None
    assert (await find_model("some/model", NATIVE)).path.read_bytes() == published
    assert hub.requests[-1][1] == "bytes=1000-"


async def test_a_download_goes_on_through_dropped_connections(hub, published):
    hub.drops_after = 700
    assert (await find_model("some/model", NATIVE)).path.read_bytes() == published


async def test_a_damaged_download_is_thrown_away(hub, published, home):
    hub.damages = True
    with pytest.raises(SurefootError, match="arrived damaged"):
        await find_model("some/model", NATIVE)
    assert library() == {} and not list(home.glob("downloads/*"))


async def test_a_missing_quantisation_names_those_that_exist(published):
    with pytest.raises(SurefootError, match=r"has no Q2_K; .* m-Q4_K_M"):
        await find_model("some/model:Q2_K", NATIVE)


async def test_a_removed_model_is_gone(published):
    await find_model("some/model", NATIVE)
    remove_model("some/model")
    assert library() == {}


async def test_other_safetensors_are_refused_before_the_weights_are_downloaded(hub):
    other = json.dumps({"model_type": "qwen3"}).encode()
    hub.repos["a/b"] = dict.fromkeys(
        ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"], other
    )
    with pytest.raises(SurefootError, match="only SmolLM2"):
        await find_model("a/b", NATIVE)
    assert not any("safetensors" in path for path, _ in hub.requests)


async def test_a_refused_default_gives_way_to_the_next_and_is_not_asked_for_again(hub, model, reporter, monkeypatch):
    monkeypatch.setattr(find, "this_machine", lambda: machine(8, 64))
    hub.repos[catalogue()["qwen3.5-4b"].repo] = {"m-Q4_K_M.gguf": model.read_bytes()}
    chosen = await find_model("", NATIVE, reporter)
    assert (chosen.reference, chosen.sampling["top-k"]) == ("qwen3.5-4b", 20)
    assert "Passing over qwen3.6-35b-a3b" in reporter.said[0] and "HTTP 403" in reporter.said[0]
    hub.requests.clear()
    assert await find_model("", NATIVE) == chosen
    assert hub.requests == []


async def test_a_silent_hub_is_given_up_on(hub, monkeypatch):
    monkeypatch.setattr(find, "this_machine", lambda: machine(8, 64))
    monkeypatch.setattr(hub_module, "LISTING_SECONDS", 0.3)
    hub.silent = True
    with pytest.raises(SurefootError, match=r"SmolLM2.*(no answer|timeout)"):
        await find_model("", NATIVE)
    assert len(hub.requests) <= 2  # the strongest and the last, not each in between
