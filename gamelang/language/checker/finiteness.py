"""What can be told, without running it, of whether a program has finitely many memories."""

import math
from collections.abc import Sequence

from gamelang.language.ir import terms
from gamelang.language.ir.terms import Block, Op, Place, Term
from gamelang.language.ir.types import INT, REAL

_MOST_NODES_OF_A_COUNTER = 20_000
_COMPARISONS = ("==", "!=", "<", "<=", "min")


def time_cycle(clock: Place, roots: Sequence[Term]) -> tuple[int, int] | None:
    """A `start` and a `period` such that the terms cannot tell t from t + period once t >= start, if there are any."""
    start, period = 0, 1
    parents: dict[Term, list[Term | None]] = {root: [None] for root in roots}
    everything = list(terms.walk(*roots))
    for term in everything:
        for part in terms.subterms(term):
            parents.setdefault(part, []).append(term)
    # Each pending term is t // scale + shift, for a shift of at most `slack` either way.
    pending: list[tuple[Term, int, float]] = [
        (each, 1, 0) for each in everything if getattr(each, "place", None) is clock
    ]
    while pending:
        term, scale, slack = pending.pop()
        for parent in parents[term]:
            if isinstance(parent, terms.Seen):
                pending.append((parent, scale, slack))
                continue
            if isinstance(parent, terms.Let) and parent.value is term:
                pending += [(parent.local, scale, slack)] * (parent.local in parents)
                continue
            if not isinstance(parent, Op) or len(parent.operands) != 2:
                return None
            on_left = parent.operands[0] is term
            low, high = parent.operands[on_left].bounds
            size = max(-low, high)
            if size == math.inf:
                return None
            if parent.name in _COMPARISONS:
                start = max(start, int(size + slack + 1) * scale)
            elif parent.name == "+" or (parent.name == "-" and on_left):
                pending.append((parent, scale, slack + size))
            elif not (parent.name in ("%", "//") and on_left and low == high > 0):
                return None
            elif parent.name == "%":
                period = math.lcm(period, int(high) * scale)
            else:
                pending.append((parent, scale * int(high), slack + 1))
    return start, period


def most_nodes(update: Block, places: Sequence[Place]) -> float:
    """How far a search is worth taking: not at all if some unbounded memory is a running total that nothing holds back,
    and not far if only other memory might hold it back."""
    assignments, most = list(terms.assignments(update)), math.inf
    for place in places:
        changes = [(each, guards) for each, guards in assignments if getattr(each.target, "place", None) is place]
        unbounded = place.type in (INT, REAL) and place.bounds == terms.UNBOUNDED
        if unbounded and changes and all(_accumulates(each.value, place) for each, _ in changes):
            deciding = {read for _, guards in changes for guard in guards for read in guard.reads}
            amounts = {read for each, _ in changes for read in each.value.parts()[1].reads}
            if place.type is REAL or (not amounts and deciding.isdisjoint({"memory", "variable", "time"})):
                return 0
            deciding |= amounts
            if deciding.isdisjoint({place, "variable", "time"}):
                most = _MOST_NODES_OF_A_COUNTER
    return most


def _accumulates(value: Term, place: Place) -> bool:
    if place.type is REAL:
        return isinstance(value, Op) and value.name in ("+", "-", "*", "/") and place in value.reads
    if not (isinstance(value, Op) and value.name in ("+", "-")) or getattr(value.operands[0], "what", "") != "memory":
        return False
    return place in value.operands[0].reads
