import click
import pytest

from runtime.command import Command, Duration, ListOption, Number
from runtime.errors import InputError


@click.command(cls=Command)
@click.option("--state-dir", type=click.Path())
@click.option("--wait", type=Duration(), default="2h")
@click.option("--rate", type=Number(0))
@click.option("--check", cls=ListOption)
def probe(**options):
    return options


def parse(*words):
    return probe.main([str(word) for word in words], standalone_mode=False)


def test_a_flag_beats_a_variable_and_a_variable_beats_a_key(tmp_path, monkeypatch):
    config = tmp_path / "c.toml"
    config.write_text('wait = "20m"\nrate = 1\nstate-dir = "state"\n', encoding="utf-8-sig")
    assert parse("--config", config)["wait"] == 1200
    assert parse("--config", config)["state_dir"] == str(tmp_path / "state")
    monkeypatch.setenv("SPANWATCH_RATE", "2")
    assert parse("--config", config)["rate"] == 2
    assert parse("--config", config, "--rate", 3)["rate"] == 3


def test_an_unknown_key_is_named(tmp_path):
    (tmp_path / "c.toml").write_text("rat = 1\n")
    with pytest.raises(InputError, match="unknown key 'rat'"):
        parse("--config", tmp_path / "c.toml")


def test_a_list_takes_every_word_up_to_the_next_option():
    assert parse("--check", "a", "b", "--rate", 1, "--check=c", "d")["check"] == tuple("abcd")


@pytest.mark.parametrize("words", [("--rate", "nan"), ("--rate", "inf"), ("--wait", "soon")])
def test_a_value_that_is_no_number_is_refused(words):
    with pytest.raises(click.BadParameter, match=words[1]):
        parse(*words)
