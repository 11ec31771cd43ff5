"""What the commands have in common."""

import json
from pathlib import Path

import pytest

import gamelang

COIN = "mdp module coin up : bool; [toss] !up -> 0.5 : (up'=true) + 0.5 : true; endmodule"


def test_the_list_of_commands_cuts_no_line_short(cli):
    assert "..." not in cli("--help").output.partition("Commands:")[2]


def test_a_misspelt_command_gets_a_suggestion(cli):
    result = cli("analyse", "rain")
    assert result.exit_code == 2
    assert "did you mean `analyze`?" in result.output


@pytest.mark.parametrize("command", ["check", "analyze", "attack", "sweep analyze"])
def test_only_simulate_and_tournament_fall_back_on_a_bundled_game(cli, command):
    result = cli(*command.split())
    assert result.exit_code == 2
    assert "there is no .game file here, so name a spec" in result.output


@pytest.mark.parametrize("command", ["check", "analyze"])
def test_the_only_spec_in_the_folder_need_not_be_named(cli, command):
    Path("mine.game").write_text('game "Mine" actions p: a, b reward p = p == a')
    assert cli(command).output.startswith("Mine")


def test_a_tournament_takes_a_property(cli):
    Path("coin.nm").write_text(COIN)
    result = cli("tournament", "coin.nm", "--property", "Pmax=? [F up]", "--entrant=uniform", "--runs=2", "--json")
    assert json.loads(result.stdout)["ranking"][0]["reward"]["mean"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("shop", "`shop.game`"), ("shp.game", "`shop.game`"), ("rout.game", "`route`"), ("hay.game", "lists the bundled")],
)
def test_a_missing_spec_is_compared_with_the_others_by_its_stem(cli, name, hint):
    Path("shop.game").touch()
    assert hint in cli("check", name).output


def test_the_package_and_the_command_have_one_version(cli):
    assert cli("--version").output.split()[-1] == gamelang.__version__


def test_a_converted_game_is_formatted(cli):
    cli("convert", "admission", "queue.game", "--set", "load=0.123456789")
    assert cli("format", "--check", "queue.game").exit_code == 0
