"""Round trips through `convert`, and what it says and refuses."""

import json

import pytest

import gamelang
from gamelang.formats.game_source import game_source
from gamelang.formats.load import load
from tests.formats.games import assert_same, random_matrix_game

SPEC = """
param prize = 1
actions row: heads, tails
actions col: heads, tails
reward row = if row == col then prize else 0
strategy stubborn = heads
"""


@pytest.fixture
def run(cli, tmp_path):
    (tmp_path / "coin.game").write_text(SPEC)
    return lambda *words: cli("convert", *words)


@pytest.mark.parametrize("suffix", ["nfg", "npz", "csv"])
def test_source_comes_back_letter_for_letter(tmp_path, suffix):
    for seed in range(6):
        first, middle, last = (tmp_path / f"{seed}{ending}" for ending in (".game", f".{suffix}", "-back.game"))
        gamelang.convert(random_matrix_game(seed, general_sum=suffix != "csv"), first)
        assert gamelang.convert(first, middle).notes == gamelang.convert(middle, last).notes == ()
        assert last.read_text("utf-8") == first.read_text("utf-8")


@pytest.mark.parametrize("name", ["example-1", "section-5", "duration", "admission"])
def test_bundled_games_survive_arrays_and_source(tmp_path, name):
    gamelang.convert(name, tmp_path / "arrays.npz")
    gamelang.convert(tmp_path / "arrays.npz", tmp_path / "source.game")
    assert_same(load(name), load(tmp_path / "source.game"))


def test_the_command_says_what_it_leaves_out(run):
    assert run("coin.game", "coin.nfg", "--set", "prize=1/3").stdout.splitlines() == [
        "wrote coin.nfg: 2×2 actions",
        "note: left out the programs: stubborn",
        "note: fixed the values of the params: prize",
    ]
    assert "[[1/3, 0], [0, 1/3]]" in game_source(load("coin.nfg"))[0]


def test_what_reading_leaves_out_is_said_too(run, tmp_path):
    (tmp_path / "g.nfg").write_text('NFG 1 R "" { "a" "b" } { 1 1 } "note" { { "draw" 0 0 } } 1')
    assert json.loads(run("g.nfg", "g.npz", "--json").stdout) == {
        "path": "g.npz",
        "states": 1,
        "actions": {"a": 1, "b": 1},
        "notes": ["left out the comment", "left out the names of the outcomes"],
    }


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["coin.game", "coin.game"], 2, "is an input"),
        (["coin.game", "coin.txt"], 2, "must end in one of"),
        (["coin.game", "coin.csv", "--payoff-form"], 2, "only to an .nfg"),
        (["example-1", "out.nfg"], 1, "this game has 3 states"),
        (["absent.nfg", "out.game"], 1, "no file"),
    ],
)
def test_a_refusal_changes_no_file(run, tmp_path, words, status, message):
    result = run(*words)
    assert result.exit_code == status and message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [SPEC]
