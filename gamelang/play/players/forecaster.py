"""A forecaster that is calibrated against an adversary, for any number of outcomes.

It keeps a set of forecasts q, each with its error E = Σ (outcome − q) over the stages in which it was made. Its
*excess* is |E| less an allowance, to which each use adds the radius δ. Each stage it draws from a mixture of forecasts
under which no outcome raises the sum of squared excesses by more than a constant. One exists by the minimax theorem,
since against a mixed outcome y any forecast within δ of y will do. It is found by solving the game among a few
forecasts, and bringing in the one nearest to the adversary's reply: a new one, if none is within δ.

With N forecasts, the score Σ |E| / t is then at most the mean δ plus a multiple of √(N/t). δ is a multiple of √(N/t)
too, and forecasts are δ apart, so N/t tends to 0. They cover only the part of the simplex that play leads to.
"""

import numpy as np

from gamelang.solvers.matrix import simplex
from gamelang.support.jit import F1, F2, I1, kernel

# A row of a `table` holds these, then the forecast, then its error.
USES, ALLOWANCE, FORECAST = range(3)
_ROUNDS_PER_OUTCOME = 50


@kernel
def radius_for(outcomes: int, made: int, time: int) -> float:
    """The factor did best, by score and by time, against adversaries with 2 to 30 outcomes."""
    return (outcomes + 1) / 10 * np.sqrt(made / time)


@kernel
def record(row: F1, outcomes: int, outcome: int, radius: float) -> None:
    row[USES] += 1
    row[ALLOWANCE] += radius
    for each in range(outcomes):
        row[FORECAST + outcomes + each] += (each == outcome) - row[FORECAST + each]


@kernel
def hedge(
    table: F2, made: int, radius: float, mixed: I1, chances: F1, y: F1, gains: F1, tableau: F2, labels: I1
) -> int:
    """Turns the last mixture into the next, and returns how many forecasts there now are: at most one more.

    A mixture is `chances` over the rows `mixed`, which ends with -1. `y` has an entry for each outcome.
    """
    outcomes, count = len(y), 0
    while mixed[count] >= 0:
        count += 1
    for turn in range(_ROUNDS_PER_OUTCOME * outcomes):
        for index in range(count):
            if not _gains(table[mixed[index]], radius, gains[index * outcomes : (index + 1) * outcomes]):
                mixed[0], mixed[1], chances[0] = mixed[index], -1, 1.0
                return made
        simplex(gains, chances[:count], y, tableau, labels)
        worst, kept = 0.0, 0
        for outcome in range(outcomes):
            gain = 0.0
            for index in range(count):
                gain += chances[index] * gains[index * outcomes + outcome]
            worst = min(worst, gain)
        for index in range(count):
            if chances[index] > 0:
                mixed[kept], chances[kept] = mixed[index], chances[index]
                kept += 1
        mixed[kept] = -1
        if worst > -1e-9:
            break
        if turn == 0:  # the adversary's reply is often a corner; what really followed is a better first guess
            for outcome in range(outcomes):
                y[outcome] = 0.0
                for index in range(kept):
                    row, at = table[mixed[index]], FORECAST + outcome
                    y[outcome] += chances[index] * (row[at] + row[at + outcomes] / row[USES])
        nearest = _nearest(table, made, y, radius)
        if nearest == made:
            for outcome in range(outcomes):
                table[made, FORECAST + outcome] = y[outcome]
            mixed[0], mixed[1], chances[0] = made, -1, 1.0
            return made + 1
        mixed[kept], mixed[kept + 1], chances[kept], count = nearest, -1, 0.0, kept + 1
    return made


@kernel
def _gains(row: F1, radius: float, gains: F1) -> bool:
    """By how much each outcome would lower the squared excess, up to a factor. False if there is no excess."""
    outcomes, square, along = len(gains), 0.0, 0.0
    for outcome in range(outcomes):
        error = row[FORECAST + outcomes + outcome]
        square += error * error
        along += error * row[FORECAST + outcome]
    size = np.sqrt(square)
    for outcome in range(outcomes):
        gains[outcome] = (size - row[ALLOWANCE]) * (radius - (row[FORECAST + outcomes + outcome] - along) / size)
    return size > row[ALLOWANCE]


@kernel
def _nearest(table: F2, made: int, y: F1, radius: float) -> int:
    """`made`, if no forecast is within the radius."""
    nearest, least = made, radius**2
    for index in range(made):
        square = 0.0
        for outcome in range(len(y)):
            square += (table[index, FORECAST + outcome] - y[outcome]) ** 2
        if square <= least:
            nearest, least = index, square
    return nearest
