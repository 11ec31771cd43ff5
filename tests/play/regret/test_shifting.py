"""The baseline `shifting(k)`, against a search over all sequences of actions."""

import csv
from itertools import pairwise, product

import numpy as np
import pytest

import gamelang

STEPS = 7


def best_sequence(rewards, states, switches):
    """The best mean of `rewards[stage, action]`. A switch is a change from the last action in the same state."""

    def count(actions):
        by_state = [[a for a, s in zip(actions, states, strict=True) if s == state] for state in set(states)]
        return sum(a != b for each in by_state for a, b in pairwise(each))

    allowed = [actions for actions in product(range(3), repeat=STEPS) if count(actions) <= switches]
    return rewards[range(STEPS), allowed].mean(axis=1).max()


@pytest.mark.parametrize("states", [1, 2])
@pytest.mark.parametrize("feedback", [None, "mixed"])
def test_it_matches_brute_force(states, feedback, tmp_path):
    rng = np.random.default_rng(3)
    reward = np.eye(3) + rng.random((states, 3, 3)) / 2
    game = gamelang.Game.from_arrays(reward, np.full((states, 3, 3, states), 1 / states), states=range(states))
    switches = [0, 1, 2, 100]
    path = tmp_path / "trace.csv"
    baselines = [f"shifting({k})" for k in switches]
    options = {"steps": STEPS, "runs": 1, "seed": 1, "feedback": feedback, "baseline": baselines, "trace": path}
    pairing = gamelang.simulate(game, "regret-matching", "regret-matching", **options).results[0]

    rows = list(csv.DictReader(path.read_text().splitlines()))
    visited = [int(row["s"]) for row in rows]
    other = np.eye(3)[[int(row["p2"]) for row in rows]]
    if feedback:
        other = np.array([[float(row[f"P(p2={b})"]) for b in range(3)] for row in rows])
    rewards = np.einsum("tab,tb->ta", reward[visited], other)
    levels = [best_sequence(rewards, visited, k) for k in switches]
    assert levels[0] < levels[1] < levels[-1]
    assert [pairing.regret[name].mean + pairing.reward.mean for name in baselines] == pytest.approx(levels)
