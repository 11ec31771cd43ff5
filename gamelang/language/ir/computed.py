"""The terms that only a program can have: continuous distributions, and entries of lists that a routine computes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gamelang.language.ir.terms import Distribution, Looping, Term


@dataclass(eq=False, repr=False)
class Continuous(Term, Distribution):
    """A distribution over the reals, which can be drawn from but has no list of outcomes.

    Attributes:
        name: "uniform" on 0 to 1, the standard "normal" or "gumbel", or "beta".
        shapes: The two shapes of a beta distribution. They are known to be positive and finite.
    """

    name: str
    shapes: tuple[Term, ...] = ()

    def parts(self) -> Sequence[Term]:
        return self.shapes


@dataclass(eq=False, repr=False)
class Computation(Looping):
    """A list that a routine computes from the keys and values of all the rounds. Only an `Entry` has a value.

    Attributes:
        routine: One of these.
            "place": the list has each value at the position that its key gives, and zeros elsewhere.
            "sort": it has the keys, in a stable order of rising values.
            "project": it is the distribution that is nearest to the values.
            "solve": the values of two loops are a matrix game. The list has the game's value, then the row player's
            strategy, and then the column player's.
        capacities: The most rounds that each loop can have. For "place", the one length of the list.
    """

    routine: str
    capacities: tuple[int, ...]


@dataclass(eq=False, repr=False)
class Entry(Term):
    """The entry of a computed list at a position that is known to be inside it.

    Attributes:
        computation: The list.
        position: The position, from 0.
        is_stored: Whether to read the list as an earlier statement computed it, whatever has changed since.
    """

    computation: Computation
    position: Term
    is_stored: bool = False

    def parts(self) -> Sequence[Term]:
        return (self.position,) if self.is_stored else (self.computation, self.position)

    def sources(self) -> Iterable[Any]:
        return (self.computation,)  # so that it never counts as a constant
