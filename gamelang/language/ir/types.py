"""The types of scalar values: bools, integers, reals and labels."""

from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from functools import cached_property

from gamelang.model.game import PASS, Label, format_label
from gamelang.support.errors import comma_list

Number = bool | int | Fraction | float


class Kind(Enum):
    """The types other than labels. Each value is how messages describe the type."""

    BOOL = "true or false"
    INT = "an integer"
    REAL = "a number"
    NEVER = "an error"  # the type of what never gives a value

    def __str__(self) -> str:
        return self.value


BOOL, INT, REAL, NEVER = Kind


@dataclass(frozen=True, eq=False)
class Labels:
    """The type of a value that is one of several labels. At run time the value is its position among them.

    Attributes:
        values: The labels, each text or an integer.
        role: How messages describe one of them, such as "an action of `row`". Empty unless they were declared together.
        written_out: Whether each stands in the source as a value, so that each must make sense where the value is used.
    """

    values: tuple[Label, ...]
    role: str = ""
    written_out: bool = False

    @cached_property
    def position(self) -> dict[Label, int]:
        """The position of each label."""
        return {value: index for index, value in enumerate(self.values)}

    @cached_property
    def integers(self) -> list[int]:
        """The labels that are integers."""
        return [value for value in self.values if isinstance(value, int)]

    @cached_property
    def numeric(self) -> bool:
        """Whether the labels are all integers, apart from the `pass` of a player without actions."""
        return bool(self.integers) and len(self.integers) + (PASS in self.position) == len(self.values)

    def __str__(self) -> str:
        return f"the label `{self.values[0]}`" if len(self.values) == 1 else f"a label ({comma_list(self.values, 4)})"


Type = Kind | Labels


def same_type(first: Type, second: Type) -> bool:
    """Returns whether two types have the same values in the same order."""
    if isinstance(first, Labels) and isinstance(second, Labels):
        return first is second or first.values == second.values
    return first is second


def join(first: Type, second: Type) -> Type | None:
    """Returns the narrowest type that holds the values of both types, or None if there is none."""
    if first is NEVER:
        return second
    if second is NEVER or same_type(first, second):
        return first
    if isinstance(first, Labels) and isinstance(second, Labels):
        if second.role and not first.role and first.position.keys() <= second.position.keys():
            return second  # any other join keeps the order, so that widening again and again comes to an end
        extra = tuple(value for value in second.values if value not in first.position)
        return Labels(first.values + extra) if extra else first
    if any(isinstance(each, Labels) and not each.numeric for each in (first, second)):
        return None
    return REAL if REAL in (first, second) else INT


def format_value(value: Number, kind: Type) -> str:
    """Formats a run-time value for a message. A label is shown by its name, not its position."""
    if isinstance(kind, Labels):
        return format_label(kind.values[int(value)])
    if kind is BOOL:
        return format_label(bool(value))
    if not -1e300 < value < 1e300 and not isinstance(value, float):
        return "a huge number"
    return f"{float(value):.12g}" if kind is REAL else str(value)
