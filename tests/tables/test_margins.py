"""Rows and columns of totals are left out of payoff tables, and real actions are kept."""

import numpy as np
import pandas as pd
import pytest

import gamelang
from gamelang.tables.matrix import read_matrix

ROWS = ["north", "south", "east", "west"]
COLUMNS = ["rain", "sun", "snow"]


def table_of(seed):
    values = np.random.default_rng(seed).uniform(-20, 80, (4, 3))
    return pd.DataFrame(values, index=ROWS, columns=COLUMNS)


def with_margins(table, name, statistic, axes, first):
    for axis in axes:
        margin = table.agg(statistic, axis=axis).rename(name).to_frame()
        margin = margin if axis else margin.T
        table = pd.concat([margin, table] if first else [table, margin], axis=axis)
    return table


@pytest.mark.parametrize("name", ["All", "Grand Total", "Insgesamt", "合計", "Kokku", ""])
@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)])
def test_margins_are_left_out(saved, notices, name, statistic, axes):
    for seed, (first, decimals) in enumerate([(False, 2), (True, 2), (False, 15), (True, 1)]):
        table = table_of(seed)
        text = with_margins(table, name, statistic, axes, first).round(decimals).to_csv()
        matrix = read_matrix(saved(text))
        assert (matrix.rows, matrix.columns) == (tuple(ROWS), tuple(COLUMNS)), text
        assert matrix.values == pytest.approx(table.round(decimals).to_numpy())
    assert len(notices) == 4 * len(axes)
    assert all("is left out as a margin" in notice for notice in notices)


@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize("actions", [["a", "b", "c"], [10, 25, 50]])
def test_a_pivot_table_of_pandas(saved, statistic, actions):
    random = np.random.default_rng(1)
    games = pd.DataFrame(
        {"me": random.choice(actions, 90), "you": random.choice(actions, 90), "won": random.random(90)}
    )
    plain = games.pivot_table("won", "me", "you", statistic)
    with_all = games.pivot_table("won", "me", "you", statistic, margins=True)
    assert read_matrix(saved(with_all.to_csv())).values == pytest.approx(plain.to_numpy())


@pytest.mark.parametrize(
    "text",
    [
        ",l,r,Kokku\nu,5,1,6\nd,2,4,6\nKokku,7,5,12\n",
        ",l,r,Total\nu,5,1,6\nd,2,4,6\nTotal,7,5,\n",
        ",l,r\nu,5,1\nd,2,4\nSum,7,5\nAverage,3.5,2.5\n",
        ",l,r,Row min\nu,5,1,1\nd,2,4,2\nColumn max,5,4,\n",
        "me,10,20,Total\nu,5,1,6\nd,2,4,6\n",
        ",l,r\nu,5,1\nd,2,4\nAll,2.75,3.25\n",
        "me,10,25\nu,5,1\nd,2,4\nAll,7,5\n",
        "me,10,25\n1,5,1\n0,2,4\nTotal,7,5\n",
        "me,l,r,All\n10,5,1,6\n25,2,4,6\n",
        "l,r,All\n5,1,6\n2,4,6\n7,5,12\n",
        "l,r,Total\n5,1,6\n2,4,6\n",
    ],
)
def test_small_tables_with_margins(saved, text):
    assert read_matrix(saved(text)).values.tolist() == [[5, 1], [2, 4]]


@pytest.mark.parametrize(
    ("text", "is_noticed"),
    [
        (",l,r\nraid,5,1\nsiege,2,4\ntotal war,9,-3\n", False),
        (",l,r\nnone,0,1\nhalf,2,0\nall,3,-1\n", False),
        (",l,r\nu,5,1\nd,2,4\nTotal,1,9\n", True),
        (",l,r\nlock,15,41\nalarm,32,24\nboth,47,65\n", True),
        (",l,r\nlock,1,2\nalarm,2,1\nguard,3,3\n", True),
        (",l,r\na,1,2\nb,2,1\nc,1,1\nd,4,4\n", True),
        (",few,some,many\nlow,1,2,3\nmid,2,4,6\nhigh,3,6,9\n", True),
        (",l,r\nlow,1,9\naverage,3,6\nhigh,5,3\n", False),
        (",low,high,average\nlow,1,9,4\nhigh,7,2,6\naverage,2,8,5\n", True),
        (",1,2,3\n1,1,2,3\n2,2,4,6\n3,3,6,9\n", False),
        (",raid,siege,feint\nraid,15,41,7\nsiege,32,24,90\nfeint,47,65,97\n", False),
        (",l,r\nsame,1,2\nagain,1,2\nthird,1,2\n", False),
    ],
)
def test_an_action_that_only_looks_like_a_margin_is_kept(saved, notices, text, is_noticed):
    assert len(read_matrix(saved(text)).rows) == text.count("\n") - 1
    assert any("is read as an action" in notice for notice in notices) == is_noticed


def test_totals_with_no_headers_are_pointed_out(saved, notices):
    assert read_matrix(saved("5,1,6\n2,4,6\n7,5,12\n")).values.shape == (3, 3)
    assert any("the last row is read as an action, though it may be the sum" in notice for notice in notices)


def test_no_action_of_a_random_game_is_lost(saved):
    random = np.random.default_rng(2)
    for _ in range(300):
        height = random.integers(2, 5)
        width = random.integers(2, 4)
        table = pd.DataFrame(random.integers(-3, 6, (height, width)), ROWS[:height], COLUMNS[:width])
        assert read_matrix(saved(table.to_csv())).values.shape == table.shape, table


def test_a_marked_action_is_kept_and_convert_marks_it(tmp_path, notices):
    game = gamelang.Game.from_arrays([[5, 1], [2, 4], [7, 5]], actions=[["u", "d", "total"], ["l", "r"]])
    gamelang.convert(game, tmp_path / "g.csv")
    assert "\n'total,7,5" in (tmp_path / "g.csv").read_text()
    assert gamelang.load(tmp_path / "g.csv").actions[0].labels == ("u", "d", "total")
    assert not notices


def test_a_spec_sees_no_margin_but_keeps_its_own_actions(saved, monkeypatch):
    monkeypatch.chdir(saved(",l,r,All\nu,5,1,6\nd,2,4,6\nAll,7,5,12\n").parent)
    summed = 'actions a: u, d  actions b: l, r  let pay = table("data.csv")  reward a = sum(pay[a])'
    assert gamelang.parse(summed).reward.mean.tolist() == [6, 6, 6, 6]
    declared = 'actions a: u, d, All  actions b: l, r  reward a = table("data.csv")'
    assert gamelang.parse(declared).reward.mean.tolist() == [5, 1, 2, 4, 7, 5]
