"""A bimatrix game, with its rewards as floats and as integers, and without its strictly dominated actions."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from gamelang.support.progress import Deadline

# A reward is taken for a short decimal or a simple fraction if it is within this many units in the last place of one.
READING_ULPS = 2
_DECIMAL_DIGITS = 12
_LARGEST_DENOMINATOR = 1000

_FIRST_COLUMNS = 16  # compared first, which rules out nearly every rival of an action
_QUICK_CELLS = 400


@dataclass(frozen=True, eq=False)
class Bimatrix:
    """A game's rewards on the actions that survive iterated strict dominance. No equilibrium uses another.

    Attributes:
        rewards: For each player, [P1's action, P2's action], with all the actions.
        kept: For each player, the indices of its surviving actions.
    """

    rewards: tuple[np.ndarray, np.ndarray]
    kept: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, deadline: Deadline) -> "Bimatrix":
        """Removes actions that another beats whatever the other player does, until none is left or time is up."""
        rows = np.arange(first.shape[0])
        columns = np.arange(first.shape[1])
        while True:
            size = len(rows) + len(columns)
            rows = rows[_undominated(first[np.ix_(rows, columns)], deadline)]
            columns = columns[_undominated(second[np.ix_(rows, columns)].T, deadline)]
            if len(rows) + len(columns) == size:
                return cls((first, second), (rows, columns))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of surviving actions."""
        return len(self.kept[0]), len(self.kept[1])

    @cached_property
    def own(self) -> tuple[np.ndarray, np.ndarray]:
        """For each player, its rewards as [its surviving action, the other's]."""
        first, second = (matrix[np.ix_(*self.kept)] for matrix in self.rewards)
        return first, second.T

    @cached_property
    def integers(self) -> tuple[list[list[int]], list[list[int]]]:
        """The same as `own`, scaled and shifted to positive integers, which changes no equilibrium."""
        return _positive_integers(self.own[0]), _positive_integers(self.own[1])

    def in_full(self, seat: int, strategy: np.ndarray) -> np.ndarray:
        """Extends probabilities over a player's surviving actions to all its actions."""
        full = np.zeros(self.rewards[0].shape[seat])
        full[self.kept[seat]] = strategy
        return full


def expectation(probabilities: np.ndarray, rewards: np.ndarray) -> float:
    """Returns the mean of some rewards. Measuring them from the likeliest keeps an offset out of the rounding."""
    reference = rewards.flat[probabilities.argmax()]
    return float(reference + (probabilities * (rewards - reference)).sum())


def _undominated(rewards: np.ndarray, deadline: Deadline) -> np.ndarray:
    """Returns bool [row]: whether no other row is greater in every column, by more than rounding."""
    raised = rewards + 4 * READING_ULPS * np.spacing(np.abs(rewards))
    if rewards.size <= _QUICK_CELLS:
        return ~(rewards[:, np.newaxis] > raised).all(axis=2).any(axis=0)

    undominated = np.ones(len(rewards), bool)
    first_columns = np.ascontiguousarray(rewards[:, :_FIRST_COLUMNS].T)
    for row, bar in enumerate(raised):
        if deadline.passed:
            break
        rivals = (first_columns > bar[:_FIRST_COLUMNS, np.newaxis]).all(axis=0)
        undominated[row] = not (rewards[rivals] > bar).all(axis=1).any()
    return undominated


def _positive_integers(rewards: np.ndarray) -> list[list[int]]:
    """Scales and shifts a matrix to integers of which the least is 1.

    If every entry is a short decimal or a simple fraction but for rounding, those are used, so that 0.1 + 0.2 ties
    with 0.3. Otherwise the floats are taken as they are.
    """
    rows = rewards.tolist()
    distinct = {value for row in rows for value in row}
    ratios = {}
    for value in distinct:
        simple = _simple_ratio(value)
        if simple is None:
            ratios = {value: value.as_integer_ratio() for value in distinct}
            break
        ratios[value] = simple

    common = math.lcm(*(denominator for _, denominator in ratios.values()))
    scaled = {value: numerator * (common // denominator) for value, (numerator, denominator) in ratios.items()}
    least = min(scaled.values())
    unit = math.gcd(*(integer - least for integer in scaled.values())) or 1
    return [[(scaled[value] - least) // unit + 1 for value in row] for row in rows]


def _simple_ratio(value: float) -> tuple[int, int] | None:
    """Returns the numerator and denominator of the short decimal or simple fraction that a float stands for, if any."""
    if value.is_integer() and abs(value) <= 2**53:
        return int(value), 1
    rounding = READING_ULPS * math.ulp(value)
    decimal = f"{value:.{_DECIMAL_DIGITS}g}"
    if abs(float(decimal) - value) <= rounding:
        return Fraction(decimal).as_integer_ratio()
    fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    return fraction.as_integer_ratio() if abs(fraction - value) <= rounding else None
