import asyncio
import os
import shutil
import subprocess

import pytest

from surefoot import conda
from surefoot.engine.builds.binary import Gpu
from surefoot.engine.builds.find import find_binary, native_builds, remove_binary
from surefoot.engine.builds.native import build_engine
from surefoot.engine.setup import prepare
from surefoot.errors import SurefootError
from surefoot.settings.load import load_settings
from tests.engine.fakes import PLAIN, machine, processes_naming, until, write_engine

needs_toolchain = pytest.mark.skipif(not all(map(shutil.which, ["cmake", "make", "c++"])), reason="no C++ toolchain")

PROJECT = """\
cmake_minimum_required(VERSION 3.14)
project(fake NONE)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_custom_target(llama-server COMMAND cp ${CMAKE_SOURCE_DIR}/server bin/llama-server)
add_custom_target(llama-quantize COMMAND sh ${CMAKE_SOURCE_DIR}/step.sh)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(conda, "has_cuda", lambda: False)
    tree = write_engine(tmp_path / "my source" / "server").parent
    (tree / "CMakeLists.txt").write_text(PROJECT)
    (tree / "step.sh").write_text("touch bin/llama-quantize")
    return tree


async def test_a_binary_is_known_by_its_own_answers(tmp_path):
    path = write_engine(tmp_path / "server", build=9000, device="  CUDA0: Big Card (8192 MiB, 8000 MiB free)")
    binary = await find_binary(str(path))
    assert (binary.build, binary.commit, binary.gpus) == (9000, "abc1234", (Gpu("Big Card", 8 << 30),))
    assert "--spec-draft-n-max" in binary.flags and "--draft-max" not in binary.flags
    write_engine(path, features=PLAIN, build=1)
    replaced = await find_binary(str(path))
    assert (replaced.build, replaced.missing_instructions(machine())) == (None, ("AVX", "AVX2"))


@needs_toolchain
async def test_engines_are_preferred_in_order(tmp_path, source, engine, reporter, monkeypatch):
    write_engine(conda.prefix("llama.cpp") / "bin/llama-server")
    assert (await find_binary()).name == "conda-forge"
    monkeypatch.setenv("PATH", str(write_engine(tmp_path / "bin/llama-server").parent), prepend=os.pathsep)
    assert (await find_binary()).name == "system"
    older = await build_engine(reporter, str(source))
    newer = await build_engine(reporter, str(source), cmake_flags=["-DEXTRA=1"])
    assert await find_binary() == newer != older
    assert {"-DGGML_NATIVE=ON", "-DEXTRA=1"} <= set(newer.build_flags)
    assert (await find_binary(str(engine))).path == engine
    remove_binary(newer.name)
    assert await find_binary() == older


@needs_toolchain
async def test_a_git_ref_is_built_and_its_commit_recorded(source, reporter):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", "-C", source, *identity, *arguments], text=True).strip()

    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"], ["tag", "v1"]):
        git(*step)
    (source / "step.sh").write_text("exit 1")
    assert (await build_engine(reporter, str(source), "v1")).commit == git("rev-parse", "--short=9", "v1")
    with pytest.raises(SurefootError, match="cannot fetch v2"):
        await build_engine(reporter, str(source), "v2")


@needs_toolchain
async def test_a_failed_build_names_the_error_and_installs_nothing(source, reporter):
    (source / "step.sh").write_text("echo 'a.cpp:1: error: no such thing'; exit 1")
    with pytest.raises(SurefootError, match=r"a\.cpp:1: error: no such thing .*build\.log"):
        await build_engine(reporter, str(source))
    assert native_builds() == {}


@needs_toolchain
async def test_an_interrupted_build_stops_its_compilers_and_installs_nothing(source, reporter, home):
    (source / "step.sh").write_text("sleep 100; true")
    build = asyncio.create_task(build_engine(reporter, str(source)))
    await until(lambda: processes_naming(source / "step.sh"))
    build.cancel()
    await asyncio.wait([build])
    await until(lambda: not processes_naming(source / "step.sh"))
    assert [path.name for path in (home / "builds").iterdir()] == [".lock"]


async def test_a_slow_binary_brings_one_offer_at_a_terminal_and_a_line_otherwise(model, reporter, monkeypatch):
    monkeypatch.setattr("surefoot.engine.setup.this_machine", machine)
    write_engine(conda.prefix("llama.cpp") / "bin/llama-server", features=PLAIN)
    settings = load_settings({"model": str(model)})
    await prepare(settings, reporter)
    assert not reporter.asked
    assert len(reporter.said) == 1 and "AVX2" in reporter.said[0] and "surefoot engine build" in reporter.said[0]
    reporter.interactive = True
    await prepare(settings, reporter)
    await prepare(settings, reporter)
    assert len(reporter.asked) == 1
