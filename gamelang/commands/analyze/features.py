"""The quantities that a rule can test, such as `queue` or `left + right`, and how a test of one is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game, Label, format_label

# With more than these, there would be too many features to search.
_MOST_LABELS = 16
_MOST_VARIABLES_IN_PAIRS = 6
_MOST_VARIABLES_IN_MULTIPLES = 2

_MULTIPLES = (2, 3, 4, 5)
_LARGEST_TERM = 2**40  # so that no sum overflows


class Column(NamedTuple):
    """A variable that a strategy may depend on. A *case* is one combination of the variables, usually a state.

    Attributes:
        name: The variable's name.
        values: int [case], the value itself, or an index into `labels`.
        labels: The values of a variable that is not a number, or None.
    """

    name: str
    values: np.ndarray
    labels: tuple[Label, ...] | None = None


def state_columns(game: Game) -> list[Column]:
    """Returns the step of an episodic game and the state variables, with the game's states as the cases."""
    columns = [] if game.step is None else [Column("step", game.step)]
    for variable, values in zip(game.variables, game.valuation.T, strict=True):
        labels = None if isinstance(variable.values, range) else variable.values
        columns.append(Column(variable.name, values, labels))
    return columns


@dataclass(frozen=True, eq=False)
class Sum:
    """A sum of multiples of numeric variables.

    Attributes:
        terms: Each variable with its coefficient. Only the second of two can be negative.
        cost: How hard a test of it is to read, which is 1 for a plain variable.
    """

    terms: tuple[tuple[int, Column], ...]
    cost: float = 1.0

    def values(self, cases: np.ndarray) -> np.ndarray:
        """Returns int [case], its value in some cases."""
        return np.sum([coefficient * column.values[cases] for coefficient, column in self.terms], axis=0)

    @property
    def is_difference(self) -> bool:
        """Whether it is one variable less a multiple of another."""
        return self.terms[-1][0] < 0

    def text(self) -> str:
        """Writes the sum."""
        return (" - " if self.is_difference else " + ").join(self._term_texts())

    def condition(self, least: int | None, most: int | None) -> str:
        """Writes the test that the sum lies between two bounds, of which one may be missing."""
        if least is not None and most is not None and least < most:
            return f"{least} ≤ {self.text()} ≤ {most}"
        if len(self.terms) == 1:  # `queue = 0` is plainer than `queue ≤ 0`
            values = self.terms[0][1].values
            least = most if most == values.min() else least
            most = least if least == values.max() else most
        relation = "=" if least == most else "≥" if most is None else "≤"
        bound = most if least is None else least
        assert bound is not None
        if not self.is_difference:
            return f"{self.text()} {relation} {bound}"

        first, second = self._term_texts()
        if strict := {("≥", 1): ">", ("≤", -1): "<"}.get((relation, bound)):
            return f"{first} {strict} {second}"
        return f"{first} {relation} {plus(second, bound)}"

    def _term_texts(self) -> list[str]:
        return [column.name if abs(factor) == 1 else f"{abs(factor)} × {column.name}" for factor, column in self.terms]


@dataclass(frozen=True, eq=False)
class HasLabel:
    """1 where a variable has a certain label, and 0 elsewhere."""

    column: Column
    index: int
    cost: float = 1.0

    def values(self, cases: np.ndarray) -> np.ndarray:
        """Returns int [case], its value in some cases."""
        return (self.column.values[cases] == self.index).astype(np.int64)

    @property
    def can_be_negated(self) -> bool:
        """Whether the test that it is 0 is written with ≠. Of two labels, the other is named instead."""
        return len(self.column.labels or ()) > 2

    def condition(self, least: int | None, most: int | None) -> str:
        """Writes the test that it is at least 1, or else that it is at most 0."""
        name, _, labels = self.column
        assert labels is not None
        if least is not None:
            return f"{name} = {format_label(labels[self.index])}"
        if not self.can_be_negated:
            return f"{name} = {format_label(labels[1 - self.index])}"
        return f"{name} ≠ {format_label(labels[self.index])}"


Feature = Sum | HasLabel


def plus(text: str, constant: int) -> str:
    """Writes an expression with a constant added to it."""
    if constant == 0:
        return text
    return f"{text} + {constant}" if constant > 0 else f"{text} - {-constant}"


def features_of(columns: Sequence[Column]) -> list[Feature]:
    """Returns the variables that vary, then comparisons and sums of two, and the total of each indexed variable."""
    varying = [column for column in columns if np.ptp(column.values) > 0]
    features: list[Feature] = []
    for column in varying:
        if column.labels is None:
            features.append(Sum(((1, column),)))
        elif len(column.labels) == 2:
            features.append(HasLabel(column, 0))
        elif len(column.labels) <= _MOST_LABELS:
            features += [HasLabel(column, index) for index in range(len(column.labels))]

    numbers = [column for column in varying if column.labels is None and np.abs(column.values).max() < _LARGEST_TERM]
    if len(numbers) <= _MOST_VARIABLES_IN_PAIRS:
        for first, second in combinations(numbers, 2):
            features += [Sum(((1, first), (sign, second)), cost=1.2) for sign in (-1, 1)]
    if len(numbers) <= _MOST_VARIABLES_IN_MULTIPLES:
        for first, second in permutations(numbers, 2):
            factors = [sign * multiple for multiple in _MULTIPLES for sign in (1, -1)]
            features += [Sum(((1, first), (factor, second)), cost=2.0) for factor in factors]

    elements: dict[str, list[Column]] = {}
    for column in numbers:
        elements.setdefault(column.name.partition("[")[0], []).append(column)
    for group in elements.values():
        if len(group) > 2:
            features.append(Sum(tuple((1, column) for column in group), cost=1.5))
    return features
