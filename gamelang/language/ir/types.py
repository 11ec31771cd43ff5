"""The types of scalar values."""

from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from functools import cached_property

from gamelang.model.game import PASS, Label, format_label
from gamelang.support.errors import comma_list

Number = bool | int | Fraction | float


class Kind(Enum):
    BOOL = "true or false"
    INT = "an integer"
    REAL = "a number"
    NEVER = "an error"  # the type of what never gives a value

    def __str__(self) -> str:
        return self.value


BOOL, INT, REAL, NEVER = Kind


@dataclass(frozen=True, eq=False)
class Labels:
    """One of several labels. At run time it is its position among them."""

    values: tuple[Label, ...]
    role: str = ""  # what one of them is, where they were declared together: "an action of `row`"
    written_out: bool = False  # every one stands in the source as a value, so each must make sense where it is used

    @cached_property
    def position(self) -> dict[Label, int]:
        return {value: index for index, value in enumerate(self.values)}

    @cached_property
    def integers(self) -> list[int]:
        return [value for value in self.values if isinstance(value, int)]

    @cached_property
    def numeric(self) -> bool:
        """Whether these index by value: integers, apart from the `pass` of a player without actions."""
        return bool(self.integers) and len(self.integers) + (PASS in self.position) == len(self.values)

    def __str__(self) -> str:
        return f"the label `{self.values[0]}`" if len(self.values) == 1 else f"a label ({comma_list(self.values, 4)})"


Type = Kind | Labels


def same(first: Type, second: Type) -> bool:
    return first is second or (
        isinstance(first, Labels) and isinstance(second, Labels) and first.values == second.values
    )


def joined(first: Type, second: Type) -> Type | None:
    """The narrowest type that holds both, if there is one."""
    if first is NEVER or second is NEVER or same(first, second):
        return second if first is NEVER else first
    if isinstance(first, Labels) and isinstance(second, Labels):
        if second.role and not first.role and first.position.keys() <= second.position.keys():
            return second  # any other join keeps the order, so that widening again and again comes to an end
        extra = tuple(value for value in second.values if value not in first.position)
        return Labels(first.values + extra) if extra else first
    if any(isinstance(each, Labels) and not each.numeric for each in (first, second)):
        return None
    return REAL if REAL in (first, second) else INT


def format_value(value: Number, kind: Type) -> str:
    """A run-time value in the user's words."""
    if isinstance(kind, Labels):
        return format_label(kind.values[int(value)])
    if kind is BOOL:
        return format_label(bool(value))
    if not -1e300 < value < 1e300 and not isinstance(value, float):
        return "a huge number"
    return f"{float(value):.12g}" if kind is REAL else str(value)
