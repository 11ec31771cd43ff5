"""The value of a game's first steps, found without a copy of the states for each step. No strategy is kept."""

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.shapley import START_ROUNDING, Estimate, greedy_space, sweep
from gamelang.support import progress
from gamelang.support.progress import NEVER, Deadline


def value_of_first_steps(game: Game, steps: int, deadline: Deadline = NEVER) -> Bracket:
    """Computes the total reward that P1 can guarantee in a number of steps, by value iteration.

    Claim: Shapley's operator is monotone, and commutes with adding a constant. So the errors of the sweeps add up, and
    each step that there was no time for changes the value by no less than the least reward, and no more than the most.

    Args:
        game: A game with no horizon, discount or durations.
        steps: The number of steps.
        deadline: When it passes, the bracket is wider but still true.
    """
    reward = game.reward.mean
    values = np.zeros(game.states)
    estimate = Estimate(np.zeros(game.states), values, np.empty(0))
    greedy = greedy_space(game.dynamics)
    below = 0.0
    above = 0.0
    done = 0
    with progress.task("solving for the value") as report:
        while done < steps and not deadline.passed:
            sweep(game.dynamics, reward, np.empty(0), 1.0, False, estimate, greedy, 0, game.states)
            values += greedy.residual
            rounding = 2 * EPSILON * np.abs(values).max()
            below += (greedy.residual - greedy.low).max() + rounding
            above += (greedy.high - greedy.residual).max() + rounding
            done += 1
            report(done / steps)

    weighted = game.start * values
    left_out = (steps - done) * np.array([reward.min(), reward.max()])
    margin = START_ROUNDING * (np.abs(weighted).sum() + np.abs(left_out).max())
    lower = weighted.sum() + left_out[0] - below - margin
    upper = weighted.sum() + left_out[1] + above + margin
    return Bracket(float(lower), float(upper), done == steps)
