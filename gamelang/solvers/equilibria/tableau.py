"""A simplex tableau in exact integers, for the polytope {z ≥ 0 : matrix @ z ≤ bounds}.

The variables are numbered: first the coordinates of z, and then the slack of each row. A set of variables is an integer
with a bit for each. Pivoting is fraction-free (Edmonds), and ties are broken lexicographically, so a degenerate
polytope behaves as a simple one does.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(slots=True)
class Tableau:
    """Row i says that `determinant` × basic[i] + Σ rows[i][j] × nonbasic[j] = rows[i][-1].

    Attributes:
        rows: [basic variable][nonbasic variable + 1].
        basic: The variable of each row.
        nonbasic: The variable of each column. These are 0.
        determinant: The common denominator, which is positive.
    """

    rows: list[list[int]]
    basic: list[int]
    nonbasic: list[int]
    determinant: int = 1

    @classmethod
    def at_origin(cls, matrix: Sequence[Sequence[int]], bounds: Sequence[int] | None = None) -> "Tableau":
        """Returns the tableau of z = 0. By default every bound is 1."""
        dimension = len(matrix[0])
        rows = [[*row, bound] for row, bound in zip(matrix, bounds or [1] * len(matrix), strict=True)]
        return cls(rows, list(range(dimension, dimension + len(rows))), list(range(dimension)))

    def pivot(self, row: int, column: int) -> "Tableau":
        """Returns the tableau in which the variables of a row and a column have changed places."""
        old = self.determinant
        pivot_row = self.rows[row]
        new = pivot_row[column]
        rows = []
        for index, entries in enumerate(self.rows):
            factor = entries[column]
            if index == row:
                updated = entries.copy()
                updated[column] = old
            else:
                updated = [(a * new - factor * b) // old for a, b in zip(entries, pivot_row, strict=False)]
                updated[column] = -factor
            rows.append(updated)
        if new < 0:
            rows = [[-entry for entry in entries] for entries in rows]

        basic = self.basic.copy()
        nonbasic = self.nonbasic.copy()
        basic[row] = self.nonbasic[column]
        nonbasic[column] = self.basic[row]
        return Tableau(rows, basic, nonbasic, abs(new))

    def exchange(self, column: int, leaving: int) -> "Tableau":
        """Pivots on the first row that can leave and whose variable is in the set `leaving`, if there is one."""
        for row, variable in enumerate(self.basic):
            if leaving >> variable & 1 and self.rows[row][column]:
                return self.pivot(row, column)
        return self

    def leaving_row(self, column: int) -> int:
        """Returns the row whose variable reaches 0 first as a column's variable grows. The polytope must be bounded."""
        tied = self._least_ratios([row for row, entries in enumerate(self.rows) if entries[column] > 0], -1, column)

        # Break a tie as if the bounds were raised by ε, ε², and so on.
        slack = len(self.nonbasic)
        while len(tied) > 1:
            if slack in self.nonbasic:
                tied = self._least_ratios(tied, self.nonbasic.index(slack), column)
            else:
                tied = [row for row in tied if self.basic[row] != slack]
            slack += 1
        return tied[0]

    def _least_ratios(self, candidates: list[int], above: int, below: int) -> list[int]:
        """Returns the rows in which the ratio of two columns is least. The column `below` must be positive in them."""
        tied: list[int] = []
        least_above = 1
        least_below = 0
        for row in candidates:
            entries = self.rows[row]
            excess = entries[above] * least_below - least_above * entries[below]
            if excess < 0:
                tied = [row]
                least_above = entries[above]
                least_below = entries[below]
            elif excess == 0:
                tied.append(row)
        return tied

    def zeros(self) -> int:
        """Returns the set of the variables that are 0. It identifies the vertex, which may have several tableaux."""
        degenerate = [variable for variable, entries in zip(self.basic, self.rows, strict=True) if not entries[-1]]
        return as_set(self.nonbasic + degenerate)

    def point(self) -> list[int]:
        """Returns z, times the determinant."""
        point = [0] * len(self.nonbasic)
        for variable, entries in zip(self.basic, self.rows, strict=True):
            if variable < len(point):
                point[variable] = entries[-1]
        return point


def as_set(variables: Iterable[int]) -> int:
    """Returns the integer that has a bit for each of some different variables."""
    return sum(1 << variable for variable in variables)
