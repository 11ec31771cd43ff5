"""Rules that summarise a strategy."""

import numpy as np

import gamelang
from gamelang.commands.analyze.rules import summarise


def test_rounding_noise_is_no_mixed_action():
    game = gamelang.parse("actions p: low, high  state x: 0..29  transition x = (x + 1) % 30  reward p = 0")
    is_low = np.array([game.assignment(state)["x"] <= 9 for state in range(game.states)])
    exact = np.column_stack([is_low, ~is_low]).astype(float)
    noisy = exact.copy()
    noisy[3:6] += 1e-16
    rules = [summarise(game, 0, each.ravel(), lambda: None).rules for each in (exact, noisy)]
    assert len(rules[0]) == 2
    assert rules[1] == rules[0]


def test_rules_say_nothing_of_a_state_whose_action_is_never_a_choice():
    game = gamelang.load("route")
    offered = [label for state in range(game.states) for label in game.actions[0].available(state)]
    strategy = np.array([label not in ("ring_road", "bridge") for label in offered], float)
    rules = summarise(game, 0, strategy, lambda: None).rules
    assert rules == ["centre_road when at = depot", "tunnel"]
