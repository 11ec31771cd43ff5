import pytest

from gamelang.errors import GamelangError
from gamelang.formats.catalogue import read_game
from gamelang.model.game import Game
from tests.formats.games import assert_same, random_matrix_game, through


def test_round_trips_are_exact(tmp_path):
    for seed in range(150):
        game = random_matrix_game(seed)
        back, notes = through(game, tmp_path / "g.csv")
        assert_same(game, back)
        assert notes == []


def test_actions_without_headers_are_numbered(tmp_path):
    (tmp_path / "G.CSV").write_text("1;2,5;3\n4;5;6\n")
    expected = Game.from_arrays([[1, 2.5, 3], [4, 5, 6]], actions=[[1, 2], [1, 2, 3]])
    assert_same(read_game(tmp_path / "G.CSV"), expected)


def test_totals_are_not_taken_for_an_action(tmp_path):
    (tmp_path / "g.csv").write_text(",a,b\nx,1,2\ny,3,4\nTotal,4,6\n")
    with pytest.raises(GamelangError, match="`Total` holds totals"):
        read_game(tmp_path / "g.csv")


def test_what_a_table_cannot_hold_is_noted(tmp_path):
    _, notes = through(Game.from_arrays([[1]], opponent_reward=[[1]], title="T"), tmp_path / "g.csv")
    assert notes[0] == "left out the title" and "rewards of p2" in notes[1]


@pytest.mark.parametrize("text", ["stock,10,20,30\nlow,1,5,2\nhigh,4,0,3\n", "bid,low,high\n1,0,2\n2,5,1\n3,4,4\n"])
def test_numbers_that_may_be_headers_are_not_taken_for_payoffs(tmp_path, text):
    (path := tmp_path / "payoffs.csv").write_text(text)
    with pytest.raises(GamelangError, match="counts up evenly"):
        read_game(path)
