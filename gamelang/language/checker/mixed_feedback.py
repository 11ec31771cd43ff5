"""Gives `payoff(a, other)`, `reward` and the like their meaning under mixed feedback, in which they are expectations.

The name of a seat that `Seating.mixed` lists stands for its mixed action. That has a meaning only as an argument of
`payoff` or `duration`, so it is a placeholder term which those two replace. A program that reads it in any other way
keeps the placeholder, and cannot be compiled.

The area "expected" has the mean reward of each of the program's actions against the other's mixed action. The mean
durations follow, at the greatest number of actions.
"""

from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.language.checker.sequences import Value
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ZERO, Input, Place, Term
from gamelang.language.ir.types import INT, REAL, Type
from gamelang.language.syntax import tree
from gamelang.model.game import Quantity
from gamelang.support.errors import Span


class MixedResolver(ProgramResolver):
    """The names of a learner that is updated with expected payoffs."""

    def __init__(self, seating: Seating) -> None:
        super().__init__(seating)
        self._placeholders: dict[Term, tuple[int, Span]] = {}  # the seat of each, and where the source names it

    def variable(self, name: tree.Name) -> Value | None:
        if name.text in ("me", "other", *self.players):
            seat = self.seat_of(name)
            if seat in self.seating.mixed:
                return self._placeholder(seat, self._labels(seat), name.span)
        return super().variable(name)

    def position(self, seat: int, value: Value, span: Span) -> Term:
        if isinstance(value, Term) and value in self._placeholders:
            owner, place = self._placeholders[value]
            if owner == seat:
                return self._placeholder(seat, INT, place)
        return super().position(seat, value, span)

    def reads(self, roots: list[Term]) -> dict[str, Span]:
        """Has "me" or "other" wherever the terms need an action of a seat whose mixed action they are given."""
        left = [self._placeholders[term] for term in terms.walk(*roots) if term in self._placeholders]
        return super().reads(roots) | {"me" if seat == self.seat else "other": span for seat, span in reversed(left)}

    def _placeholder(self, seat: int, kind: Type, span: Span) -> Term:
        term = Input(kind, "mixed action")
        self._placeholders[term] = (seat, span)
        return term

    def _built_in_name(self, text: str, span: Span) -> Value | None:
        if text not in ("reward", "duration"):
            return super()._built_in_name(text, span)
        quantity = self.game.reward_of(self.seat) if text == "reward" else self.game.duration
        own = self._played(self.seat, "me", Input(INT, "own"), span)
        other = self._played(1 - self.seat, "other", Input(INT, "other"), span)
        return build.seen("mixed", self._mean(quantity, own, other, span), span)

    def _played(self, seat: int, what: str, drawn: Term, span: Span) -> Term:
        """Returns the position of a seat's action in this stage, or the placeholder of its mixed action."""
        if seat in self.seating.mixed:
            return self._placeholder(seat, INT, span)
        return build.seen(what, drawn, span)

    def _mean(self, quantity: Quantity | None, own: Term, other: Term, span: Span) -> Term:
        if quantity is None or own not in self._placeholders:
            return super()._mean(quantity, own, other, span)

        def over_own_choices(other: Term) -> Term:
            loop = build.loop(self.count(self.seat), span)
            probability = build.seen("mixed", build.load(Place("played", "played", REAL), loop.counter), span)
            share = build.op("*", probability, self._mean(quantity, loop.counter, other, span))
            return build.reduction("sum", (loop,), ZERO, share, span)

        return build.bind(other, over_own_choices)

    def _mean_of_actions(self, quantity: Quantity, own: Term, other: Term) -> Term:
        if other not in self._placeholders:
            return super()._mean_of_actions(quantity, own, other)
        _, span = self._placeholders[other]
        base = self.game.actions[self.seat].width if quantity is self.game.duration else 0
        return build.seen("mixed", build.load(Place("expected", "expected", REAL, base=base), own), span)
