"""The best general policy against any number of policies, in a game with few enough histories to list."""

import numpy as np

from gamelang.language.codegen.native import STOP
from gamelang.model.dynamics import group_starts
from gamelang.model.game import Game
from gamelang.play.episodic.classes import Evaluator, PolicyClass
from gamelang.play.episodic.model import Model, true_model
from gamelang.play.episodic.plans import Plan, outcome_range
from gamelang.solvers.product import appearances
from gamelang.support.jit import F1, I1, I2, routine


class Histories(PolicyClass):
    """All of P1's general policies. An action scores, after each history, what it earns there times the history's odds.

    The histories that end in a state are numbered. An outcome takes the i-th to number `shift[outcome] + i` there.
    """

    def __init__(self, game: Game, counts: np.ndarray) -> None:
        """`counts` has the number of histories that end in each state."""
        model = self.model = true_model(game)
        self.counts, self.groups = counts, group_starts(counts * model.own)
        _, sizes = outcome_range(model, np.arange(game.states))
        successor, each = model.successor[: sizes.sum()], counts.repeat(sizes)
        order = np.argsort(successor, kind="stable")
        before, shift = group_starts(each[order]), np.zeros(len(each), np.int64)
        shift[order] = before[:-1] - before[np.searchsorted(successor[order], successor[order])]
        self.look = appearances(game)[: len(each)]
        self.shift = shift[self.look]

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        depth = len(plan.target) + plan.root.size
        work = np.zeros((depth, 2), np.int64), np.zeros(depth)
        return lambda model, weights, scores: _add_histories(
            model, plan, weights, self.groups, self.counts, self.shift, *work, scores, status
        )

    def best(self, scores: np.ndarray) -> np.ndarray:
        model, values = self.model, dict[int, np.ndarray]()
        for state in reversed(range(len(self.counts))):
            count, first = self.counts[state], model.cell_start[state]
            worth = scores[:, self.groups[state] : self.groups[state + 1]].reshape(len(scores), -1, count).copy()
            for cell in range(first, model.cell_start[state + 1]):
                for outcome in np.unique(self.look[model.first[cell] : model.last[cell]]):
                    later = values[model.successor[outcome]][:, self.shift[outcome] :][:, :count]
                    worth[:, (cell - first) // model.other[state]] += later
            values[state] = worth.max(axis=1)
        return np.sum([values[state][:, 0] for state in np.flatnonzero(model.step == 0).tolist()], axis=0)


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
    depth = 0
    for state in range(len(weights)):
        stack[depth, 0], stack[depth, 1], masses[depth] = plan.root[0, state], 0, weights[state]
        depth += plan.root[0, state] >= 0
    while depth and not status[STOP]:
        depth -= 1
        position, history, mass = stack[depth, 0], stack[depth, 1], masses[depth]
        state = plan.state[position]
        for b in range(model.other[state]):
            weight = mass * plan.chance[position, b]
            for a in range(model.own[state] if weight > 0 else 0):
                cell = model.cell_start[state] + a * model.other[state] + b
                scores[groups[state] + a * counts[state] + history] += weight * model.reward[cell]
                for outcome in range(model.first[cell], model.last[cell]):
                    at = plan.link[position] + outcome
                    for edge in range(plan.edge_start[at], plan.edge_start[at + 1]):
                        stack[depth, 0], stack[depth, 1] = plan.target[edge], shift[outcome] + history
                        masses[depth] = weight * model.probability[outcome] * plan.share[edge]
                        depth += 1
