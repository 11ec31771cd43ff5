"""Repeated games as CSV tables of payoffs."""

import pytest

from gamelang.formats.registry import read_game
from gamelang.model.game import Game
from gamelang.support.errors import GamelangError
from tests.formats.games import assert_same, random_matrix_game, round_trip


def test_round_trips_are_exact(tmp_path):
    for seed in range(150):
        game = random_matrix_game(seed)
        back, notes = round_trip(game, tmp_path / "g.csv")
        assert_same(game, back)
        assert notes == []


def test_actions_without_headers_are_numbered(tmp_path):
    (tmp_path / "G.CSV").write_text("1;2,5;3\n4;5;6\n")
    expected = Game.from_arrays([[1, 2.5, 3], [4, 5, 6]], actions=[[1, 2], [1, 2, 3]])
    assert_same(read_game(tmp_path / "G.CSV"), expected)


def test_what_a_table_cannot_hold_is_noted(tmp_path):
    _, notes = round_trip(Game.from_arrays([[1]], opponent_reward=[[1]], title="T"), tmp_path / "g.csv")
    assert notes[0] == "left out the title"
    assert "rewards of p2" in notes[1]


@pytest.mark.parametrize("text", ["stock,10,20,30\nlow,1,5,2\nhigh,4,0,3\n", "bid,low,high\n1,0,2\n2,5,1\n3,4,4\n"])
def test_numbers_that_may_be_headers_are_not_taken_for_payoffs(tmp_path, text):
    with pytest.raises(GamelangError, match="counts up evenly"):
        game_in(tmp_path, text)


def game_in(tmp_path, text):
    (tmp_path / "g.csv").write_text(text, encoding="utf-8")
    return read_game(tmp_path / "g.csv")


@pytest.mark.parametrize(
    ("text", "payoffs", "notice"),
    [
        ("idle,5,8\n3,4,5\n2,6,1\n", [3, 4, 5, 2, 6, 1], "`idle`, is read as payoffs; if it names the rows"),
        ("price,5,8\n2,4,5\n3,6,1\n", [4, 5, 6, 1], "`price`, is read as the names of the rows; if it holds payoffs"),
        ("0,1,2\n7,4,5\n2,6,1\n", [0, 1, 2, 7, 4, 5, 2, 6, 1], "3×3 payoffs with no headers; if the first row names"),
        ("l,r\n7,4\n2,6\n", [7, 4, 2, 6], "the first column is read as payoffs"),
    ],
)
def test_a_doubtful_layout_is_explained(tmp_path, notices, text, payoffs, notice):
    assert game_in(tmp_path, text).reward.mean.tolist() == payoffs
    assert [notice in each for each in notices] == [True]


@pytest.mark.parametrize("form", ['"{},{}"', '"({}, {})"', "({},{})", "[{}; {}]", "{}|{}", "{} \\ {}", "{}/{}"])
@pytest.mark.parametrize("headers", [True, False])
def test_both_payoffs_in_a_cell(tmp_path, form, headers):
    pairs = [[(6, 3), (-1, 1)], [(2, 0), (3, 7)]]
    rows = [",".join(form.format(*pair) for pair in row) for row in pairs]
    text = f"me \\ you,l,r\nu,{rows[0]}\nd,{rows[1]}\n" if headers else "\n".join(rows)
    game = game_in(tmp_path, text)
    assert (game.reward.mean.tolist(), game.opponent_reward.mean.tolist()) == ([6, -1, 2, 3], [3, 1, 0, 7])


@pytest.mark.parametrize(
    ("text", "payoffs", "notice"),
    [
        (";s;h\ns;4,4;0,3\nh;3,0;2,2\n", [4, 0, 3, 2], "a payoff for each player; if it is one number, write 4.4"),
        (";s;h\ns;4,5;0,3\nh;3,1;2,2\n", [4.5, 0.3, 3.1, 2.2], "one number; if it is a payoff for each player"),
        (";s;h\ns;(4,5; 1);(0; 3)\nh;(3; 1);(2; 2)\n".replace("; ", "|"), [4.5, 0, 3, 2], ""),
        (";s;h\ns;0,58;0,95\nh;0,93;0,7\n", [0.58, 0.95, 0.93, 0.7], ""),
        (",s,h\ns,1/2,1/4\nh,3/4,1/8\n", [0.5, 0.25, 0.75, 0.125], ""),
    ],
)
def test_a_pair_or_a_decimal_comma(tmp_path, notices, text, payoffs, notice):
    assert game_in(tmp_path, text).reward.mean.tolist() == payoffs
    assert len(notices) == (1 if notice else 0)
    assert notice in "".join(notices)


@pytest.mark.parametrize(
    ("text", "payoffs"),
    [
        (",a,b,c\na,,60%,30%\nb,40%,,55%\nc,70%,45%,\n", [0.5, 0.6, 0.3, 0.4, 0.5, 0.55, 0.7, 0.45, 0.5]),
        (",a,b,c\na,-,63,30\nb,38,-,55\nc,70,45,-\n", [50, 63, 30, 38, 50, 55, 70, 45, 50]),
        (",b,a\na,2,x\nb,x,-2\n", [2, 0, 0, -2]),
        (",1,-2\n-1,,3\n2,-3,\n", [0, 1, -2, -1, 0, 3, 2, -3, 0]),
        (",a,b,c\na,,7,4\nb,3,,1\nc,6,9,\nTotal,9,16,5\n", [5, 7, 4, 3, 5, 1, 6, 9, 5]),
    ],
)
def test_a_blank_diagonal_follows_from_opposite_cells(tmp_path, notices, text, payoffs):
    assert game_in(tmp_path, text).reward.mean.tolist() == pytest.approx(payoffs)
    assert "the blank diagonal is read as" in notices[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,,1,2\nb,1,,5\nc,2,5,\n", ":2: column 2: the diagonal is blank"),
        (",a,b\na,,3\nb,4,\n", "the diagonal is blank"),
        (",a,b,c\na,,1,2\nb,-1,,3\nc,-2,-2,\n", "the diagonal is blank"),  # a miss by 1 is not rounding
        (",a,b\na,1,\nb,4,2\n", ":2: column 3: the cell is empty"),
        (",l,r\nu,,1\nd,-1,\n", ":2: column 2: the cell is empty"),
    ],
)
def test_any_other_blank_is_refused(tmp_path, text, message):
    with pytest.raises(GamelangError, match=message):
        game_in(tmp_path, text)
