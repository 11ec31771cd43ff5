"""Brackets: the intervals in which solvers report a number that they cannot compute exactly."""

from dataclasses import dataclass

_ROUNDING_GAP = 1e-12


@dataclass(frozen=True)
class Bracket:
    """An interval that is proved to hold a number. `value in bracket` tests whether it holds a given one.

    Attributes:
        lower: A lower bound on the number.
        upper: An upper bound on the number.
        converged: Whether the gap is within the tolerance that was asked for. The bounds are true either way.
    """

    lower: float
    upper: float
    converged: bool = True

    @property
    def middle(self) -> float:
        """The midpoint. Each end is halved first, so that their sum cannot overflow."""
        return self.lower if self.lower == self.upper else self.lower / 2 + self.upper / 2

    @property
    def gap(self) -> float:
        """The width, which is 0 if the ends are equal, even if they are infinite."""
        return 0.0 if self.lower == self.upper else self.upper - self.lower

    @property
    def is_zero(self) -> bool:
        """Whether the number is 0 but for rounding."""
        return self.converged and 0 in self and self.gap < _ROUNDING_GAP

    def negated(self) -> "Bracket":
        """Returns the bracket on minus the number."""
        return Bracket(0.0 - self.upper, 0.0 - self.lower, self.converged)

    def __contains__(self, value: float) -> bool:
        return self.lower <= value <= self.upper

    def _repr_html_(self) -> str:
        from gamelang.support import reprs

        ends = f"{self.lower}" if self.lower == self.upper else f"[{self.lower}, {self.upper}]"
        return reprs.page(reprs.paragraph(ends if self.converged else f"{ends}, not converged"))
