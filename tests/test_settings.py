import msgspec
import pytest

from surefoot.errors import SettingsError
from surefoot.settings import Settings
from surefoot.settings.index import SETTINGS
from surefoot.settings.load import load_settings


@pytest.fixture
def config(home):
    home.mkdir()
    return home / "config.toml"


def test_a_flag_beats_a_variable_which_beats_the_file(config, monkeypatch):
    config.write_text("max_steps = 1\nretries = 1\nport = 1")
    monkeypatch.setenv("SUREFOOT_RETRIES", "2")
    monkeypatch.setenv("SUREFOOT_PORT", "2")
    settings = load_settings({"port": "3"})
    assert (settings.agent.max_steps, settings.guard.retries, settings.gateway.port) == (1, 2, 3)


def test_a_file_saved_on_windows_reads_like_a_clean_one(config):
    config.write_bytes(b'\xef\xbb\xbfupstream = "http://127.0.0.1:1"\r\nport = 9')
    settings = load_settings()
    assert (settings.backend.upstream, settings.gateway.port) == (("http://127.0.0.1:1",), 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_step = 3", "unknown setting 'max_step' .* nearest is 'max_steps'"),
        ("[agent]\nmax_steps = 3", r"no sections: remove the heading \[agent\]"),
        ("port = 70000", "bad value for port in .*config.toml"),
        ("permissions = 'all'", "use full, read-only, workspace"),
        ("port = ", "cannot read .*config.toml"),
        ("version = 2", "format version 2"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(config, text, message):
    config.write_text(text)
    with pytest.raises(SettingsError, match=message):
        load_settings()


def test_an_unknown_variable_names_the_nearest(monkeypatch):
    monkeypatch.setenv("SUREFOOT_UPSTRAEM", "x")
    with pytest.raises(SettingsError, match="nearest is 'SUREFOOT_UPSTREAM'"):
        load_settings()


def test_no_two_groups_share_a_name():
    assert len(SETTINGS) == sum(len(group.type.__struct_fields__) for group in msgspec.structs.fields(Settings))
