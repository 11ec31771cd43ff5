"""The learner `approach` in a game of one state.

A plan is then a matrix game, so every stage is an epoch, and the certificate falls as 1/√t. Every target earns at least
the value, so the reward falls short of the value by O(1/√t) at most, and needs no guard of its own.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.master import FREQUENCIES, REWARD
from gamelang.play.engine.stage import TIME, Stage
from gamelang.play.players.planner import Planner, VectorPlayer
from gamelang.play.players.steering import VectorPayoffs, mean_vector, project_payoffs
from gamelang.solvers.matrix import simplex, simplex_space
from gamelang.support.jit import F1, F2, I1, U1, helper, routine

_LEAST_REWARD_WEIGHT = 0.01
_RADIUS = 0.5  # stage t steers if |λ| > _RADIUS · √t
_FIRST_FREQUENCY = FREQUENCIES.start
_RECENT_WEIGHT = 0.05  # of the latest action, in the recent frequencies
_LONGEST_LEAD = 5.0  # a cap, so that a long record does not delay the response to a change


class Forecasts(NamedTuple):
    """Two estimates of the opponent's mixed action. The learner responds to the one that has predicted better.

    Attributes:
        overall: [run, action], the frequencies of all its actions.
        recent: [run, action], the same with older actions discounted.
        lead: [run], by how much the squared errors of `recent` have been the smaller.
    """

    overall: F2
    recent: F2
    lead: F1


class ApproachByStage(VectorPlayer):
    """Best-responds to the opponent's frequencies while λ is short, and steers otherwise.

    Signals do not show those frequencies, so with signals it always steers.

    Attributes:
        targets: float64 [run, coordinate], the sum of the targets so far.
        points: float64 [run, coordinate], this stage's targets.
        forecasts: Its estimates of the opponent.
    """

    state_fields = ("targets", "points", "forecasts")

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        self.targets = np.zeros_like(self.realised)
        self.points = np.zeros_like(self.realised)

        rows = planner.dynamics.rows[0]
        columns = planner.dynamics.columns[0]
        uniform = np.full((len(stage), columns), 1 / columns)
        self.forecasts = Forecasts(overall=uniform, recent=uniform.copy(), lead=np.zeros(len(stage)))
        radius = 0.0 if planner.by_signal else _RADIUS
        inputs = (planner.vectors, stage.clock, radius, self.forecasts, self.targets, self.realised)
        scratch = (np.empty(planner.size), np.empty(rows * columns), np.empty(columns), *simplex_space(rows, columns))
        self.before = [_plan_stage(*inputs, self.probabilities, self.points, *scratch)]
        self.after = [*self.after, _add_targets(stage.clock, self.points, self.targets, self.realised)]
        if not planner.by_signal:
            self.after.append(_update_forecasts(stage.clock, stage.outcome, planner.coordinate, self.forecasts))

    def metrics(self) -> Mapping[str, np.ndarray]:
        return {"certificate": self.distance_to(self.targets)}


@routine
def _plan_stage(
    vectors: VectorPayoffs,
    clock: I1,
    radius: float,
    forecasts: Forecasts,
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
    time = clock[TIME]
    columns = len(g)
    rows = len(by_cell) // columns
    for run in range(len(targets)):
        squared_length = 0.0
        for index in range(len(direction)):
            direction[index] = targets[run, index] - realised[run, index]
            if index != REWARD or direction[index] > 0:
                squared_length += direction[index] ** 2

        steers = squared_length >= radius * radius * time
        if steers:
            # Solve the projected game, for P1's mixed action and P2's optimal g.
            project_payoffs(vectors, direction, _LEAST_REWARD_WEIGHT, by_cell)
            simplex(by_cell, probabilities[run, :rows], g, tableau, labels)
        else:
            forecast = forecasts.recent if forecasts.lead[run] > 0 else forecasts.overall
            for b in range(columns):
                g[b] = forecast[run, b]

        # The mean vector of g and its best response is the point of C.
        response = _best_response(vectors.reward, vectors.duration, g)
        for a in range(rows):
            if not steers:
                probabilities[run, a] = a == response
            for b in range(columns):
                by_cell[a * columns + b] = g[b] if a == response else 0.0
        mean_vector(vectors, by_cell, points[run])


@helper
def _best_response(reward: F1, duration: F1, g: F1) -> int:
    """Returns the action with the most reward per unit of time against g. An empty `duration` stands for ones."""
    columns = len(g)
    response = 0
    best_rate = -np.inf
    for a in range(len(reward) // columns):
        earned = 0.0
        time = 0.0
        for b in range(columns):
            cell = a * columns + b
            earned += g[b] * reward[cell]
            time += g[b] * duration[cell] if len(duration) else g[b]
        if earned / time > best_rate:
            response = a
            best_rate = earned / time
    return response


@routine
def _add_targets(clock: I1, points: F2, targets: F2, realised: F2) -> None:
    """Adds this stage's point to the targets, and then moves the mean target towards it, as far as shortens λ."""
    stages = clock[TIME] + 1
    for run in range(len(points)):
        progress = 0.0
        squared_step = 0.0
        for index in range(points.shape[1]):
            targets[run, index] += points[run, index]
            gap = targets[run, index] - realised[run, index]
            step = stages * points[run, index] - targets[run, index]
            progress -= step * (max(gap, 0.0) if index == REWARD else gap)
            squared_step += step * step
        if progress > 0:
            share = min(progress / squared_step, 1.0)
            for index in range(points.shape[1]):
                targets[run, index] += share * (stages * points[run, index] - targets[run, index])


@routine
def _update_forecasts(clock: I1, outcome: U1, coordinate: I1, forecasts: Forecasts) -> None:
    overall, recent, lead = forecasts
    for run in range(len(outcome)):
        played = coordinate[outcome[run]] - _FIRST_FREQUENCY
        for b in range(overall.shape[1]):
            overall_error = (b == played) - overall[run, b]
            recent_error = (b == played) - recent[run, b]
            lead[run] += overall_error**2 - recent_error**2
            overall[run, b] += overall_error / (clock[TIME] + 1)
            recent[run, b] += recent_error * max(_RECENT_WEIGHT, 1 / (clock[TIME] + 1))
        lead[run] = min(max(lead[run], -_LONGEST_LEAD), _LONGEST_LEAD)
