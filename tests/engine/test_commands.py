import sys

import pytest

from surefoot.cli.main import main


@pytest.fixture
def surefoot(monkeypatch, capsys):
    monkeypatch.setattr("surefoot.gateway.log.log_to", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["surefoot", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "absent.gguf"], "no model file at"),
        (["--model", "junk.gguf"], "is not a GGUF model file"),
        (["--model", "half.gguf"], "is corrupt: it is cut off"),
        (["--model", "."], "is a folder"),
        (["--model", "startr"], "the nearest name is 'starter'"),
        (["--engine", "./absent"], "no llama-server at ./absent"),
        (["--engine", "junk.gguf"], "cannot run"),
        (["--engine", "true"], "is not a working llama-server"),
        (["--profile", "balancd"], "the nearest is 'balanced'"),
    ],
)
def test_a_bad_model_engine_or_profile_is_one_line_and_downloads_nothing(
    surefoot, model, home, monkeypatch, arguments, cause
):
    monkeypatch.chdir(model.parent)
    model.with_name("junk.gguf").write_text("<html>")
    model.with_name("half.gguf").write_bytes(model.read_bytes()[:2000])
    status, _, errors = surefoot("serve", "--port", "0", *arguments)
    assert status != 0 and errors.count("\n") == 1 and cause in errors
    assert not (home / "conda").exists() and not (home / "models").exists()


@pytest.mark.parametrize(
    ("noun", "expected"), [("engine", "engine build"), ("model", "only good for small edits"), ("profile", "balanced")]
)
def test_listing_downloads_nothing(surefoot, home, noun, expected):
    status, output, _ = surefoot(noun, "list")
    assert status == 0 and expected in output
    assert not home.exists()


def test_promotions_and_rollbacks_show_in_the_list(surefoot, engine, model):
    def profile(*arguments):
        return surefoot("profile", *arguments, "--engine", engine, "--model", model)

    assert "has not been soaked" in profile("promote", "ngram-mod")[1]
    assert "*  ngram-mod" in profile("list")[1]
    assert [profile("promote", name)[0] for name in ("aggressive", "draft-mtp")] == [1, 2]
    assert "now default" in profile("rollback")[1]
    listing = profile("list")[1]
    assert "*  default" in listing and "rollback  ngram-mod" in listing
    assert profile("rollback")[0] == 1
