"""A log that could not have happened, or is malformed, is refused with its place and the cause."""

import numpy as np
import pytest

import gamelang
from gamelang.support.errors import GamelangError
from tests.games import MARKET
from tests.playing import parse


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("calm,hedge,low,1", "log.csv:2: column `buyer`: `hedge` is not available when mood = calm"),
        ("calm,hold,low,1\n\nwild,hold,low,0", "log.csv:4: mood = wild has probability 0 after the row before"),
        ("calm,hold,low,1\ncalm,hold,low,2", "log.csv:3: this reward has probability 0 when mood = calm, buyer = hold"),
        ("calm,hold,,1", "log.csv:2: column `seller`: the cell is empty"),
        ("clam,hold,low,1", "log.csv:2: column `mood`: `clam` is unknown"),
    ],
)
def test_an_impossible_row_is_named(cli, tmp_path, rows, message):
    (tmp_path / "market.game").write_text(MARKET)
    (tmp_path / "log.csv").write_text(f"mood,buyer,seller,reward\n{rows}\n")
    result = cli("audit", "market.game", "log.csv")
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


def test_a_state_that_is_never_reached_is_named():
    stuck = parse(
        "actions p: a  state x: 0..5 = 0  state y: 0..5 = 0  transition x = 1 - x  transition y = 1 - y  reward p = x"
    )
    assert gamelang.audit(stuck, {"x": [1, 0, 1], "y": [1, 0, 1]}).reward.total == 2
    with pytest.raises(GamelangError, match=r"row 1 \(from 0\): column `y`: the game never reaches"):
        gamelang.audit(stuck, {"x": [1, 0], "y": [1, 1]})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"route": ["A", None], "A": [1, 2], "B": [1, 2]}, r"row 1 \(from 0\): column `route`: the cell is empty$"),
        ({"route": ["A", "B", "C"], "A": [0, 0, 0], "B": [0, 0, 0]}, "`C` is unknown.*--column ACTION=HEADER"),
        ({"route": ["A", "B"], "A": [1, np.nan], "B": [1, 2]}, r"row 1 \(from 0\): column `A`: the cell is empty"),
        ({"route": ["A", "B"], "A": [1, 2], "B": [1]}, "`B` has 1 rows, but `route` has 2"),
        ({"route": [], "A": [], "B": []}, "no rows"),
        ({"route": ["A"], "A": [1]}, "there is no column `B`"),
    ],
)
def test_bad_columns_are_named(columns, message):
    with pytest.raises(GamelangError, match=message):
        gamelang.audit(columns, chose="route", costs=["A", "B"])
