import itertools

import pytest
from msgspec.structs import replace

from surefoot.engine.builds.binary import ROLLBACK_VARIABLE, inspect_binary
from surefoot.engine.profiles.find import built_in, find_profile
from surefoot.engine.profiles.flags import translate
from surefoot.engine.profiles.history import ProfileHistory
from surefoot.engine.running.launch import plan_launch
from surefoot.engine.setup import prepare
from surefoot.errors import SettingsError, SurefootError
from surefoot.settings.engine import Drafter, Profile
from tests.engine.fakes import OLD, PLAIN, RECENT, write_engine, write_model

TUNED = Profile("tuned", drafters=(Drafter("ngram-simple", match=4, draft_max=7), Drafter("ngram-mod", match=16)))


@pytest.fixture
async def setup(settings):
    return await prepare(settings())


@pytest.fixture
async def old(tmp_path):
    return await inspect_binary(write_engine(tmp_path / "old", OLD), "old")


def flags(profile, binary):
    return " ".join(translate(profile, binary).flags)


def test_one_profile_is_spelt_for_each_binary(binary, old):
    balanced = built_in()["balanced"]
    assert flags(balanced, old) == "--spec-type ngram-cache --draft-max 12 --draft-min 2 --draft-p-min 0.8"
    assert "--spec-draft-n-max 12 --spec-draft-n-min 2 --spec-draft-p-min 0.8" in flags(balanced, binary)
    draft = Profile("draft", drafters=(Drafter("draft-simple", model="d.gguf"),))
    assert flags(draft, old) == "--model-draft d.gguf"
    assert flags(draft, binary) == "--spec-type draft-simple --spec-draft-model d.gguf"


def test_drafters_combine_with_settings_of_their_own(binary):
    assert flags(TUNED, binary) == (
        "--spec-type ngram-simple,ngram-mod --spec-ngram-simple-size-n 4 --spec-ngram-simple-size-m 7 "
        "--spec-ngram-mod-n-match 16"
    )


def test_what_a_build_lacks_or_ignores_is_said(binary):
    notes = " ".join(translate(replace(built_in()["balanced"], ubatch=64), binary).notes)
    assert "ignores ngram-cache's draft_max, draft_min, p_min" in notes
    assert "no strict rollback mode" in notes and "no flag for ubatch" in notes


async def test_a_fork_with_a_rollback_mode_is_given_it(tmp_path):
    fork = write_engine(tmp_path / "fork" / "llama-server", RECENT)
    fork.with_name("libllama.so").write_bytes(b"\0" + ROLLBACK_VARIABLE.encode())
    translation = translate(built_in()["aggressive"], await inspect_binary(fork, "fork"))
    assert (translation.variables, translation.notes) == ({ROLLBACK_VARIABLE: "hybrid"}, ())


@pytest.mark.parametrize(("name", "missing"), [("draft-mtp", "draft-mtp"), ("spec-default", "--spec-default")])
def test_a_profile_that_a_build_cannot_run_is_refused(old, name, missing):
    with pytest.raises(SettingsError, match=f"{missing}, which old does not have"):
        translate(built_in()[name], old)


async def test_mtp_is_refused_on_a_model_without_its_layers(setup):
    with pytest.raises(SettingsError, match="which tiny lacks"):
        await plan_launch(setup, built_in()["draft-mtp"])


async def test_the_default_speculates_only_where_batches_are_cheap(setup, settings, engine):
    assert find_profile("", settings().engine, setup).drafters
    write_engine(engine, features=PLAIN)
    assert not find_profile("", settings().engine, await prepare(settings())).drafters


async def test_your_own_profile_comes_from_the_configuration_and_cannot_open_the_server(setup, settings, home):
    (home / "config.toml").write_text('[[profiles]]\nname = "mine"\nthreads = 3\nflags = ["--port", "80"]\n')
    launch = await plan_launch(setup, find_profile("mine", settings().engine, setup))
    command = launch.full_command(home / "key")
    last = dict(itertools.pairwise(command))
    assert (last["--threads"], last["--port"], last["--host"]) == ("3", str(launch.port), "127.0.0.1")


def test_your_own_profile_cannot_hide_a_built_in_one(setup, settings):
    with pytest.raises(SettingsError, match="more than one profile named 'none'"):
        find_profile("", settings(profiles=[{"name": "none"}]).engine, setup)


def test_rollbacks_undo_promotions_in_turn_and_all_stay_in_the_history(setup, settings):
    def in_use():
        return find_profile("", settings().engine, setup).name

    history = ProfileHistory(setup)
    history.record(TUNED, True, {"edits": 2.0})
    history.promote(built_in()["none"])
    history.promote(find_profile("tuned", settings().engine, setup))
    history.promote(TUNED)
    assert (in_use(), history.speedups(TUNED)) == ("tuned", {"edits": 2.0})
    assert (history.rollback("slower").name, in_use()) == ("tuned", "none")
    assert (history.rollback().name, in_use()) == ("none", "default")
    with pytest.raises(SurefootError, match="nothing to roll back"):
        history.rollback()
    assert [change.action for change in history.changes()] == ["promote", "promote", "rollback", "rollback"]


def test_a_failed_soak_bars_promotion_under_any_name_until_one_passes(setup):
    history = ProfileHistory(setup)
    history.record(TUNED, False)
    history.record(TUNED, None)
    with pytest.raises(SurefootError, match="failed its soak"):
        history.promote(replace(TUNED, name="renamed"))
    with pytest.raises(SurefootError, match="for benchmarks only"):
        history.promote(built_in()["aggressive"])
    assert history.promoted() is None
    history.record(TUNED, True)
    history.promote(TUNED)
    assert history.promoted() == TUNED


async def test_a_promotion_holds_for_one_model_engine_and_machine(setup, settings, old, tmp_path):
    ProfileHistory(setup).promote(TUNED)
    same = await prepare(settings(model=str(write_model(tmp_path / "copy.gguf"))))
    others = [
        await prepare(settings(model=str(write_model(tmp_path / "other.gguf", weight=1)))),
        replace(setup, binary=old),
        replace(setup, hardware=replace(setup.hardware, cpu="another")),
    ]
    assert [ProfileHistory(one).promoted() for one in (same, *others)] == [TUNED, None, None, None]
