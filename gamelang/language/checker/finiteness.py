"""Tells from a program's terms, without running it, whether it may have finitely many memories.

`explore.tabulation` searches a program's memories to find its automaton. These tests make that search possible for a
program that reads `t`, and spare it for one that keeps a running total.
"""

import math
from collections.abc import Sequence

from gamelang.language.ir import terms
from gamelang.language.ir.terms import Block, Op, Place, Term
from gamelang.language.ir.types import INT, REAL

_MOST_NODES_OF_A_COUNTER = 20_000
_COMPARISONS = ("==", "!=", "<", "<=", "min")


def time_cycle(clock: Place, roots: Sequence[Term]) -> tuple[int, int] | None:
    """Finds a cycle to which `t` can be kept without changing what a program does.

    It follows each read of `t` outwards, through sums and divisions by constants, to a comparison or a remainder.

    Args:
        clock: The cell that holds `t`.
        roots: All the terms of the program.

    Returns:
        A start and a period such that the terms cannot tell t from t + period once t >= start. None if `t` is used in
        any other way.
    """
    all_terms = list(terms.walk(*roots))
    parents: dict[Term, list[Term | None]] = {root: [None] for root in roots}
    for term in all_terms:
        for part in terms.subterms(term):
            parents.setdefault(part, []).append(term)

    start = 0
    period = 1
    # Each pending term is t // scale + shift, for a shift of at most `slack` either way.
    pending: list[tuple[Term, int, float]] = [(term, 1, 0) for term in all_terms if _is_cell_of(term, clock)]
    while pending:
        term, scale, slack = pending.pop()
        for parent in parents[term]:
            if isinstance(parent, terms.Seen):
                pending.append((parent, scale, slack))
                continue
            if isinstance(parent, terms.Let) and parent.value is term:
                if parent.local in parents:
                    pending.append((parent.local, scale, slack))
                continue
            if not isinstance(parent, Op) or len(parent.operands) != 2:
                return None

            on_left = parent.operands[0] is term
            other_operand = parent.operands[1] if on_left else parent.operands[0]
            low, high = other_operand.bounds
            magnitude = max(-low, high)
            if magnitude == math.inf:
                return None
            has_constant_divisor = on_left and low == high > 0
            if parent.name in _COMPARISONS:
                start = max(start, int(magnitude + slack + 1) * scale)
            elif parent.name == "+" or (parent.name == "-" and on_left):
                pending.append((parent, scale, slack + magnitude))
            elif parent.name == "%" and has_constant_divisor:
                period = math.lcm(period, int(high) * scale)
            elif parent.name == "//" and has_constant_divisor:
                pending.append((parent, scale * int(high), slack + 1))
            else:
                return None
    return start, period


def most_nodes(update: Block, places: Sequence[Place]) -> float:
    """Returns how many memories of a program are worth searching through.

    That is 0 if some unbounded memory is a running total that nothing stops, a modest number if only other memory
    might stop it, and otherwise infinity.

    Args:
        update: The program's `update`.
        places: Its memory.
    """
    assignments = list(terms.assignments(update))
    most = math.inf
    for place in places:
        is_unbounded = place.type in (INT, REAL) and place.bounds == terms.UNBOUNDED
        changes = [(change.value, guards) for change, guards in assignments if _is_cell_of(change.target, place)]
        if not (is_unbounded and changes and all(_accumulates(value, place) for value, _ in changes)):
            continue

        guard_reads: set[object] = set()
        amount_reads: set[object] = set()
        for value, guards in changes:
            guard_reads.update(*(guard.reads for guard in guards))
            amount_reads.update(value.parts()[1].reads)
        if place.type is REAL or (not amount_reads and guard_reads.isdisjoint({"memory", "variable", "time"})):
            return 0
        if (guard_reads | amount_reads).isdisjoint({place, "variable", "time"}):
            most = _MOST_NODES_OF_A_COUNTER
    return most


def _is_cell_of(term: Term, place: Place) -> bool:
    return isinstance(term, terms.Load) and term.place is place


def _accumulates(value: Term, place: Place) -> bool:
    """Returns whether a value that is assigned to a place builds on the old one, as in `total += x`."""
    if place.type is REAL:
        return isinstance(value, Op) and value.name in ("+", "-", "*", "/") and place in value.reads
    if not (isinstance(value, Op) and value.name in ("+", "-")) or getattr(value.operands[0], "what", "") != "memory":
        return False
    return place in value.operands[0].reads
