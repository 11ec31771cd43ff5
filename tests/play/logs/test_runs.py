"""A log with several runs is read run by run, whether or not its rows are interleaved."""

import numpy as np
import pytest

import gamelang
from gamelang.play.engine.match import Conditions
from gamelang.play.engine.totals import Totals
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.logs import headers_for
from gamelang.play.logs.replay import replay
from gamelang.play.logs.spec_logs import names_in, spec_log
from gamelang.support.errors import GamelangError

CLOCK = "actions p: wait  state x: 0..3  transition x = (x + 1) % 4  reward p = 10 ** x"
INTERLEAVED = {"id": ["b", "a", "b", "c", "a", "b"], "x": [2, 1, 3, 1, 2, 0]}


def read(columns, run="id", **params):
    game = gamelang.parse(CLOCK, **params)
    return spec_log(as_table(columns, []), game, headers_for(names_in(game), {}), run)


def test_interleaved_rows_are_arranged_run_by_run():
    log = read(INTERLEAVED)
    assert log.state.tolist() == [2, 3, 0, 1, 2, 1]
    assert log.successor.tolist() == [3, 0, -1, 2, -1, -1]
    assert log.run.tolist() == [0, 0, 0, 1, 1, 2]
    assert log.in_order(np.arange(6)).tolist() == [0, 2, 5, 1, 4, 3]


def test_a_replay_starts_each_run_in_its_own_state():
    record = replay(read(INTERLEAVED), None, [Totals()], [6], Conditions(runs=1))
    assert record.readings[0]["reward"].item() == 1221


def test_an_impossible_row_is_named_by_its_place_in_the_table():
    with pytest.raises(GamelangError, match=r"row 2 \(from 0\): x = 0 has probability 0 after the row before in its"):
        read({"id": [1, 2, 1, 2], "x": [0, 1, 0, 2]})


def test_each_run_has_whole_episodes():
    assert len(read({"id": [1, 2, 2, 1], "x": [0, 0, 1, 1]}, horizon=2)) == 4
    with pytest.raises(GamelangError, match=r"row 1 \(from 0\): this run ends inside an episode"):
        read({"id": [1, 2, 1, 3], "x": [0, 0, 1, 0]}, horizon=2)
