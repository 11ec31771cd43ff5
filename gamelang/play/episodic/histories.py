"""The best general policy against any number of opposing policies, in a game with few enough histories to list."""

import numpy as np

from gamelang.language.codegen.native import STOP
from gamelang.model.dynamics import group_starts
from gamelang.model.game import Game
from gamelang.play.episodic.classes import Evaluator, PolicyClass
from gamelang.play.episodic.model import Model, true_model
from gamelang.play.episodic.plans import Plan, outcome_range
from gamelang.solvers.product import observations_of_outcomes
from gamelang.support.jit import F1, I1, I2, routine

_POSITION, _HISTORY = range(2)  # the columns of the stack in `_add_histories`


class Histories(PolicyClass):
    """All of P1's general policies, with a score for each history and each action after it.

    The score is the action's expected reward there, times the probability of the history if P1 plays along with it.

    The histories that end in a state are numbered from 0. An outcome extends history i of its own state to history
    `shift[outcome] + i` of its successor. Outcomes that P1 cannot tell apart give the same history.
    """

    def __init__(self, game: Game, counts: np.ndarray) -> None:
        """`counts` is int [state]: the number of histories that end in each state."""
        model = true_model(game)
        self.model = model
        self.counts = counts
        self.groups = group_starts(counts * model.own)

        _, sizes = outcome_range(model, np.arange(game.states))
        outcomes = sizes.sum()
        order = np.argsort(model.successor[:outcomes], kind="stable")
        successor = model.successor[order]
        histories_before = group_starts(counts.repeat(sizes)[order])
        shift = np.zeros(outcomes, np.int64)
        shift[order] = histories_before[:-1] - histories_before[np.searchsorted(successor, successor)]
        self.look = observations_of_outcomes(game)[:outcomes]
        self.shift = shift[self.look]

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        depth = len(plan.target) + plan.root.size
        stack = np.zeros((depth, 2), np.int64)
        masses = np.zeros(depth)
        return lambda model, weights, scores: _add_histories(
            model, plan, weights, self.groups, self.counts, self.shift, stack, masses, scores, status
        )

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Returns the value of the best general policy in each run, by backward induction over the histories."""
        model = self.model
        values: dict[int, np.ndarray] = {}  # by state: [run, history]
        for state in reversed(range(len(self.counts))):
            count = self.counts[state]
            first_cell = model.cell_start[state]
            own_scores = scores[:, self.groups[state] : self.groups[state + 1]]
            action_values = own_scores.reshape(len(scores), -1, count).copy()
            for cell in range(first_cell, model.cell_start[state + 1]):
                action = (cell - first_cell) // model.other[state]
                for outcome in np.unique(self.look[model.first[cell] : model.last[cell]]):
                    shift = self.shift[outcome]
                    action_values[:, action] += values[model.successor[outcome]][:, shift : shift + count]
            values[state] = action_values.max(axis=1)

        first_states = np.flatnonzero(model.step == 0).tolist()
        return np.sum([values[state][:, 0] for state in first_states], axis=0)


@routine
def _add_histories(
    model: Model,
    plan: Plan,
    weights: F1,
    groups: I1,
    counts: I1,
    shift: I1,
    stack: I2,
    masses: F1,
    scores: F1,
    status: I1,
) -> None:
    """Visits, depth first, every history that the plan allows, and adds to the scores of the actions after it."""
    depth = 0
    for state in range(len(weights)):
        if plan.root[0, state] >= 0:
            stack[depth, _POSITION] = plan.root[0, state]
            stack[depth, _HISTORY] = 0
            masses[depth] = weights[state]
            depth += 1

    while depth and not status[STOP]:
        depth -= 1
        position = stack[depth, _POSITION]
        history = stack[depth, _HISTORY]
        mass = masses[depth]
        state = plan.state[position]
        for b in range(model.other[state]):
            weight = mass * plan.chance[position, b]
            if weight <= 0:
                continue
            for a in range(model.own[state]):
                cell = model.cell_start[state] + a * model.other[state] + b
                scores[groups[state] + a * counts[state] + history] += weight * model.reward[cell]
                for outcome in range(model.first[cell], model.last[cell]):
                    link = plan.link[position] + outcome
                    for edge in range(plan.edge_start[link], plan.edge_start[link + 1]):
                        stack[depth, _POSITION] = plan.target[edge]
                        stack[depth, _HISTORY] = shift[outcome] + history
                        masses[depth] = weight * model.probability[outcome] * plan.share[edge]
                        depth += 1
