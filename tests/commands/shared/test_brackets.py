"""The digits with which brackets are printed."""

from fractions import Fraction

import numpy as np
import pytest

from gamelang import Game
from gamelang.commands.shared import terminal
from gamelang.model import digits
from gamelang.model.bracket import Bracket


@pytest.mark.parametrize(
    ("bracket", "spread", "text"),
    [
        (Bracket(1 / 3 - 1e-9, 1 / 3 + 1e-9), 1, "0.333333"),
        (Bracket(1e9 + 3.6 - 2e-6, 1e9 + 3.6 + 2e-6), 1, "1000000003.6"),
        (Bracket(-1e9 - 3.61, -1e9 - 3.2, False), 1, "[-1000000003.61, -1000000003.2] not converged"),
        (Bracket(1 + 3.6e-9, 1 + 3.6e-9), 1e-9, "1.0000000036"),
        (Bracket(3.6e-9 - 1e-18, 3.6e-9 + 1e-18), 1e-9, "3.6e-09"),
        (Bracket(-1e-13, 6e-13), 1e-9, "[-1e-13, 6e-13]"),
        (Bracket(-1e-16, 1e-16), 1, "0"),
        (Bracket(0.5 - 1e-10, 0.5 + 1e-10, False), 1, "[0.4999999999, 0.5000000001] not converged"),
        (Bracket(-1.99841e-15, 0.5, False), 1, "[-2e-15, 0.5] not converged"),
        (Bracket(2, np.inf, False), 1, "[2, inf] not converged"),
    ],
)
def test_brackets_print_the_digits_that_matter(bracket, spread, text):
    assert terminal.bracket(bracket, spread=spread) == text


def test_the_printed_ends_of_a_wide_bracket_hold_it_closely():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        lower = rng.normal() * 10.0 ** rng.integers(-30, 30)
        upper = lower + abs(lower) * 10 ** rng.uniform(-14, 3)
        printed = digits.format_ends(Bracket(lower, upper, False), abs(lower) * 10 ** rng.uniform(-18, 3))
        assert float(printed[0]) <= lower and upper <= float(printed[1])
        assert Fraction(printed[1]) - Fraction(printed[0]) <= 1.25 * (upper - lower)


def test_the_spread_of_rewards_ignores_an_offset_and_a_penalty():
    rewards = np.array([[1.0, 4.0], [3.0, 2.0]])
    shifted = np.vstack([rewards + 1e9, [-1e12, -1e12]])
    assert digits.reward_spread(Game.from_arrays(shifted)) == digits.reward_spread(Game.from_arrays(rewards)) == 1
