"""The learner `approach`: response-based approachability (Bernstein and Shimkin, 2015).

It attains the convex Bayes envelope without computing it. Let λ be a sum of target points less the sum of the realised
vector payoffs. Each epoch steers along λ, and adds to the targets the point of C that `steering.steer` gives. The mean
target lies in C, so |λ|/t bounds the distance to the set above C. That bound is the metric "certificate".
"""

from collections.abc import Mapping

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.planner import EpochPlayer, Planner, VectorPlayer
from gamelang.play.players.steering import VectorPayoffs, mean_vector, project_payoffs, steer
from gamelang.solvers.matrix import simplex, simplex_space
from gamelang.support.jit import F1, F2, I1, routine

_LEAST_REWARD_WEIGHT = 0.01


def approach(name: str, game: Game, seat: int, options: PlayerOptions, ties: str = "all") -> PlayerFactory:
    """Returns the learner. `ties` says which best responses define C when several tie: "all", "first" or "last"."""
    return Planner(name, game, seat, options, ties, _ApproachByStage if game.states == 1 else _ApproachByEpoch)


class _ApproachByEpoch(EpochPlayer):
    state_fields = ("targets",)

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        self.targets = np.zeros_like(self.realised)  # summed up to the end of this epoch

    def plan(self, length: int, epsilon: float) -> None:
        steer(self.planner.dynamics, self.planner.vectors, self.targets - self.realised, epsilon, self.plans)
        self.targets += length * self.plans.point

    def metrics(self) -> Mapping[str, np.ndarray]:
        stages_left = self.epoch_end - self.stage.time
        return {"certificate": self.distance_to(self.targets - stages_left * self.plans.point)}


class _ApproachByStage(VectorPlayer):
    """With one state a plan is a matrix game, so every stage is an epoch, and the distance falls as 1/√t."""

    state_fields = ("targets", "points")

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        self.targets = np.zeros_like(self.realised)
        self.points = np.zeros_like(self.realised)  # this stage's targets

        rows = planner.dynamics.rows[0]
        columns = planner.dynamics.columns[0]
        scratch = (np.empty(planner.size), np.empty(rows * columns), np.empty(columns), *simplex_space(rows, columns))
        plan = _plan_stage(planner.vectors, self.targets, self.realised, self.probabilities, self.points, *scratch)
        self.before = [plan]
        self.after = [*self.after, _add(self.points.ravel(), self.targets.ravel())]

    def metrics(self) -> Mapping[str, np.ndarray]:
        return {"certificate": self.distance_to(self.targets)}


@routine
def _plan_stage(
    vectors: VectorPayoffs,
    targets: F2,
    realised: F2,
    probabilities: F2,
    points: F2,
    direction: F1,
    by_cell: F1,
    g: F1,
    tableau: F2,
    labels: I1,
) -> None:
    """Does what `steer` does, in a game with one state. The arguments from `direction` on are scratch space."""
    columns = len(g)
    rows = len(by_cell) // columns
    reward = vectors.reward
    duration = vectors.duration
    for run in range(len(targets)):
        # Solve the projected game, for P1's mixed action and P2's optimal g.
        for index in range(len(direction)):
            direction[index] = targets[run, index] - realised[run, index]
        project_payoffs(vectors, direction, _LEAST_REWARD_WEIGHT, by_cell)
        simplex(by_cell, probabilities[run, :rows], g, tableau, labels)

        # Find the action with the most reward per unit of time against g.
        response = 0
        best_rate = -np.inf
        for a in range(rows):
            earned = 0.0
            time = 0.0
            for b in range(columns):
                cell = a * columns + b
                earned += g[b] * reward[cell]
                time += g[b] * duration[cell] if len(duration) else g[b]
                by_cell[cell] = 0.0
            if earned / time > best_rate:
                response = a
                best_rate = earned / time

        # The mean vector of that pair is the point of C.
        for b in range(columns):
            by_cell[response * columns + b] = g[b]
        mean_vector(vectors, by_cell, points[run])


@routine
def _add(amounts: F1, sums: F1) -> None:
    for index in range(len(sums)):
        sums[index] += amounts[index]
