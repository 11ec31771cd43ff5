"""Writing compiled games as .game source that compiles back to the same game."""

from dataclasses import replace

import numpy as np
import pytest

from gamelang.formats.game_source import game_source
from gamelang.formats.load import parse
from gamelang.model.game import Game, Variable
from tests.formats.games import assert_same, random_game, random_matrix_game

QUEUE = """\
game "A queue"

state queue: 0..40 = 0

actions gate: reject
actions gate: admit when queue != 40
actions server: fast, "go slow"

transition queue = match queue {
  0 -> match gate { reject -> queue, admit -> queue + 1 },
  40 -> {queue - 1: 1/3, queue: 2/3},
  _ -> match gate { reject -> {queue - 1: 1/3, queue: 2/3}, admit -> queue + 1 },
}

reward gate = match queue { 40 -> -1, _ -> [[0, 0], [2, 1.5]] }
"""


@pytest.mark.parametrize("most_arms", [10_000, -1], ids=["match", "tables"])
def test_random_games_compile_back_to_themselves(monkeypatch, most_arms):
    monkeypatch.setattr("gamelang.formats.game_source._MOST_ARMS", most_arms)
    for seed in range(20):
        game = random_game(seed) if seed % 4 else random_matrix_game(seed, general_sum=True)
        text, notes = game_source(game)
        assert_same(game, parse(text))
        assert notes == []


def test_source_is_as_short_as_one_would_write_it():
    assert game_source(parse(QUEUE)) == (QUEUE, [])


def test_names_are_made_valid_and_labels_are_kept():
    game = Game.from_arrays([[1, 2]], actions=[["Player_1"], ["if", "\x1b\n"]], players=("Player 1", "if"))
    text, notes = game_source(game)
    back = parse(text)
    assert back.players == ("Player_1", "if_2")
    assert [each.labels for each in back.actions] == [each.labels for each in game.actions]
    assert notes == ["renamed 'Player 1' to 'Player_1', 'if' to 'if_2'"]


def test_unreachable_states_are_noted():
    text, notes = game_source(Game.from_arrays(np.arange(3).reshape(3, 1, 1), np.eye(3).reshape(3, 1, 1, 3), start=1))
    assert parse(text).reward.mean.tolist() == [1]
    assert notes == ["left out the states that cannot be reached from the start (2)"]


def test_a_correlated_start_joins_the_variables():
    game = Game.from_arrays([[[1]], [[2]]], np.eye(2).reshape(2, 1, 1, 2), start=[0.25, 0.75])
    game = replace(game, variables=(Variable("x", range(2)), Variable("y", ("a", "b"))), valuation=np.eye(2, dtype=int))
    text, notes = game_source(game)
    back = parse(text)
    assert {back.state_name(s): (back.start[s], back.reward.mean[s]) for s in (0, 1)} == {
        "1:a": (0.25, 1),
        "0:b": (0.75, 2),
    }
    assert "joined the state variables" in notes[0]


def test_a_large_game_is_written_as_tables():
    game = parse("actions p: a, b  state x: 0..9999  transition x = (3 * x + 2 + 2 * (p == a)) % 2000  reward p = x")
    text, _ = game_source(game)
    assert game.states == 1000
    assert text.count("->") == 2
    assert_same(game, parse(text))
