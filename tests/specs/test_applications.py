"""The bundled specs that no paper's test plays."""

import pytest

import gamelang
from gamelang.solvers.value import game_value
from tests.playing import load


@pytest.mark.parametrize(
    ("spec", "opponents"),
    [("inventory", ["dear", "undercutter"]), ("jamming", ["sweeper", "follower", "listener"]), ("soccer", ["direct"])],
)
def test_each_declared_opponent_plays(spec, opponents):
    played = gamelang.simulate(load(spec), "uniform", steps=200, runs=2, baseline="none")
    assert [each.opponent for each in played.results] == opponents


def test_soccer_is_fair_and_its_optimal_play_is_mixed():
    value = game_value(load("soccer"))
    assert 0 in value.bracket and value.bracket.converged
    assert (value.strategies[0].reshape(-1, 5).max(axis=1) < 0.9).any()
