"""Finds the variables of a model that P1 cannot affect, whose logged values therefore hold for any play of P1."""

from collections.abc import Collection

from gamelang.language.checker.spec import Spec
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir.terms import Local, Place

# The inputs and marks that tell nothing of P1. Which variable a mark stands for shows in the place that is read.
_HARMLESS_READS = frozenset({"state", "chance", "step", "action 1"})


def exogenous_variables(spec: Spec, known_states: Collection[StoredVariable]) -> list[StoredVariable]:
    """Returns the state and chance variables that depend only on each other, on the step and on P2's action.

    It goes by what the formulas read, so a variable that mentions P1's action is left out even if that has no effect.

    Args:
        spec: The model.
        known_states: The state variables that may be among them. What depends on any other is left out.
    """
    reads: dict[Place, set[object]] = {each.place: set() for each in [*spec.states, *spec.chances]}
    for draw in spec.stage:
        if draw.target.place in reads:
            reads[draw.target.place] |= draw.value.reads

    harmless: set[object] = set(_HARMLESS_READS)
    if not spec.seats[1].guarded:  # P2's position among its actions then does not depend on the state
        harmless.add("position 1")

    def is_harmless(read: object, places: set[Place]) -> bool:
        if isinstance(read, Place):
            return read in places or (read.area, read.name) == ("states", "step")
        return isinstance(read, Local) or read in harmless

    variables = [*known_states, *spec.chances]
    while True:
        places = {each.place for each in variables}
        kept = [each for each in variables if all(is_harmless(read, places) for read in reads[each.place])]
        if len(kept) == len(variables):
            return kept
        variables = kept
