"""Exploration finds each reachable state once, and gives each cell its own outcomes."""

import pytest

import gamelang


@pytest.mark.parametrize("greatest", [9_999, 10**12], ids=["direct index", "hash table"])
def test_a_long_cycle_outgrows_the_first_arrays(greatest):
    game = gamelang.parse(f"state x: 0..{greatest} = 0  transition x = (x + 7) % 10000  actions p: a  reward p = x")
    assert game.valuation[:, 0].tolist() == list(range(10_000))
    assert game.dynamics.successor.tolist() == [(x + 7) % 10_000 for x in range(10_000)]


def test_equal_outcomes_are_merged_within_a_cell_and_not_across_cells():
    source = """
        state heads: 0..3 = 0
        chance coin[i in 1..3] = bernoulli(1/2)
        transition heads = sum(coin[i] for i in 1..3)
        actions p: a, b
        reward p = heads"""
    dynamics = gamelang.parse(source).dynamics
    assert dynamics.outcome_start.tolist() == list(range(0, 33, 4))
    outcomes = sorted(zip(dynamics.successor[-4:].tolist(), dynamics.probability[-4:].tolist(), strict=True))
    assert outcomes == [(0, 1 / 8), (1, 3 / 8), (2, 3 / 8), (3, 1 / 8)]
