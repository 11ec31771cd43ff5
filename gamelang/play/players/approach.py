"""Attains the convex Bayes envelope without computing it: response-based approachability (Bernstein and Shimkin, 2015).

λ is a sum of target points less the sum of realised vectors. Each epoch steers along λ, and adds to the targets the
point of C that `steer` gives. The mean target lies in C, so |λ|/t bounds the distance to the set above C.
"""

from collections.abc import Mapping

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.planner import InEpochs, Planner, Tallying
from gamelang.play.players.steering import Vectors, average, project, steer
from gamelang.solvers.matrix import simplex, simplex_space
from gamelang.support.jit import F1, F2, I1, routine

_TIE_BREAK = 0.01


def approach(name: str, game: Game, seat: int, setup: PlayerOptions, ties: str = "all") -> PlayerFactory:
    return Planner(name, game, seat, setup, ties, _EachStage if game.states == 1 else _EachEpoch)


class _EachEpoch(InEpochs):
    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        self.targets = np.zeros_like(self.realised)

    def plan(self, length: int, epsilon: float) -> None:
        steer(self.planner.dynamics, self.planner.vectors, self.targets - self.realised, epsilon, self.plans)
        self.targets += length * self.plans.point

    def metrics(self) -> Mapping[str, np.ndarray]:
        return {"certificate": self.shortfall(self.targets - (self.epoch_end - self.stage.time) * self.plans.point)}


class _EachStage(Tallying):
    """With one state a plan is a matrix game, so every stage is an epoch, and the distance falls as 1/√t."""

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        (rows,), (columns,) = planner.dynamics.rows, planner.dynamics.columns
        self.targets, points = np.zeros((2, *self.realised.shape))
        scratch = np.empty(planner.size), np.empty(rows * columns), np.empty(columns), *simplex_space(rows, columns)
        self.before = [_solve(planner.vectors, self.targets, self.realised, self.probabilities, points, *scratch)]
        self.after = [*self.after, _add(points.ravel(), self.targets.ravel())]

    def metrics(self) -> Mapping[str, np.ndarray]:
        return {"certificate": self.shortfall(self.targets)}


@routine
def _solve(
    vectors: Vectors,
    targets: F2,
    realised: F2,
    probabilities: F2,
    points: F2,
    direction: F1,
    payoff: F1,
    g: F1,
    tableau: F2,
    labels: I1,
) -> None:
    columns, rows, reward, duration = len(g), len(payoff) // len(g), vectors.reward, vectors.duration
    for run in range(len(targets)):
        for index in range(len(direction)):
            direction[index] = targets[run, index] - realised[run, index]
        project(vectors, direction, _TIE_BREAK, payoff)
        simplex(payoff, probabilities[run, :rows], g, tableau, labels)
        reply, best = 0, -np.inf
        for a in range(rows):
            earned = time = 0.0
            for b in range(columns):
                earned += g[b] * reward[a * columns + b]
                time += g[b] * duration[a * columns + b] if len(duration) else g[b]
                payoff[a * columns + b] = 0.0
            if earned / time > best:
                reply, best = a, earned / time
        for b in range(columns):
            payoff[reply * columns + b] = g[b]
        average(vectors, payoff, points[run])


@routine
def _add(amounts: F1, sums: F1) -> None:
    for index in range(len(sums)):
        sums[index] += amounts[index]
