"""A forecaster that is calibrated against an adversary, for any number of outcomes.

It keeps a set of forecasts q, each with its error E = Σ (outcome − q) over the stages in which it was made. A
forecast's *excess* is |E| less an allowance, to which each use adds the radius δ.

Each stage it draws from a mixture of forecasts under which no outcome raises the sum of squared excesses by more than a
constant. Such a mixture exists by the minimax theorem, since against a mixed outcome y any forecast within δ of y will
do. It is found by solving the game among a few forecasts, and bringing in the one nearest to the adversary's best
response: a new forecast, if none is within δ.

With N forecasts, the score Σ |E| / t is then at most the mean δ plus a multiple of √(N/t). δ is a multiple of √(N/t)
too, and forecasts are δ apart, so N/t tends to 0. They cover only the part of the simplex that play leads to.

The forecasts are the rows of a float64 *table*. A row has USES and ALLOWANCE, then q from FORECAST on, and then E.
"""

import numpy as np

from gamelang.solvers.matrix import simplex
from gamelang.support.jit import F1, F2, I1, kernel

USES = 0
ALLOWANCE = 1
FORECAST = 2

END = -1  # closes a list of rows

_MOST_ROUNDS_PER_OUTCOME = 50
_ROUNDING = 1e-9


@kernel
def radius_for(outcomes: int, forecasts: int, time: int) -> float:
    """Returns the radius δ. Its factor did best, by score and by time, against adversaries with 2 to 30 outcomes."""
    return (outcomes + 1) / 10 * np.sqrt(forecasts / time)


@kernel
def record_outcome(row: F1, outcomes: int, outcome: int, radius: float) -> None:
    """Updates the row of the forecast that was made, now that `outcome`, of `outcomes` possible ones, has followed."""
    row[USES] += 1
    row[ALLOWANCE] += radius
    for each in range(outcomes):
        row[FORECAST + outcomes + each] += (each == outcome) - row[FORECAST + each]


@kernel
def update_mixture(
    table: F2, forecasts: int, radius: float, support: I1, weights: F1, y: F1, gains: F1, tableau: F2, labels: I1
) -> int:
    """Turns the last mixture of forecasts into the next.

    Args:
        table: The forecasts, with room for one more.
        forecasts: The number of rows in use.
        radius: The radius δ.
        support: The rows in the mixture, and then END. It is updated.
        weights: The probability of each of those rows. It is updated.
        y: Scratch space, with exactly one entry for each outcome.
        gains: Scratch space for a matrix [outcomes + 1, outcomes].
        tableau: Scratch space for `simplex`.
        labels: Likewise.

    Returns:
        The number of rows now in use, which is at most one more.
    """
    outcomes = len(y)
    count = 0
    while support[count] != END:
        count += 1

    for round_ in range(_MOST_ROUNDS_PER_OUTCOME * outcomes):
        # Solve the game between the rows of the support and the outcomes. A forecast with no excess is safe alone.
        for index in range(count):
            has_excess = _write_gains(table[support[index]], radius, gains[index * outcomes : (index + 1) * outcomes])
            if not has_excess:
                _use_only(support[index], support, weights)
                return forecasts
        simplex(gains, weights[:count], y, tableau, labels)
        worst_gain = _worst_gain(gains, weights, count, outcomes)
        count = _drop_unused(support, weights, count)
        if worst_gain > -_ROUNDING:
            break

        # Bring in the forecast nearest to the adversary's mixed outcome y. That is often a corner of the simplex, so
        # what really followed these forecasts is a better first guess.
        if round_ == 0:
            _write_mean_outcome(table, support, weights, count, y)
        nearest = _nearest_forecast(table, forecasts, y, radius)
        if nearest == forecasts:
            for outcome in range(outcomes):
                table[forecasts, FORECAST + outcome] = y[outcome]
            _use_only(forecasts, support, weights)
            return forecasts + 1
        support[count] = nearest
        weights[count] = 0.0
        count += 1
        support[count] = END
    return forecasts


@kernel
def _write_gains(row: F1, radius: float, gains: F1) -> bool:
    """Writes by how much each outcome would lower the squared excess, up to a factor. Returns if there is an excess."""
    outcomes = len(gains)
    squared_error = 0.0
    error_along_forecast = 0.0
    for outcome in range(outcomes):
        error = row[FORECAST + outcomes + outcome]
        squared_error += error * error
        error_along_forecast += error * row[FORECAST + outcome]

    length = np.sqrt(squared_error)
    excess = length - row[ALLOWANCE]
    for outcome in range(outcomes):
        growth = (row[FORECAST + outcomes + outcome] - error_along_forecast) / length  # of |E|, to first order
        gains[outcome] = excess * (radius - growth)
    return length > row[ALLOWANCE]


@kernel
def _use_only(row: int, support: I1, weights: F1) -> None:
    support[0] = row
    support[1] = END
    weights[0] = 1.0


@kernel
def _worst_gain(gains: F1, weights: F1, count: int, outcomes: int) -> float:
    """Returns the mixture's least gain over the outcomes, or 0 if none is negative."""
    worst = 0.0
    for outcome in range(outcomes):
        gain = 0.0
        for index in range(count):
            gain += weights[index] * gains[index * outcomes + outcome]
        worst = min(worst, gain)
    return worst


@kernel
def _drop_unused(support: I1, weights: F1, count: int) -> int:
    """Removes the rows that have no weight from a mixture, and returns how many are left."""
    left = 0
    for index in range(count):
        if weights[index] > 0:
            support[left] = support[index]
            weights[left] = weights[index]
            left += 1
    support[left] = END
    return left


@kernel
def _write_mean_outcome(table: F2, support: I1, weights: F1, count: int, y: F1) -> None:
    """Writes to y the mixture's mean of the outcomes that have followed each forecast, which is q + E / uses."""
    outcomes = len(y)
    for outcome in range(outcomes):
        y[outcome] = 0.0
        for index in range(count):
            row = support[index]
            mean_error = table[row, FORECAST + outcomes + outcome] / table[row, USES]
            y[outcome] += weights[index] * (table[row, FORECAST + outcome] + mean_error)


@kernel
def _nearest_forecast(table: F2, forecasts: int, y: F1, radius: float) -> int:
    """Returns the row whose forecast is nearest to y, or the first unused row if none is within the radius."""
    nearest = forecasts
    least = radius**2
    for row in range(forecasts):
        squared_distance = 0.0
        for outcome in range(len(y)):
            squared_distance += (table[row, FORECAST + outcome] - y[outcome]) ** 2
        if squared_distance <= least:
            nearest = row
            least = squared_distance
    return nearest
