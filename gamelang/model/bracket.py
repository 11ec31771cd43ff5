"""An interval that holds a true number."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bracket:
    """`lower <= truth <= upper`. `converged` says whether the gap is within the tolerance that was asked for."""

    lower: float
    upper: float
    converged: bool = True

    @property
    def middle(self) -> float:
        return self.lower if self.lower == self.upper else self.lower / 2 + self.upper / 2

    @property
    def gap(self) -> float:
        return 0.0 if self.lower == self.upper else self.upper - self.lower

    @property
    def is_zero(self) -> bool:
        """Whether it is 0 but for rounding."""
        return self.converged and 0 in self and self.gap < 1e-12

    def __contains__(self, value: float) -> bool:
        return self.lower <= value <= self.upper
