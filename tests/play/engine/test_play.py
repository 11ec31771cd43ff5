"""Sampling, the runs' random streams, noise and the sums of rewards."""

import numpy as np
import pytest
from scipy import stats

import gamelang
from gamelang.language.codegen.program import row_width
from gamelang.play.engine import sampling
from tests.playing import seated, totals

DRAWS = 20_003


def draw_from_rows(row):
    rows = np.zeros((DRAWS, row_width(len(row))))
    rows[:, : len(row)] = row
    return lambda keys, clock, chosen: sampling.from_rows(keys, clock, rows, chosen)


def draw_from_table(row):
    tables = sampling.AliasTables(np.array([0, len(row)]), row)
    return lambda keys, clock, chosen: tables.draw(keys, clock, np.zeros(DRAWS, np.uint64), chosen, within=True)


def counts(make, row):
    chosen = np.zeros(DRAWS, np.uint64)
    make(row)(np.arange(DRAWS, dtype=np.uint64), np.array([5, 0]), chosen)()
    return np.bincount(chosen.astype(int), minlength=len(row))


@pytest.mark.parametrize("make", [draw_from_rows, draw_from_table])
@pytest.mark.parametrize("width", [3, 4, 9, 70])
def test_draws_follow_the_probabilities(make, width):
    row = np.random.default_rng(width).uniform(1, 5, width) * (np.arange(width) % 3 != 0)
    found = counts(make, row / row.sum())
    assert not found[row == 0].any()
    assert stats.chisquare(found[row > 0], DRAWS * row[row > 0] / row.sum()).pvalue > 1e-3


@pytest.mark.parametrize("make", [draw_from_rows, draw_from_table])
@pytest.mark.parametrize("zeros", [1, 30])
def test_a_short_row_never_lands_outside_or_on_zero(make, zeros):
    # Far shorter than rounding could make it, so that many draws fall in the gap.
    row = np.array([0, 0.4, 0, 0.4] + [0] * zeros)
    assert np.flatnonzero(counts(make, row)).tolist() == [1, 3]


def rewards(game, first, second, stops=(3000,), **conditions):
    return totals(game, seated(game, first, second), stops, **conditions)


def test_a_run_depends_only_on_the_seed_and_its_number():
    game = gamelang.load("admission")
    pair = game, "regret-matching", "outages"
    many = rewards(*pair, runs=150, jobs=1, noise=0.01)[0]
    assert len(set(many)) > 140
    assert (rewards(*pair, runs=150, jobs=3, noise=0.01, stops=(7, 3000))[1] == many).all()
    assert (rewards(*pair, runs=3, noise=0.01)[0] == many[:3]).all()
    assert (rewards(*pair, runs=3, noise=0.01, seed=1)[0] != many[:3]).all()


def test_totals_count_the_expected_reward_of_each_cell():
    game = gamelang.parse(
        "state x: 0..1 = bernoulli(0.3)  actions p: a  chance die = uniform(1..6)  reward p = x * die"
    )
    earned = rewards(game, "uniform", "uniform", stops=(100,), runs=4000)[0] / 100
    assert np.mean(earned > 0) == pytest.approx(0.3, abs=0.025)
    assert earned[earned > 0] == pytest.approx(3.5)


def test_noise_moves_to_each_other_action_alike():
    game = gamelang.parse("actions p: 0..2  actions q: a  reward p = [1, 0, 100][p]  strategy middle = 1")
    assert rewards(game, "middle", "uniform", noise=0.2).mean() / 3000 == pytest.approx(10.1, abs=0.25)


@pytest.mark.parametrize("runs", [1, 16])
def test_totals_lose_nothing_to_rounding(runs):
    game = gamelang.Game.from_arrays([[0.1]])
    assert (rewards(game, "uniform", "uniform", stops=(100_000,), runs=runs) == 100_000 * 0.1).all()
